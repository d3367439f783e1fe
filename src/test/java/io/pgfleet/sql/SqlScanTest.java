package io.pgfleet.sql;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;

import io.netty.buffer.Unpooled;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class SqlScanTest {
  private static SqlFindings scan(String sql) {
    return new SqlScan()
        .scan(Unpooled.wrappedBuffer(sql.getBytes(ISO_8859_1)), 0, sql.length(), false);
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "pg_settings",
        "pg_catalog.PG_SETTINGS",
        "\"pg_settings\"",
        "\"pg_catalog\".\"pg_settings\"",
        "only pg_settings"
      })
  void anUpdateOfPgSettingsIsASetHoweverItIsSpelled(String table) {
    assertThat(scan("update " + table + " set setting = '1MB' where name = 'work_mem'").suspects())
        .containsExactly(SessionStateKind.SET);
  }

  @Test
  void readingItIsNot() {
    assertThat(scan("update t set a = (select count(*) from pg_settings)").suspects()).isEmpty();
  }
}
