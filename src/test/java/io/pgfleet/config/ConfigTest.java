package io.pgfleet.config;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.pgfleet.fixture.Scratch;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;

class ConfigTest {
  private static final String CLEAN =
      """
      [databases]
      shop = host=127.0.0.1 port=5433 dbname='my shop' password='it''s' pool_size=5
      "büro" = host=127.0.0.1
      * = host=127.0.0.2

      [users]
      alice = pool_mode=statement

      [pgbouncer]
      ; a comment
      pool_mode = transaction
      query_wait_timeout = 1.5

      [pgfleet]
      connection_budget = 30
      """;

  private static Config read(String text) {
    String file = Scratch.file(text).toString();
    return Config.of(file, IniFile.read(file));
  }

  static Stream<String> asPeopleSaveIt() {
    return Stream.of(
        CLEAN,
        CLEAN.replace("\n", "\r\n"),
        "\uFEFF" + CLEAN,
        CLEAN.strip(),
        CLEAN.replace(" = ", "\t=\t"),
        CLEAN.replace("\n", "  \n\n  "),
        CLEAN
            .replace("pool_mode = transaction", "POOL_MODE=Transaction")
            .replace("[pgbouncer]", "[PgBouncer]"));
  }

  @ParameterizedTest
  @MethodSource("asPeopleSaveIt")
  void readsEverySection(String text) {
    Config config = read(text);
    Database shop = config.database("shop");
    assertThat(shop.serverName()).isEqualTo("my shop");
    assertThat(shop.values().get(Settings.PASSWORD)).isEqualTo("it's");
    assertThat(config.get(Settings.DEFAULT_POOL_SIZE, shop, "bob")).isEqualTo(5);
    assertThat(config.get(Settings.POOL_MODE, shop, "bob")).isEqualTo(PoolMode.TRANSACTION);
    assertThat(config.get(Settings.POOL_MODE, shop, "alice")).isEqualTo(PoolMode.STATEMENT);
    assertThat(config.get(Settings.QUERY_WAIT_TIMEOUT)).isEqualTo(Duration.ofMillis(1500));
    assertThat(config.get(Settings.CONNECTION_BUDGET, shop)).isEqualTo(30);
    assertThat(config.database("büro").automatic()).isFalse();
    assertThat(config.database("other").values().get(Settings.HOST)).containsExactly("127.0.0.2");
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
      [pgbouncer] | pool_mod = session | the nearest is "pool_mode"
      [pgbouncer] | pool_mode = sesion | expected session, transaction, statement
      [pgbouncer] | listen_port = 70000 | from 1 to 65535
      [pgbouncer] | max_client_conn = 10 ; ten | a comment needs a line of its own
      [pgbouncer] | query_timeout = -1 | expected seconds
      [pgbouncer] | connection_budget = 5 | it belongs in [pgfleet]
      [pgbouncer] | auth_type = pam | pam is not supported
      [pgbouncer] | just words | syntax error
      [pgbouncer] | [database] | the nearest is "databases"
      [pgbouncer] | %include /nonexistent | no such file
      [pgfleet] | connection_budget = auto-ish | a whole number or auto
      [pgfleet] | cluster_members = 127.0.0.1:5701 | needs cluster_listen
      [databases] | a = hots=x | the nearest is "host"
      [databases] | a = host=x port | expected key=value
      [databases] | a = host=x connection_budget=auto | needs health_check_user
      [databases] | pgbouncer = host=x | is reserved
      [users] | a = pool_size=many | expected a whole number
      """)
  void refusesWithFileLineAndCause(String section, String line, String cause) {
    assertThatThrownBy(() -> read(section + "\n\n" + line + "\n"))
        .isInstanceOf(ConfigException.class)
        .hasMessageContaining("/file:3: ")
        .hasMessageContaining(cause);
  }

  @Test
  void anIncludedFileContinuesTheSectionAndLaterLinesWin() {
    Config config =
        read(
            "[pgbouncer]\nlisten_port = 1\n%include "
                + Scratch.file("listen_port = 2\nverbose = 2\n")
                + "\nverbose = 3\n");
    assertThat(List.of(config.get(Settings.LISTEN_PORT), config.get(Settings.VERBOSE)))
        .containsExactly(2, 3);
  }

  @Test
  void aFileThatIncludesItselfIsRefused() throws IOException {
    Path file = Scratch.file("");
    Files.writeString(file, "[pgbouncer]\n%include " + file);
    assertThatThrownBy(() -> IniFile.read(file.toString()))
        .hasMessageContaining("nested more than 10 deep");
  }

  @Test
  void aFileInAnotherEncodingIsNamedAsSuch() throws IOException {
    Path file =
        Files.write(Scratch.file(""), CLEAN.getBytes(java.nio.charset.StandardCharsets.UTF_16));
    assertThatThrownBy(() -> IniFile.read(file.toString()))
        .hasMessageContaining("save the file as UTF-8");
  }

  @Test
  void theEnvironmentOverridesSettingsAndNothingElse() {
    Config config =
        Config.of(
            "file",
            Config.overrides(
                Map.of(
                    "PGFLEET_LISTEN_PORT",
                    "7000",
                    "PGFLEET_THREADS",
                    "3",
                    "PGFLEET_SERVICE_HOST",
                    "10.0.0.1")));
    assertThat(List.of(config.get(Settings.LISTEN_PORT), config.get(Settings.THREADS)))
        .containsExactly(7000, 3);
  }
}
