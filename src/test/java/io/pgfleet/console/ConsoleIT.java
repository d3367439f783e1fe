package io.pgfleet.console;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import io.pgfleet.fixture.Attempt;
import io.pgfleet.fixture.Endpoint;
import io.pgfleet.fixture.Pooler;
import io.pgfleet.fixture.Postgres;
import io.pgfleet.fixture.Script;
import io.pgfleet.fixture.Shell;
import io.pgfleet.fixture.Sql;
import io.pgfleet.fixture.Unchecked;
import io.pgfleet.fixture.Wire;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

class ConsoleIT {
  private static final Postgres SERVER = Postgres.shared();
  private static final String DATABASE = SERVER.newDatabase();
  private static final String INI = Pooler.app(DATABASE);
  private Pooler node;

  @BeforeEach
  void start() {
    node = Pooler.start(INI);
  }

  @AfterEach
  void stop() {
    node.close();
  }

  private Wire console(String user) {
    Wire wire = new Wire(node);
    wire.write(Wire.startup(Wire.V3_0, "pgbouncer", user)).logIn(Endpoint.password(user));
    return wire;
  }

  @Test
  void theStatsRoleMayShowEverythingAndChangeNothing() {
    try (Wire watcher = console("watcher");
        Wire stranger = console("alice")) {
      assertThat(stranger.lastError()).contains("not allowed");
      watcher.query("show help");
      List<String> commands =
          watcher
              .lastError()
              .lines()
              .filter(line -> line.startsWith("\t"))
              .map(
                  line ->
                      line.replaceAll("\\[.*]", "")
                          .replace("<key> = <value>", "verbose = 1")
                          .replaceAll("<\\w+>", "app")
                          .strip())
              .toList();
      assertThat(commands).hasSizeGreaterThan(40);
      for (String command : commands) {
        List<String> replies = watcher.query(command);
        if (command.startsWith("SHOW")) {
          assertThat(replies)
              .as(command)
              .endsWith("C SHOW", "Z I")
              .noneMatch(reply -> reply.contains("-secret"));
        } else {
          assertThat(replies).as(command).containsExactly("E 08P01", "Z I");
          assertThat(watcher.lastError()).as(command).contains("admin access needed");
        }
      }
    }
  }

  @Test
  void helpListsOnlyWhatWorksAndAsTheManualHasIt() throws IOException {
    try (Wire admin = console("admin")) {
      admin.query("show help");
      String help = admin.lastError();
      assertThat(help).doesNotContain("SUSPEND", "SHOW FDS");
      assertThat(Files.readString(Path.of("docs/commands.md")))
          .contains(
              help.lines()
                  .filter(line -> line.contains("FLEET PUSH"))
                  .findAny()
                  .orElseThrow()
                  .strip());
    }
    assertThatThrownBy(() -> node.console("SUSPEND")).hasMessageContaining("use PAUSE");
    assertThatThrownBy(() -> node.console("SHOW FDS")).hasMessageContaining("not supported");
  }

  @Test
  void aRehearsalIsNeverForced() {
    assertThatThrownBy(() -> node.console("FLEET PUSH DRY_RUN FORCE"))
        .hasMessageContaining("expected FLEET PUSH");
  }

  @Test
  void resumeAnswersAPauseThatIsStillWaiting() {
    try (Wire busy = Wire.open(node, "app");
        Wire first = console("admin")) {
      busy.query("begin");
      first.send(new Script().query("PAUSE"));
      await()
          .until(
              () -> node.console("SHOW STATE").contains(Map.of("key", "paused", "value", "yes")));
      node.console("RESUME");
      assertThat(first.until("Z", 1)).containsExactly("E 08P01", "Z I");
      assertThat(node.ask("select 1", "alice")).isEqualTo("1");
    }
  }

  @Test
  void clientsWaitThroughAPauseAndRunOnTheNewEndpoint() {
    String next = SERVER.newDatabase();
    try (Wire old = Wire.open(node, "app")) {
      node.console("PAUSE app");
      node.reload(Pooler.app(next));
      old.send(new Script().query("select current_database()"));
      CompletableFuture<String> newcomer =
          Unchecked.async(() -> node.ask("select current_database()", "alice"));
      node.awaitPools("cl_waiting", 2);
      node.console("RESUME app");
      assertThat(old.until("Z", 1)).contains("D " + next);
      assertThat(newcomer.join()).isEqualTo(next);
    }
  }

  @Test
  void aReloadWithOneBadLineChangesNothing() {
    List<Map<String, String>> before = node.console("SHOW CONFIG");
    for (String bad :
        List.of(
            "pool_mode = sesion",
            "auth_file = /missing",
            "logfile = /missing/log",
            "client_tls_sslmode = require")) {
      assertThatThrownBy(() -> node.reload("default_pool_size = 3\n" + bad))
          .hasMessageContaining("RELOAD failed")
          .hasMessageContaining("pgbouncer.ini");
      assertThat(node.console("SHOW CONFIG")).isEqualTo(before);
      assertThat(node.ask("select 1", "alice")).isEqualTo("1");
    }
  }

  @Test
  void aChangedEndpointClosesItsConnectionsAtRelease() {
    try (Wire busy = Wire.open(node, "app");
        Wire waiter = console("admin")) {
      busy.query("begin");
      node.reload(Pooler.app("postgres"));
      assertThat(Sql.column(node.console("SHOW SERVERS"), "close_needed")).containsExactly("1");
      waiter.send(new Script().query("WAIT_CLOSE"));
      assertThat(busy.value("select current_database(); commit")).isEqualTo(DATABASE);
      assertThat(waiter.until("Z", 1)).contains("C WAIT_CLOSE");
      assertThat(busy.value("select current_database()")).isEqualTo("postgres");
    }
  }

  @Test
  void disableAndKillActOnClients() {
    try (Wire first = Wire.open(node, "app");
        Wire second = Wire.open(node, "app")) {
      node.console("DISABLE app");
      assertThatThrownBy(node::app).hasMessageContaining("is disabled");
      node.console("ENABLE app");
      node.console("KILL_CLIENT " + node.console("SHOW CLIENTS").get(0).get("id"));
      assertThat(first.untilClosed()).containsExactly("E 08P01", "closed");
      second.send(new Script().query("select pg_sleep(600)"));
      SERVER.awaitSleepers(DATABASE, 1);
      node.console("KILL app");
      assertThat(second.untilClosed()).endsWith("E 08P01", "closed");
      SERVER.awaitSleepers(DATABASE, 0);
      node.console("RESUME app");
      assertThat(node.ask("select 1", "alice")).isEqualTo("1");
    }
  }

  @Test
  void theExporterAndDatadogFindWhatTheyRead() {
    node.reload(INI + "ignore_startup_parameters = extra_float_digits");
    node.ask("select 1", "alice");
    try (Wire tool = new Wire(node)) {
      tool.write(
              Wire.startup(
                  Wire.V3_0,
                  "pgbouncer",
                  "watcher",
                  "datestyle",
                  "ISO, MDY",
                  "extra_float_digits",
                  "2",
                  "client_encoding",
                  "utf-8"))
          .logIn(Endpoint.password("watcher"));
      for (String table :
          List.of(
              "STATS",
              "VERSION;",
              "LISTS;",
              "CONFIG",
              "CLIENTS;",
              "databases;",
              "stats_totals",
              "pools;")) {
        assertThat(tool.query("SHOW " + table))
            .as(table)
            .endsWith("C SHOW", "Z I")
            .doesNotHaveDuplicates();
      }
      assertThat(tool.query("show pools").get(0)).startsWith("T database:25|user:25|cl_active:23");
      assertThat(tool.value("SHOW VERSION"))
          .matches("PgBouncer 1\\.25\\.2 \\(pgfleet \\d+\\.\\d+\\.\\d+\\)");
      assertThat(node.console("SHOW SERVERS").get(0).get("connect_time"))
          .matches("\\d{4}-\\d\\d-\\d\\d \\d\\d:\\d\\d:\\d\\d \\S+");
    }
  }

  @Test
  void cloudNativePgFindsWhatItReads() {
    node.ask("select 1", "alice");
    assertThat(node.console("SHOW POOLS").get(0)).hasSize(17);
    assertThat(List.copyOf(node.console("SHOW STATS").get(0).values()))
        .hasSize(23)
        .first()
        .isEqualTo("app");
    assertThat(node.console("SHOW STATS").get(0).values().stream().skip(1))
        .allMatch(value -> value.matches("\\d+"));
    assertThat(Sql.column(node.console("SHOW LISTS"), "list"))
        .containsExactly(
            "databases",
            "users",
            "peers",
            "pools",
            "peer_pools",
            "free_clients",
            "used_clients",
            "login_clients",
            "free_servers",
            "used_servers",
            "dns_names",
            "dns_zones",
            "dns_queries",
            "dns_pending");
    Shell.require("psql");
    node.configure(
            INI
                + "auth_type = hba\nauth_hba_file = "
                + node.write("hba", "local pgbouncer pgbouncer peer\nhost all all 0.0.0.0/0 md5\n"))
        .hangUp();
    assertThat(
            Shell.run(
                    "psql",
                    "-Xw",
                    "-h",
                    node.folder(),
                    "-p",
                    node.port(),
                    "-U",
                    "pgbouncer",
                    "-c",
                    "PAUSE",
                    "-c",
                    "RELOAD",
                    "-c",
                    "RESUME")
                .ok()
                .lines())
        .containsExactly("PAUSE", "RELOAD", "RESUME");
    new Attempt(node, "pgbouncer", "pgbouncer").staysOut("authentication failed");
    node.signal("INT");
    assertThat(node.exitStatus()).isZero();
    assertThat(node.log().lines())
        .allMatch(
            line ->
                line.matches(
                    "\\d{4}-\\d\\d-\\d\\d \\d\\d:\\d\\d:\\d\\d\\.\\d{3} \\S+ \\[\\d+] (LOG|WARNING|ERROR) .*"));
  }

  @Test
  void signalsPauseResumeReopenTheLogAndStop() throws IOException {
    Path log = node.folder().resolve("file.log");
    node.reload(INI + "logfile = " + log);
    try (Wire client = Wire.open(node, "app");
        Wire forger = new Wire(node)) {
      node.signal("USR1");
      node.awaitPools("sv_idle", 0);
      client.send(new Script().query("select 1"));
      node.awaitPools("cl_waiting", 1);
      node.signal("USR2");
      assertThat(client.until("Z", 1)).contains("D 1");
      Files.move(log, log.resolveSibling("rotated"));
      node.hangUp();
      forger.write(Wire.startup(Wire.V3_0, "app", "x\nforged")).logIn("wrong");
      node.signal("TERM");
      node.awaitLog("got SIGTERM");
      assertThat(client.value("select 2")).isEqualTo("2");
    }
    assertThat(node.exitStatus()).isZero();
    assertThat(Files.readString(log))
        .contains("user=x\\x0aforged", "closing because: client unexpected eof (age=");
  }
}
