package io.pgfleet.web;

import static io.pgfleet.web.WatchedFleet.BUDGET;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.pgfleet.fixture.AlertRules;
import io.pgfleet.fixture.Browser;
import io.pgfleet.fixture.Load;
import io.pgfleet.fixture.Pooler;
import io.pgfleet.fixture.Postgres;
import io.pgfleet.fixture.Replicas;
import io.pgfleet.fixture.Slow;
import io.pgfleet.fixture.Sql;
import io.pgfleet.fixture.Wire;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/**
 * In an incident the first line is true, the events tell the story, and the page leads to a lever.
 */
@Slow
class IncidentIT {
  private static final Postgres SHARED = Postgres.shared();

  private static void screenshots(Browser page, String name) {
    page.screenshot(name);
    page.emulate(390, "light");
    page.awaitTrue(
        "document.querySelector('#history canvas')?.clientWidth < 390 || !document.querySelector('#history')");
    page.awaitTrue(
        "[...document.querySelectorAll('.command')].every(each => each.getBoundingClientRect().right <= innerWidth)");
    page.screenshot(name + "-phone");
    page.emulate(1280, "light");
  }

  private static void awaitAlert(WatchedFleet fleet, String alert) {
    await().untilAsserted(() -> assertThat(AlertRules.firing(fleet.scrape())).contains(alert));
  }

  @Test
  void aFailoverFromNoPrimaryToTwo() {
    try (Replicas servers = new Replicas(2, "select 1");
        WatchedFleet fleet =
            new WatchedFleet(
                2,
                "[databases]\napp = "
                    + servers.entry()
                    + " standby_reads=consistent\n"
                    + BUDGET
                    + "health_check_interval = 0.2")) {
      Browser page = fleet.start().page;
      Postgres next = servers.standbys.get(0);
      await()
          .until(
              () ->
                  fleet.node(0).ask("select 1", "alice").equals("1")
                      && Sql.sum(fleet.node(0).console("SHOW READS"), "standby") > 0);
      await()
          .untilAsserted(
              () ->
                  assertThat(Sql.sum(fleet.node(0).console("SHOW FLEET NODES"), "servers"))
                      .isEqualTo(fleet.node(0).console("SHOW FLEET SERVERS").size()));

      servers.primary.control("crash");
      page.awaitText("verdict", "^Database app has no primary");
      awaitAlert(fleet, "PgfleetNoPrimary");

      next.control("promote");
      page.awaitText(
          "verdict",
          "^Database app failed over to \\S+:%d: .* since .*\\. The old primary \\S+:%d is down"
              .formatted(next.port(), servers.primary.port()));
      assertThat(page.run("return document.getElementById('health').className")).isEqualTo("warn");
      await()
          .untilAsserted(() -> assertThat(page.text("endpoints")).containsOnlyOnce("\tprimary\t"));
      page.awaitText("problems", "gets no reads: it shows timeline 1, and the primary is on 2");
      awaitAlert(fleet, "PgfleetFailedOver");
      awaitAlert(fleet, "PgfleetStandbyUnfit");
      screenshots(page, "failover");
      page.type("#filter", "server down");
      page.awaitText("events", "^[^\\n]*\\n[^\\n]*server down[^\\n]*n0, n1$");
      page.type("#filter", "and replaced");
      page.awaitText("endpoints", "down, and replaced");

      servers.primary.start();
      page.awaitText(
          "verdict", "^Database app has two primaries: \\S+:%d is used".formatted(next.port()));
      awaitAlert(fleet, "PgfleetTwoPrimaries");
      assertThat(page.errors()).isEmpty();
    }
  }

  @Test
  void aNodeThatThawsOrDrainsBlamesNoOtherAndMissingMembersAreNamed() {
    try (WatchedFleet fleet = new WatchedFleet(3, Pooler.app("postgres") + BUDGET).start()) {
      Browser page = fleet.page;
      fleet.node(1).signal("STOP");
      await().until(() -> fleet.node(0).log().contains("node n1 is unreachable"));
      page.awaitText("since", "\\((\\d\\d|[7-9]) s\\)");
      fleet.node(1).signal("CONT");
      await()
          .until(
              () -> {
                List<String> details =
                    Sql.column(fleet.node(1).console("SHOW FLEET PROBLEMS"), "detail");
                assertThat(details).noneMatch(detail -> detail.matches("Node n[02] .*"));
                return details.isEmpty();
              });
      fleet.nodes.awaitWhole();
      assertThat(Sql.column(fleet.node(1).console("SHOW EVENTS"), "kind"))
          .doesNotContain("node_unreachable", "node_down", "node_left");

      Stream.of(1, 2).forEach(node -> fleet.node(node).console("DRAIN"));
      page.awaitText("verdict", "^Configured members are missing");
      page.awaitText("summary", "1 of 3");
      page.awaitText("events", "node n2 is draining");
      assertThat(page.text("events")).doesNotContainPattern("node n[02] is unreachable");
      awaitAlert(fleet, "PgfleetMembersMissing");
      fleet.nodes.all().subList(1, 3).forEach(Pooler::start);
      fleet.awaitWell();
      page.awaitText("history", "partial Before .* the figures are too low");
    }
  }

  @Test
  void aFloodLeadsToTheCommandsThatStopIt() {
    try (WatchedFleet fleet =
            new WatchedFleet(1, Pooler.app("postgres") + "default_pool_size = 4\n" + BUDGET)
                .start();
        Load flood =
            new Load()
                .add(
                    12,
                    () -> fleet.node(0).app("ApplicationName", "Zählung  2"),
                    connection -> Sql.rows(connection, "select pg_sleep(2)"))) {
      Browser page = fleet.page;
      page.awaitText("verdict", "Clients wait");
      page.awaitText("events", "pool full");
      screenshots(page, "flood");
      page.follow("problems", "Who holds");
      page.awaitText("applications", "Zählung");
      assertThat(page.text("applications")).doesNotContain("?");
      page.follow("applications", "Zählung");
      page.awaitText("statements", "FLEET LIMIT QUERY");
      screenshots(page, "flood-application");

      page.run("document.getElementById('statements').focus()");
      page.press(Browser.TAB);
      String limit = page.run("return String(getSelection())");
      assertThat(limit).matches("FLEET LIMIT QUERY \\p{XDigit}{16} TO 1 FOR 600;");
      fleet.node(0).console(limit);
      fleet.awaitTrouble("is limited to 1 at once on each node");
      await()
          .until(
              () -> flood.errors().stream().anyMatch(error -> error.contains("is limited to 1")));
      page.run("document.querySelector('#ending .command').focus()");
      assertThat(
              Sql.sum(fleet.node(0).console(page.run("return String(getSelection())")), "killed"))
          .isPositive();
      assertThat(page.errors()).isEmpty();
    }
  }

  @Test
  void clientsKeepTheirOwnNamesAndAHazardLeadsToItsApplication() {
    String ini =
        "application_name_add_host = 1\n[databases]\napp = "
            + SHARED.entry("postgres")
            + " user=bob\n";
    try (WatchedFleet fleet = new WatchedFleet(1, ini).start();
        Wire pinned = Wire.open(fleet.node(0), "app", "application_name", "集計");
        Wire idle = Wire.open(fleet.node(0), "app", "application_name", "請求");
        Wire renamed = Wire.open(fleet.node(0), "app")) {
      Browser page = fleet.page;
      pinned.query("create temporary table mine ()");
      idle.query("begin");
      renamed.query("SET application_name = '配送'");
      renamed.query("select 1");
      assertThat(Sql.column(fleet.node(0).console("SHOW APPLICATIONS"), "application_name"))
          .contains("集計", "請求", "配送")
          .noneMatch(name -> name.contains("?"));
      page.awaitText("summary", "1\\s+idle in transaction\\s+1\\s+pinned");
      page.follow("hazards", "集計");
      page.awaitText("clients", "idle, pinned by temp table");
      page.awaitText("applications", "集計");
    }
  }
}
