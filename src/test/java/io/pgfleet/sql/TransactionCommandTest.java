package io.pgfleet.sql;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class TransactionCommandTest {
  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      quoteCharacter = '`',
      textBlock =
          """
      ; -- nothing | EMPTY
      Begin Isolation Level Serializable, Read Only; | BEGIN
      START TRANSACTION | BEGIN
      begin; insert into t values ('; commit') | BEGIN_AND_MORE
      begin; insert into t values (1); end | MAY_COMMIT
      insert into t values (1); begin | ORDINARY
      /* why */ COMMIT | COMMIT
      commit; begin | COMMIT
      prepare transaction 'x' | COMMIT
      commit prepared 'x' | MAY_COMMIT
      prepare s as select 1 | ORDINARY
      abort work | ROLLBACK
      rollback and chain | MAY_COMMIT
      rollback; select 1 | MAY_COMMIT
      rollback transaction to savepoint s | ORDINARY
      call p() | ROUTINE
      do $$ begin commit; end $$ | ROUTINE
      select case when a then 1 end as commit | ORDINARY
      """)
  void readsWhatAQueryDoesToItsTransaction(String sql, TransactionCommand expected) {
    byte[] text = sql.getBytes(UTF_8);
    assertThat(TransactionCommand.of(text, text.length)).isEqualTo(expected);
  }
}
