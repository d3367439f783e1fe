package io.pgfleet.web;

import static io.pgfleet.web.WatchedFleet.BUDGET;
import static org.assertj.core.api.Assertions.assertThat;

import io.pgfleet.fixture.Attempt;
import io.pgfleet.fixture.Browser;
import io.pgfleet.fixture.Load;
import io.pgfleet.fixture.Pooler;
import io.pgfleet.fixture.Postgres;
import io.pgfleet.fixture.Scratch;
import io.pgfleet.fixture.Slow;
import io.pgfleet.fixture.Wire;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/** Each kind of trouble, on the page and in {@code status}. */
@Slow
class DashboardTroubleIT {
  private static final String APP = Pooler.app("postgres");

  @Test
  void switchesDriftAndRefusalsWithNoLoad() {
    try (WatchedFleet fleet = new WatchedFleet(2, APP + BUDGET)) {
      Pooler other = fleet.start().node(1);
      assertThat(other.tool("status").ok()).startsWith("All is well.");
      other.console("FLEET PAUSE app");
      fleet.awaitTrouble("Database app is paused");
      other.console("FLEET RESUME app");
      fleet.awaitWell();
      other.console("FLEET PAUSE");
      fleet.awaitTrouble("All databases are paused");
      other.console("FLEET RESUME");
      other.console("FLEET DISABLE app");
      fleet.awaitTrouble("Database app is disabled");
      other.console("FLEET ENABLE app");
      fleet.awaitWell();

      other.console("SET default_pool_size = 7");
      fleet.awaitTrouble("Nodes differ in default_pool_size");
      other.console("RELOAD");
      fleet.awaitWell();

      try (Load strangers = new Load().add(1, other, "nobody", "")) {
        fleet.awaitTrouble("Clients are refused: authentication failed");
        assertThat(strangers.rounds()).isZero();
      }
      fleet.awaitWell();
      other.write("users", "\"admin\" \"admin-secret\"\n\"health\" \"health-secret\"\n");
      other.console("RELOAD");
      fleet.awaitTrouble("The content of auth_file differs");
      assertThat(fleet.page.errors()).isEmpty();
    }
  }

  @Test
  void aRefusedPasswordAndAClosedPortWithNoHealthCheck() {
    String ini =
        "[databases]\nlocked = %s user=alice password=not-the-one\nclosed = host=127.0.0.1 port=%d\n"
            .formatted(Postgres.shared().entry("postgres"), Scratch.port());
    try (WatchedFleet fleet = new WatchedFleet(1, ini).start()) {
      // This is set late, since the first login to a new JVM can take longer.
      fleet.node(0).console("SET client_login_timeout = 3");
      new Attempt(fleet.node(0), "locked", "alice").jdbc();
      fleet.awaitTrouble(
          "Pool locked/alice cannot log in to PostgreSQL: password authentication failed");
      new Attempt(fleet.node(0), "closed", "alice").jdbc();
      fleet.awaitTrouble("Pool closed/alice cannot log in to PostgreSQL: connect failed");
      fleet.page.awaitText("pools", "closed/alice\\s+login fails");
      fleet.page.awaitText("endpoints", "login fails\\s+Pool locked/alice");
      assertThat(fleet.page.run("return document.body.innerText")).doesNotContain("not-the-one");
    }
  }

  @Test
  void aStoppedServerAndALostFence() {
    try (Postgres server = Postgres.create().start();
        WatchedFleet fleet =
            new WatchedFleet(2, "[databases]\napp = " + server.entry("postgres") + "\n" + BUDGET)) {
      fleet.start();
      server.stop();
      fleet.awaitTrouble("Server 127.0.0.1:\\d+ fails its health check: .*refused");
      fleet.page.awaitText("endpoints", "failing");
      server.start();
      fleet.awaitWell();
      server.admin("postgres", "alter role health nologin");
      server.admin(
          "postgres",
          "select pg_terminate_backend(pid) from pg_stat_activity where usename = 'health'");
      fleet.awaitTrouble("refuses the health check: .*not permitted to log in");
      fleet.awaitTrouble("The budget of \\S+ has no fence");
      fleet.page.awaitText("budget", "not fenced");
    }
  }

  @Test
  void anExceededBudgetAndANodeThatDrains() {
    try (WatchedFleet fleet = new WatchedFleet(2, APP + BUDGET + "drain_timeout = 600\n").start()) {
      List<Wire> clients = Stream.generate(() -> Wire.open(fleet.node(1), "app")).limit(6).toList();
      clients.forEach(client -> client.query("begin"));
      fleet.node(0).console("FLEET SET connection_budget = 4");
      fleet.awaitTrouble("is exceeded: 6 of 4 in use");
      fleet.page.awaitText("budget", "6 of 4 in use exceeded");
      fleet.node(1).console("DRAIN");
      fleet.awaitTrouble("Node n1 is draining");
      clients.forEach(Wire::close);
      fleet.page.awaitText("verdict", "^Configured members are missing");
      fleet.page.awaitText("events", "budget exceeded");
    }
  }

  @Test
  void aFreezeIsAGapThatOutlivesAReloadAndADeadNodeIsDown() {
    try (WatchedFleet fleet = new WatchedFleet(2, APP + BUDGET).start()) {
      Browser page = fleet.page;
      fleet.nodes.all().forEach(node -> node.ask("select 1", "alice"));
      fleet.node(1).signal("STOP");
      fleet.awaitTrouble("Node n1 is unreachable");
      page.awaitText("pools", "app/alice\\s+partial");
      page.awaitText("summary", "≥");
      page.awaitText("history", "partial Without node n1");
      page.awaitText("since", "\\((\\d\\d|[4-9]) s\\)");
      fleet.node(1).signal("CONT");
      fleet.awaitWell();
      page.reload();
      page.awaitText("history", "A shaded gap is not known");
      page.awaitText("events", "node n1 is unreachable");
      page.screenshot("gap");

      fleet.node(0).signal("STOP");
      page.awaitText("health", "does not answer These figures are \\d+ s old");
      assertThat(page.run("return document.getElementById('health').className"))
          .isEqualTo("unknown");
      fleet.node(0).signal("CONT");
      fleet.awaitWell();
      fleet.node(1).kill();
      fleet.awaitTrouble("Node n1 is down");
    }
  }
}
