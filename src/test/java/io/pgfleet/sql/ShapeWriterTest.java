package io.pgfleet.sql;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;

import io.netty.buffer.Unpooled;
import io.pgfleet.parameters.Parameters;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** What is kept of a statement, and that no value is. */
public class ShapeWriterTest {
  /** Empty if the text has no shape. */
  public static String shape(String sql, boolean escapes, boolean sure) {
    ShapeWriter writer = new ShapeWriter();
    new SqlScan()
        .scan(
            Unpooled.wrappedBuffer(sql.getBytes(ISO_8859_1)),
            0,
            sql.length(),
            Parameters.of(Map.of("standard_conforming_strings", escapes ? "off" : "on")),
            sure,
            writer);
    return new String(writer.bytes(), 0, writer.length(), ISO_8859_1);
  }

  private static String shape(String sql) {
    return shape(sql, false, true);
  }

  @ParameterizedTest
  @CsvSource(
      delimiterString = "=>",
      quoteCharacter = '`',
      textBlock =
          """
      select 1                                            => select ?
      SELECT  a ,b /* who */ FROM t -- why                => SELECT a ,b FROM t
      select * from t where id = $1;                      => select * from t where id = ?
      select 'a''b', E'c\\'d', $$e$$, $x$f$$g$x$          => select ?
      select U&'d\\0061t', B'101', X'1F', N'z'            => select U&?, B?, X?, N?
      select 1.5e-3 + .5 + 0x1F + 1_000 + 7.              => select ? + ? + ? + ? + ?
      select a from t where a in (1, 2, 3) and b = -4     => select a from t where a in (?) and b = ?
      select a from t where a in (1)                      => select a from t where a in (?)
      select array[1,2,3], a - 1                          => select array[?], a - ?
      insert into t values (1, 'a'), (2, null), (3, 'c')  => insert into t values (?)
      insert into t values (1, now()), (2, now())         => insert into t values (?, now())
      select a1, "b 2" from t3 where c is not null        => select a1, "b 2" from t3 where c is not null
      update t set a = true where d < date '2020-01-02'   => update t set a = ? where d < date ?
      alter role x password 'hunter2'                     => alter role x password ?
      alter role x with encrypted password "hunter2"      => alter role x with encrypted password ?
      create user x password hunter2                      => create user x password ?
      set app.token = hunter2                             => set app.token = ?
      set app.token to "hunter2", other                   => set app.token to ?
      alter database d set app.token = hunter2            => alter database d set app.token = ?
      do $$ begin perform 'hunter2'; end $$               => do ?
      begin; select 1; commit                             => begin; select ?; commit
      """)
  void valuesAndCommentsAreLeftOut(String sql, String expected) {
    assertThat(shape(sql)).isEqualTo(expected);
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "select 'open",
        "select \"open",
        "select $a$open",
        "select 1 /* open",
        "select 1secret",
        "select $1secret",
        "select E'\u0095\\' secret'"
      })
  void textThatCouldBeReadAnotherWayHasNoShape(String sql) {
    assertThat(shape(sql)).isEmpty();
  }

  @Test
  void aBackslashIsReadAsTheServerWillReadIt() {
    String sql = "select 'a\\', secret, \\'b'";
    assertThat(shape(sql, true, true)).isEqualTo("select ?");
    assertThat(shape(sql, false, false)).isEmpty();
  }
}
