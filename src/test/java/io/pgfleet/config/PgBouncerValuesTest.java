package io.pgfleet.config;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.pgfleet.fixture.Scratch;
import java.time.Duration;
import java.util.List;
import org.jspecify.annotations.Nullable;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Odd values that PgBouncer 1.25.2 serves, with the meaning that it gives them. */
class PgBouncerValuesTest {
  private static Config read(String text) {
    String file = Scratch.file(text).toString();
    return Config.of(file, IniFile.read(file));
  }

  private static void assertWarns(Config config, int line, @Nullable String warning) {
    if (warning == null) {
      assertThat(config.warnings()).isEmpty();
    } else {
      assertThat(config.warnings()).singleElement().asString().contains(":" + line + ": ", warning);
    }
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
      max_db_connections          | -1          | 0          |
      max_db_client_connections   | -1          | 0          |
      max_user_connections        | -5          | 0          |
      max_user_client_connections | -1          | 0          |
      default_pool_size           | -1          | 0          |
      min_pool_size               | -1          | 0          |
      reserve_pool_size           | -1          | 0          |
      query_wait_notify           | -1          | 0          |
      query_wait_notify           | 0x10        | 16         |
      query_wait_notify           | 0.5         | 0.5        |
      verbose                     | -1          | 0          |
      peer_id                     | -1          | 0          |
      peer_id                     | 16384       | 1          | from 1 to 16383
      sbuf_loopcnt                | -1          | 0          |
      max_prepared_statements     | -1          | 2147483647 |
      listen_backlog              | -1          | 2147483647 |
      tcp_socket_buffer           | -1          | 2147483647 |
      tcp_keepidle                | -1          | 0          | write 0
      max_client_conn             | -1          | 0          | lets no client in
      max_client_conn             | 9999999999  | 1410065407 | does not fit
      default_pool_size           | 010         | 8          | write 10
      default_pool_size           | 0x10        | 16         |
      log_connections             | 4294967297  | 1          | does not fit
      max_packet_size             | -1          | 4294967295 |
      max_packet_size             | 5368709120  | 1073741824 | does not fit
      stats_period                | 0           | 86400000   | log_stats = 0
      stats_period                | 999999999   | 86400000   |
      scram_iterations            | 0           | 4096       | from 1 to
      unix_socket_mode            | 777         | 777        | write 0777
      unix_socket_mode            | 440         | 440        | write 0440
      unix_socket_mode            | 0770        | 504        |
      unix_socket_mode            | 511         | 511        |
      unix_socket_mode            | 01777       | 1023       |
      unix_socket_mode            | -1          | 4095       |
      server_lifetime             | 9999999999  | 4000000000 |
      server_lifetime             | 0x10        | 16         |
      server_lifetime             | 010         | 10         |
      server_idle_timeout         | Infinity    | 4000000000 |
      syslog_facility             | deamon      | daemon     | local0
      """)
  void aGlobalValue(String key, String text, String meaning, @Nullable String warning) {
    Config config = read("[pgbouncer]\n" + key + " = " + text);
    assertThat(config.show(Settings.global(key).orElseThrow())).isEqualTo(meaning);
    assertWarns(config, 2, warning);
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
      databases | pool_size=-1                 |                            |
      databases | pool_size=5 pool_size=-1     |                            |
      databases | min_pool_size=-1             |                            |
      databases | reserve_pool=-1              |                            |
      databases | max_db_connections=-1        |                            |
      databases | max_db_client_connections=-1 |                            |
      databases | pool_size=010                | pool_size=10               |
      databases | port=05433                   | port=5433                  |
      databases | pool_size=10,                | pool_size=10               | write pool_size=10
      databases | pool_size=0x10               | pool_size=0                | write pool_size=0
      databases | server_lifetime=1.5          | server_lifetime=1          | whole number
      databases | server_lifetime=-1           | server_lifetime=4000000000 |
      users     | pool_size=-1                 |                            |
      users     | max_user_connections=-1      |                            |
      users     | query_timeout=30s            | query_timeout=30           | write query_timeout=30
      users     | query_timeout=0.5            | query_timeout=0            | whole number
      users     | client_idle_timeout=-1       | client_idle_timeout=4000000000 |
      """)
  void aValueOfOneLine(
      String section, String text, @Nullable String meaning, @Nullable String warning) {
    Config config = read("[" + section + "]\na = " + text);
    assertThat(Entry.all(config).get("[" + section + "] a").shown())
        .isEqualTo(meaning == null ? "" : meaning);
    assertWarns(config, 2, warning);
  }

  @Test
  void zeroAndMinusOneTakeTheGlobalValue() {
    Config config =
        read(
            """
            [databases]
            a = server_lifetime=0 max_db_connections=0 pool_size=-1
            [users]
            u = pool_size=-1 query_timeout=0
            [pgbouncer]
            server_lifetime = 70
            max_db_connections = 7
            default_pool_size = 3
            query_timeout = 9
            """);
    Database a = config.database("a");
    assertThat(config.get(Settings.SERVER_LIFETIME, a)).isEqualTo(Duration.ofSeconds(70));
    assertThat(config.get(Settings.MAX_DB_CONNECTIONS, a)).isEqualTo(7);
    assertThat(config.get(Settings.DEFAULT_POOL_SIZE, a, "u")).isEqualTo(3);
    assertThat(config.get(Settings.QUERY_TIMEOUT, "u")).isEqualTo(Duration.ofSeconds(9));
  }

  @Test
  void aPeerListensOnPgBouncersPortUnlessItNamesOne() {
    Config config = read("[peers]\n1 = host=127.0.0.1\n2 = host=127.0.0.1 port=7000");
    assertThat(config.peers().values().stream().map(peer -> peer.get(Settings.SERVER_PORT)))
        .containsExactly(6432, 7000);
  }

  @Test
  void largePeerIdsAreFoldedAsPeerIdIsAndMustNotMeet() {
    Config config = read("[peers]\n20000 = host=127.0.0.1\n[pgbouncer]\npeer_id = 20000");
    assertThat(config.peers()).containsOnlyKeys(config.get(Settings.PEER_ID));
    assertThatThrownBy(() -> read("[peers]\n1 = host=127.0.0.1\n16384 = host=127.0.0.2"))
        .hasMessageContaining("counts as peer 1");
  }

  @Test
  void aSocketFolderMayHoldSpaces() {
    Config config = read("[databases]\na = host='/run/my db, one two'");
    assertThat(config.database("a").values().get(Settings.HOST))
        .containsExactly("/run/my db", "one", "two");
  }

  @Test
  void aNoBreakSpaceThatSwallowsTheRestOfALineIsNamed() {
    assertWarns(read("[databases]\na = host=127.0.0.1\u00A0port=5433"), 2, "no-break space");
  }

  @Test
  void aSettingMayFollowItsHeaderOnOneLine() {
    assertThat(read("[pgbouncer] listen_port = 7000").get(Settings.LISTEN_PORT)).isEqualTo(7000);
  }

  @Test
  void anOverriddenSlipIsNoWarningAndAWarningQuotesNoPassword() {
    assertThat(read("[pgbouncer]\nunix_socket_mode = 777\nunix_socket_mode = 0777").warnings())
        .isEmpty();
    assertThat(read("[databases]\na = port=5432,password=hunter2").warnings())
        .singleElement()
        .asString()
        .doesNotContain("hunter2");
  }

  @Test
  void ourOwnSettingsStayStrict() {
    for (String text :
        List.of("[pgfleet]\nfleet_pool_size = -1", "[databases]\na = connection_budget=-1")) {
      assertThatThrownBy(() -> read(text)).isInstanceOf(ConfigException.class);
    }
  }
}
