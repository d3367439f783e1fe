package io.pgfleet.proxy;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import com.ongres.scram.common.ScramFunctions;
import com.ongres.scram.common.ScramMechanism;
import io.pgfleet.fixture.Authority;
import io.pgfleet.fixture.Endpoint;
import io.pgfleet.fixture.Pooler;
import io.pgfleet.fixture.Postgres;
import io.pgfleet.fixture.Scratch;
import io.pgfleet.fixture.Script;
import io.pgfleet.fixture.Sql;
import io.pgfleet.fixture.Unchecked;
import io.pgfleet.fixture.Wire;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.MessageDigest;
import java.util.Arrays;
import java.util.Base64;
import java.util.HashSet;
import java.util.HexFormat;
import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import javax.crypto.SecretKeyFactory;
import javax.crypto.spec.PBEKeySpec;
import org.apache.commons.lang3.StringUtils;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** The settings that PgBouncer 1.26 added, and each of its fixes that could apply here. */
class PgBouncer126IT {
  private static final Postgres SERVER = Postgres.shared();
  private static final String DATABASE = SERVER.newDatabase();
  private static final String LONG_PASSWORD = "p".repeat(65_000);
  private static Pooler node;

  @BeforeAll
  static void start() {
    node =
        new Pooler(
            """
    login_notify_message = Willkommen in Köln
    pool_idle_timeout = 0.5
    max_packet_size = 4294967295
    max_prepared_statements = 77
    ignore_startup_parameters = IntervalStyle
    [databases]
    app = %1$s
    admin = %1$s user=postgres password=postgres-secret pool_size=1 session_state=off
    off = %1$s pool_size=1 session_state=off
    whole = %1$s pool_mode=session
    brief = %1$s pool_size=1 query_wait_timeout=1
    forgotten = %1$s
    kept = %1$s user=alice min_pool_size=1
    lookup = %1$s auth_user=postgres
    [users]
    bob = query_wait_timeout=0
    oldhash = query_timeout=1
    """
                .formatted(SERVER.entry(DATABASE)));
    node.write(
        "users",
        Stream.of("alice", "bob", "oldhash", "admin", "postgres")
                .map(user -> "\"%s\" \"%s\"\n".formatted(user, Endpoint.password(user)))
                .collect(Collectors.joining())
            + "\"blank\" \"\"\n");
    node.start();
  }

  @AfterAll
  static void stop() {
    node.close();
  }

  @ParameterizedTest
  @CsvSource({"app, transaction", "whole, session"})
  void aLoginIsToldOfThePoolerAndCounted(String database, String mode) {
    try (Wire client = Wire.open(node, database)) {
      assertThat(client.welcome())
          .contains(
              "S pgbouncer.version 1.25.2",
              "S pgbouncer.max_prepared_statements 77",
              "S pgbouncer.pool_mode " + mode)
          .endsWith("K", "N 00000", "Z I");
      assertThat(client.lastError()).contains("Willkommen in Köln");
      long before = logins(database);
      Wire.open(node, database).close();
      await().untilAsserted(() -> assertThat(logins(database)).isEqualTo(before + 1));
    }
  }

  private static long logins(String database) {
    return Sql.sum(
        node.console("SHOW VITALS").stream()
            .filter(row -> row.get("database").equals(database))
            .toList(),
        "logins");
  }

  @Test
  void anEmptyPoolIsForgottenUnlessItIsKeptOpen() {
    assertThat(node.value("forgotten", "alice", "select 1")).isEqualTo("1");
    assertThat(Sql.column(node.console("SHOW POOLS"), "database")).contains("forgotten");
    node.console("RECONNECT forgotten");
    await()
        .untilAsserted(
            () ->
                assertThat(Sql.column(node.console("SHOW POOLS"), "database"))
                    .doesNotContain("forgotten")
                    .contains("kept"));
    assertThat(node.value("forgotten", "alice", "select 1")).isEqualTo("1");
  }

  @Test
  void aUsersWaitTimeoutWinsOverTheDatabases() {
    try (Wire holder = Wire.open(node, "brief");
        Wire waiter = Wire.open(node, "brief");
        Wire bobsHolder = Wire.openAs("bob", node, "brief");
        Wire bobsWaiter = Wire.openAs("bob", node, "brief")) {
      for (Wire each : List.of(holder, bobsHolder)) {
        each.query("begin");
        each.query("select 1");
      }
      bobsWaiter.send(new Script().query("select 2"));
      node.awaitPools("cl_waiting", 1);
      assertThat(waiter.query("select 2")).endsWith("closed");
      assertThat(waiter.lastError()).contains("query_wait_timeout");
      bobsHolder.query("commit");
      assertThat(bobsWaiter.until("Z", 1)).contains("D 2");
    }
  }

  @ParameterizedTest
  @CsvSource({
    "off, default_transaction_read_only, on",
    "off, IntervalStyle, iso_8601",
    "admin, session_authorization, bob"
  })
  void withoutSessionStateAReportedParameterStillFollowsItsClient(
      String database, String name, String value) {
    try (Wire a = Wire.open(node, database);
        Wire b = Wire.open(node, database)) {
      String usual = b.value("show " + name);
      assertThat(a.query("set " + name + " = " + value)).contains("S " + name + " " + value);
      for (int turn = 0; turn < 2; turn++) {
        assertThat(b.query("show " + name))
            .contains("D " + usual)
            .noneMatch(reply -> reply.startsWith("S "));
        assertThat(a.query("show " + name))
            .contains("D " + value)
            .noneMatch(reply -> reply.startsWith("S "));
      }
      a.query("reset " + name);
      assertThat(List.of(b.value("show " + name), a.value("show " + name))).containsOnly(usual);
    }
  }

  @Test
  void aStartupParameterFollowsItsClientUnlessItIsIgnored() {
    try (Wire a =
            Wire.open(
                node,
                "off",
                "search_path",
                "pg_catalog",
                "default_transaction_read_only",
                "yes",
                "IntervalStyle",
                "iso_8601");
        Wire b = Wire.open(node, "off")) {
      String all =
          "select current_setting('search_path'), current_setting('default_transaction_read_only'), current_setting('IntervalStyle')";
      assertThat(a.value(all)).isEqualTo("pg_catalog|on|postgres");
      assertThat(b.value(all)).isEqualTo("\"$user\", public|off|postgres");
      assertThat(a.value(all)).isEqualTo("pg_catalog|on|postgres");
    }
  }

  @Test
  void queryTimeoutSparesATransactionWithNoQueryInFlight() {
    try (Wire idle = Wire.openAs("oldhash", node, "app");
        Wire busy = Wire.openAs("oldhash", node, "app")) {
      idle.query("begin");
      idle.query("select 1");
      assertThat(busy.query("select pg_sleep(60)")).endsWith("closed");
      assertThat(idle.query("commit")).containsExactly("C COMMIT", "Z I");
    }
  }

  @Test
  void copyDataThatComesAfterTheErrorDoesNotKeepTheConnection() {
    try (Wire a = Wire.open(node, "off");
        Wire b = Wire.open(node, "off")) {
      a.query("create table late (n int)");
      a.send(new Script().query("copy late from stdin")).until("G", 1);
      assertThat(a.ask(new Script().data("x\n"))).containsExactly("E 22P02", "Z I");
      a.send(new Script().data("1\n").done());
      assertThat(b.value("select count(*) from late")).isEqualTo("0");
      assertThat(a.value("select 1")).isEqualTo("1");
      assertThat(b.value("select 2")).isEqualTo("2");
    }
  }

  @Test
  void aLoginThatWaitsForAServerIsToldOfTheProtocolOnce() {
    try (Wire client = new Wire(node)) {
      client.write(Wire.startup(Wire.V3_0 + 9, "whole", "bob", "_pq_.unknown", "1"));
      assertThat(client.logIn("bob-secret"))
          .endsWith("Z I")
          .filteredOn(reply -> reply.startsWith("v"))
          .hasSize(1);
    }
  }

  @ParameterizedTest
  @ValueSource(
      strings = {"c=biws,p=%2$s", "r=%1$s,p=%2$s", "c=biws,r=%1$s", "c=biws,r=,p=%2$s", ""})
  void aFinalScramMessageThatLacksAnAttributeIsRefused(String form) {
    try (Wire client = new Wire(node)) {
      String nonce = beginScram(client, "app");
      assertThat(
              client
                  .send(
                      new Script()
                          .message(
                              'p',
                              (Object) form.formatted(nonce, "A".repeat(43) + "=").getBytes(UTF_8)))
                  .untilClosed())
          .hasSize(2)
          .first()
          .asString()
          .startsWith("E ");
    }
  }

  @Test
  void aSecondStartupDuringScramForAnUnknownDatabaseIsRefused() {
    try (Wire client = new Wire(node)) {
      beginScram(client, "nowhere");
      assertThat(client.write(Wire.startup(Wire.V3_0, "pgbouncer", "admin")).untilClosed())
          .containsExactly("E 08P01", "closed");
    }
  }

  /** Returns the nonce of the server's challenge. */
  private static String beginScram(Wire client, String database) {
    client.write(Wire.startup(Wire.V3_0, database, "alice")).until("R", 1);
    byte[] first = "n,,n=,r=abcdefgh".getBytes(UTF_8);
    assertThat(client.send(new Script().message('p', "SCRAM-SHA-256", first.length, first)).next())
        .isEqualTo("R 11");
    return StringUtils.substringBetween(client.lastBody(), "r=", ",");
  }

  @ParameterizedTest
  @ValueSource(ints = {Integer.MIN_VALUE, Integer.MIN_VALUE + 1, -1, 3})
  void aLengthThatOverflowsClosesOnlyItsClient(int length) {
    try (Wire stranger = new Wire(node);
        Wire client = Wire.open(node, "app")) {
      stranger.write(Wire.startup(Wire.V3_0, "app", "alice")).until("R", 1);
      assertThat(stranger.write(Script.body('p', length, "x")).untilClosed()).endsWith("closed");
      assertThat(client.write(Script.body('P', length, "x")).untilClosed()).endsWith("closed");
    }
    assertThat(node.ask("select 1", "alice")).isEqualTo("1");
  }

  @ParameterizedTest
  @ValueSource(strings = {"-c=", "--=", "-c =x", "-c"})
  void anOptionWithoutANameIsRefused(String options) {
    try (Wire client = new Wire(node)) {
      assertThat(
              client
                  .write(Wire.startup(Wire.V3_0, "app", "alice", "options", options))
                  .untilClosed())
          .containsExactly("E 08P01", "closed");
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"scram-sha-256", "md5", "plain"})
  void aUserWithoutAValidPasswordHasNoneThatWorks(String type) {
    String bare = "bare_" + type.charAt(0);
    String expired = "expired_" + type.charAt(0);
    SERVER.admin(
        "postgres",
        "create role %s login; create role %s login password 'old' valid until '2001-01-01'"
            .formatted(bare, expired));
    node.console("SET auth_type = '" + type + "'");
    try {
      assertThat(attempt("lookup", "alice", "alice-secret")).startsWith("R ");
      for (String user : List.of(bare, expired, "blank", "pgbouncer")) {
        for (String password : List.of("", "md5", "old")) {
          assertThat(attempt(user.equals("pgbouncer") ? user : "lookup", user, password))
              .as("%s with '%s'", user, password)
              .startsWith("E ");
        }
      }
    } finally {
      node.console("SET auth_type = 'scram-sha-256'");
    }
  }

  /** Answers any kind of challenge, even with an empty password, and returns the reply to that. */
  private static String attempt(String database, String user, String password) {
    try (Wire client = new Wire(node)) {
      String asked = client.write(Wire.startup(Wire.V3_0, database, user)).next();
      return switch (asked) {
        case "R 3" -> client.send(new Script().message('p', password)).next();
        case "R 5" ->
            client
                .send(
                    new Script()
                        .message(
                            'p',
                            "md5"
                                + md5(
                                    Script.body(
                                        md5((password + user).getBytes(UTF_8)).getBytes(UTF_8),
                                        Arrays.copyOfRange(client.lastBytes(), 4, 8)))))
                .next();
        case "R 10" -> scram(client, password);
        default -> asked;
      };
    }
  }

  private static String md5(byte[] bytes) {
    return HexFormat.of()
        .formatHex(Unchecked.get(() -> MessageDigest.getInstance("MD5")).digest(bytes));
  }

  /** Makes the proof by hand, since the library refuses an empty password. */
  private static String scram(Wire client, String password) {
    String bare = "n=,r=abcdefgh";
    client
        .send(
            new Script()
                .message('p', "SCRAM-SHA-256", bare.length() + 3, ("n,," + bare).getBytes(UTF_8)))
        .next();
    String challenge = client.lastBody().substring(4);
    String[] parts = challenge.split(",");
    PBEKeySpec salting =
        new PBEKeySpec(
            password.toCharArray(),
            Base64.getDecoder().decode(parts[1].substring(2)),
            Integer.parseInt(parts[2].substring(2)),
            256);
    byte[] salted =
        Unchecked.get(
            () ->
                SecretKeyFactory.getInstance("PBKDF2WithHmacSHA256")
                    .generateSecret(salting)
                    .getEncoded());
    ScramMechanism sha = ScramMechanism.SCRAM_SHA_256;
    byte[] key = ScramFunctions.clientKey(sha, salted);
    String answer = "c=biws," + parts[0];
    byte[] proof =
        ScramFunctions.clientProof(
            key,
            ScramFunctions.clientSignature(
                sha,
                ScramFunctions.storedKey(sha, key),
                String.join(",", bare, challenge, answer)));
    return client
        .send(
            new Script()
                .message(
                    'p',
                    (Object)
                        (answer + ",p=" + Base64.getEncoder().encodeToString(proof))
                            .getBytes(UTF_8)))
        .next();
  }

  @Test
  void aPasswordMayBeAsLongAsInPostgres() {
    try (Pooler other = new Pooler(Pooler.app(DATABASE) + "auth_type = plain")) {
      other.write("users", "\"admin\" \"" + LONG_PASSWORD + "\"\n");
      try (Wire client = new Wire(other.start())) {
        assertThat(client.write(Wire.startup(Wire.V3_0, "pgbouncer", "admin")).logIn(LONG_PASSWORD))
            .endsWith("Z I");
      }
    }
  }

  @Test
  void aServerMayAskForAMillionIterationsAndNoMore() {
    String key = "A".repeat(43) + "=";
    SERVER.admin(
        "postgres",
        "create role costly login password 'SCRAM-SHA-256$1000001:AAAA$" + key + ":" + key + "'");
    try (Pooler other =
        Pooler.start("[databases]\napp = " + SERVER.entry(DATABASE) + " user=costly password=x")) {
      other.warnings("SET client_login_timeout = 2");
      assertThatThrownBy(() -> other.ask("select 1", "alice")).isNotNull();
      assertThat(other.log())
          .contains("asks for 1000001 SCRAM iterations, and the limit is 1000000");
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"disable", "require"})
  void theHealthLoginHasTheSameLimitOnIterations(String sslmode) throws IOException {
    try (Postgres server = Postgres.create("ssl = on")) {
      Authority.Issued issued = new Authority().issue("127.0.0.1");
      server.install("server.crt", Files.readString(issued.certificate()));
      server.install("server.key", Files.readString(issued.key()));
      String key = "A".repeat(43) + "=";
      server
          .start()
          .admin(
              "postgres",
              "update pg_authid set rolpassword = 'SCRAM-SHA-256$2147483647:AAAA$%1$s:%1$s' where rolname = 'health'"
                  .formatted(key));
      try (Pooler other =
          Pooler.start(
              "server_tls_sslmode = %s\n[databases]\napp = %s\n[pgfleet]\nhealth_check_user = health\nconnection_budget = 5"
                  .formatted(sslmode, server.entry("postgres")))) {
        other.awaitLog("asks for over 1000000 iterations");
        server.admin("postgres", "alter role health password 'health-secret'");
        await()
            .untilAsserted(
                () ->
                    assertThat(Sql.column(other.console("SHOW FLEET BUDGET"), "fenced"))
                        .containsExactly("1"));
      }
    }
  }

  @Test
  void aStoredSecretStillLogsInToTheServerAfterAReconnect() {
    try (Pooler other = new Pooler(Pooler.app(DATABASE))) {
      String secret =
          SERVER.admin("postgres", "select rolpassword from pg_authid where rolname = 'alice'");
      other.write("users", "\"admin\" \"admin-secret\"\n\"alice\" \"" + secret + "\"\n");
      other.start();
      Set<String> backends = new HashSet<>();
      for (int turn = 0; turn < 3; turn++) {
        backends.add(other.ask("select pg_backend_pid()", "alice"));
        other.console("RECONNECT");
      }
      assertThat(backends).hasSize(3);
    }
  }

  @Test
  void aReplicationLoginDoesNotGetInByTheLdapRuleOfOtherLogins() {
    Path rules =
        Scratch.file(
            "host all all all ldap ldapserver=127.0.0.1 ldapport=%d ldapprefix=uid=\nhost replication all all scram-sha-256\n"
                .formatted(Scratch.port()));
    try (Pooler other =
            Pooler.start(Pooler.app(DATABASE) + "auth_type = hba\nauth_hba_file = " + rules);
        Wire client = new Wire(other)) {
      assertThat(
              client
                  .write(Wire.startup(Wire.V3_0, "app", "stranger", "replication", "true"))
                  .logIn("any"))
          .startsWith("R 10")
          .doesNotContain("R 0")
          .endsWith("closed");
    }
  }
}
