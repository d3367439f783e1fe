package io.pgfleet.web;

import static io.pgfleet.web.WatchedFleet.BUDGET;
import static org.assertj.core.api.Assertions.assertThat;

import io.pgfleet.fixture.Attempt;
import io.pgfleet.fixture.Authority;
import io.pgfleet.fixture.Browser;
import io.pgfleet.fixture.Load;
import io.pgfleet.fixture.Pooler;
import io.pgfleet.fixture.Postgres;
import io.pgfleet.fixture.Scratch;
import io.pgfleet.fixture.Slow;
import io.pgfleet.fixture.Sql;
import io.pgfleet.fixture.Wire;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

/** The page as an operator uses it. */
@Slow
class DashboardUseIT {
  private static final String APP = Pooler.app("postgres");

  @Test
  void withALoginAndTls() {
    try (WatchedFleet fleet =
        new WatchedFleet(
            1, APP + "[pgfleet]\n" + new Authority().issue(Browser.NAMED_HOST).settings("http"))) {
      Pooler node = fleet.nodes.start().get(0);
      fleet.page.open(
          "https://watcher:watcher-secret@" + Browser.NAMED_HOST + ":" + fleet.port + "/");
      fleet.awaitWell();
      assertThat(fleet.page.text("served")).isEqualTo("Served by n0");
      assertThat(fleet.page.errors()).isEmpty();

      node.console("SET stats_users = ''");
      fleet.page.awaitText("health", "Log in to see the fleet These figures are \\d+ s old");
      node.console("RELOAD");
      fleet.page.run("document.getElementById('login').click()");
      fleet.awaitWell();
    }
  }

  /** Its 3,000 logins each start a backend, which takes minutes on a busy machine. */
  @Test
  @Timeout(600)
  void aThousandPoolsAreWorstFirstFilteredAndSmall() {
    String entry = Postgres.shared().entry("postgres");
    String databases =
        IntStream.range(0, 1000)
            .mapToObj(
                i ->
                    "tenant_%03d = %s\n"
                        .formatted(i, i == 856 ? "host=127.0.0.1 port=" + Scratch.port() : entry))
            .collect(Collectors.joining());
    try (WatchedFleet fleet =
        new WatchedFleet(
            3,
            "server_idle_timeout = 0.1\nclient_login_timeout = 10\nmax_client_conn = 5000\n[databases]\n"
                + databases)) {
      fleet.nodes.all().forEach(Pooler::untuned);
      Browser page = fleet.start().page;
      // Each pool is on one node, and every tenth is on all three.
      IntStream.range(0, 3)
          .parallel()
          .forEach(
              node ->
                  IntStream.range(0, 1000)
                      .filter(i -> i % 3 == node || i % 10 == 6)
                      .forEach(
                          i ->
                              new Attempt(fleet.node(node), "tenant_%03d".formatted(i), "alice")
                                  .jdbc()));
      page.awaitText("pools", "1 to 20 of 1,000");
      page.awaitText("pools", "Oldest wait\\s+tenant_856/alice\\s+login fails");
      page.awaitText("endpoints", "Stale\\s+tenant_856\\s+\\S+\\s+login fails");
      fleet.awaitRefresh();
      int bytes =
          Integer.parseInt(
              page.run("return performance.getEntriesByType('resource').at(-1).decodedBodySize"));
      System.out.println("A poll of 1,000 pools on three nodes has " + bytes + " bytes");
      assertThat(bytes).isBetween(1000, 100_000);
      page.screenshot("thousand");

      page.follow("pools", "Next");
      page.awaitText("pools", "21 to 40 of 1,000");
      page.type("#filter", "tenant_999/a");
      page.awaitText("pools", "^[^/]*tenant_999/alice[^/]*$");
      page.reload();
      page.awaitText("pools", "^[^/]*tenant_999/alice[^/]*$");
      assertThat(page.errors()).isEmpty();
    }
  }

  @Test
  void thePlannerStartsFromTheFleet() {
    try (WatchedFleet fleet =
        new WatchedFleet(2, APP + "default_pool_size = 200\n" + BUDGET).start()) {
      Browser page = fleet.page;
      page.awaitText("budget", "in use\\s+fenced");
      page.follow("trail", "Planner");
      page.awaitText("fit", "It fits");
      assertThat(page.text("plan"))
          .contains(
              "300 max_connections",
              "2 instances x 1 pools x 200 pool_size",
              "8 under connection_budget");
      page.type("[name=connection_budget]", "0");
      page.awaitText("fit", "It does not fit: 113 too many");
      page.type("[name=pool_size]", "100");
      fleet.awaitRefresh();
      page.awaitText("plan", "x 100 pool_size");
      page.screenshot("planner");
      page.reload();
      page.awaitText("plan", "x 100 pool_size");
      page.type("[name=pools]", "-1");
      page.awaitText("fit", "Enter pools");
      page.type("[name=pools]", "1");
      page.awaitText("fit", "It fits");
      fleet.node(0).kill();
      page.type("[name=pools]", "9");
      page.awaitText("fit", "no answer for these values");
      assertThat(page.text("plan")).isEmpty();
    }
  }

  @Test
  void aRefreshKeepsSelectionAndFocusAndEachViewFitsAPhone() {
    try (WatchedFleet fleet =
            new WatchedFleet(1, APP + "default_pool_size = 2\n" + BUDGET).start();
        Load load =
            new Load()
                .add(
                    8,
                    () -> fleet.node(0).app("ApplicationName", "x".repeat(63)),
                    connection -> Sql.rows(connection, "select pg_sleep(0.2)"))) {
      Browser page = fleet.page;
      page.emulate(390, "dark");
      page.awaitText("verdict", "Clients wait");
      assertFitsAPhone(page, "overview");
      page.follow("pools", "app/alice");
      page.awaitText("applications", "xxx");
      assertFitsAPhone(page, "pool");
      page.run(
          "document.querySelector('#applications a').focus(); getSelection().selectAllChildren(document.querySelector('#queries tbody'))");
      String selected = page.run("return String(getSelection())");
      load.awaitRounds(10);
      fleet.awaitRefresh();
      assertThat(page.run("return String(getSelection())"))
          .contains("pg_sleep")
          .isEqualTo(selected);
      assertThat(page.run("return document.activeElement.innerText")).startsWith("xxx");
      page.follow("applications", "xxx");
      page.awaitText("clients", "KILL_CLIENT");
      page.reload();
      page.awaitText("clients", "KILL_CLIENT");
      assertFitsAPhone(page, "application");
      assertThat(page.errors()).isEmpty();
    }
  }

  private static void assertFitsAPhone(Browser page, String view) {
    page.screenshot("phone-" + view);
    assertThat(
            page.run(
                "return document.documentElement.scrollWidth <= innerWidth && document.getElementById('summary').getBoundingClientRect().bottom < innerHeight"))
        .as(view)
        .isEqualTo("true");
  }

  @Test
  void aStandbyHasItsLagAndItsShareOfReads() {
    try (Postgres primary = Postgres.create();
        Postgres standby = primary.standby();
        WatchedFleet fleet =
            new WatchedFleet(
                1,
                "[databases]\napp = host=127.0.0.1,127.0.0.1 port=%d,%d dbname=postgres standby_reads=consistent\n%s"
                    .formatted(primary.port(), standby.port(), BUDGET))) {
      primary.start();
      standby.start();
      try (Load load =
              new Load()
                  .add(1, fleet.start().node(0), "alice", "select 1")
                  .add(1, fleet.node(0), "alice", "select pg_sleep(0.1)");
          Wire wrapped = Wire.open(fleet.node(0), "app")) {
        Stream.of("select 1", "begin", "select 1", "commit").forEach(wrapped::query);
        fleet.page.awaitText("reads", "would gain from lazy_transactions\\s+1");
        fleet.page.awaitText("endpoints", "standby\\s+\\d+ ms\\s+[1-9]\\d*%");
        fleet.page.awaitText("reads", "(?s)[1-9][\\d,]* on a standby.*calls a function");
        standby.stop();
        fleet.awaitTrouble("fails its health check");
        fleet.page.awaitText("reads", "no standby was usable");
        assertThat(load.errors()).isEmpty();
      }
    }
  }
}
