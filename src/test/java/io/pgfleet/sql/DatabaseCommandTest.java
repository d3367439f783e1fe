package io.pgfleet.sql;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.netty.buffer.Unpooled;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class DatabaseCommandTest {
  private static DatabaseCommand read(String sql) {
    byte[] text = sql.getBytes(UTF_8);
    SqlLexer words = new SqlLexer();
    words.reset(text, 0, text.length, false);
    return DatabaseCommand.mayStart(Unpooled.wrappedBuffer(text), 0, text.length)
        ? DatabaseCommand.read(words)
        : null;
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      quoteCharacter = '`',
      textBlock =
          """
          DROP DATABASE Shop                                                | shop      | `` | false
          ` /* a /* b */ */ drop database if exists "Shop ""é";`            | Shop "é   | `` | false
          drop database if                                                  | if        | `` | false
          drop database force                                               | force     | `` | false
          Drop Database a (FORCE)                                           | a         | `` | true
          drop database if exists a with (force)                            | a         | `` | true
          create database b                                                 | template1 | b  | false
          create database b template default                                | template1 | b  | false
          create database b owner template                                  | template1 | b  | false
          CREATE DATABASE b WITH TEMPLATE = 'A'                             | A         | b  | false
          create database b connection limit = -1 is_template on template a | a         | b  | false
          alter database a rename to b                                      | a         | b  | false
          alter database a set tablespace t                                 | a         | `` | false
          alter database a with tablespace t                                | a         | `` | false
          """)
  void itNamesTheDatabases(String sql, String wanted, String created, boolean forced) {
    assertThat(read(sql)).isEqualTo(new DatabaseCommand(wanted, created, forced));
  }

  @Test
  void aLongNameIsCutBetweenCharacters() {
    assertThat(read("--\ndrop database " + "é".repeat(40)).wanted()).isEqualTo("é".repeat(31));
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "",
        "select 'drop database a'",
        "-- drop database a",
        "drop table database",
        "alter database a set work_mem = 64",
        "alter database a owner to b"
      })
  void otherStatementsAreNone(String sql) {
    assertThat(read(sql)).isNull();
  }
}
