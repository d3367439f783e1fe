package io.pgfleet.drivers;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.pgfleet.fixture.Endpoint;
import io.pgfleet.fixture.Nodes;
import io.pgfleet.fixture.Pooler;
import io.pgfleet.fixture.Scratch;
import io.pgfleet.fixture.SharedFixture;
import io.pgfleet.fixture.Shell;
import io.pgfleet.fixture.Slow;
import io.pgfleet.fixture.Unchecked;
import java.time.Duration;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import java.util.TreeMap;
import java.util.concurrent.TimeUnit;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.extension.RegisterExtension;

/**
 * Maintenance and failovers of a real Patroni cluster, behind three nodes and HAProxy. {@code
 * -Dtimes} repeats the planned events, {@code -Dkills} the kills, and {@code -Dseed} times those.
 */
@Slow
@Timeout(value = 1, unit = TimeUnit.HOURS)
class PatroniIT {
  private static final int TIMES = Integer.getInteger("times", 1);
  private static final int KILLS = Integer.getInteger("kills", 1);

  /** HikariCP allows no shorter lifetime. */
  private static final int LIFETIME_SECONDS = 30;

  private static Patroni patroni;
  private static Nodes fleet;
  private static Endpoint balancer;

  @RegisterExtension static final SharedFixture FIXTURE = new SharedFixture(PatroniIT::start);

  private static void start(SharedFixture fixture) {
    Shell.require("haproxy");
    patroni = fixture.own(new Patroni()).start();
    patroni.sql(
        patroni.awaitHealthy(),
        """
        create role alice login password 'alice-secret'; create role health login password 'health-secret';
        create table writes (id text); grant all on writes to alice""");
    fleet =
        fixture.own(
            new Nodes(
                3,
                """
        [databases]
        app = %s
        [pgfleet]
        health_check_user = health
        connection_budget = 30
        drain_patience = 600
        """
                    .formatted(patroni.entry())));
    int port = Scratch.port();
    balancer = () -> port;
    StringBuilder settings =
        new StringBuilder(
            """
        listen postgres
          bind 127.0.0.1:%d
          maxconn 200
          balance leastconn
          retries 3
          option redispatch 1
          option httpchk GET /readyz
        """
                .formatted(port));
    for (Pooler node : fleet.all()) {
      int http = Scratch.port();
      node.environment("PGFLEET_HTTP_LISTEN", "127.0.0.1:" + http);
      settings.append(
          "  server n%1$d 127.0.0.1:%1$d check port %2$d inter 500\n".formatted(node.port(), http));
    }
    fleet.start();
    Process haproxy =
        Unchecked.get(
            () ->
                new ProcessBuilder(
                        "haproxy", "-db", "-f", Scratch.file(settings.toString()).toString())
                    .redirectErrorStream(true)
                    .redirectOutput(Scratch.file("").toFile())
                    .start());
    fixture.own(haproxy::destroyForcibly);
    await().ignoreExceptions().until(() -> balancer.value("app", "alice", "select 1") != null);
  }

  private static void through(List<String> command) {
    String url = "postgresql://admin@127.0.0.1:" + fleet.get(0).port() + "/pgbouncer";
    String said =
        Shell.run(
                Map.of("PGPASSWORD", Endpoint.password("admin")),
                "",
                Stream.concat(
                        Stream.of(Pooler.LAUNCHER, "switchover", "--to", url, "--"),
                        command.stream())
                    .toArray())
            .ok();
    System.out.println(
        "NOTE: "
            + command.get(3)
            + ": "
            + said.lines().filter(line -> line.contains("held clients")).findAny().orElseThrow());
  }

  /** Returns the log's lines about clients that a node has closed. */
  private static List<String> closedClients() {
    return fleet.all().stream()
        .flatMap(node -> node.log().lines())
        .filter(line -> line.matches(".* C-.* app/alice@.* closing because: .*"))
        .filter(
            line ->
                !line.contains("client close request") && !line.contains("client unexpected eof"))
        .toList();
  }

  /** Checks what each writer was told against what is stored, and returns the errors. */
  private static List<String> audit(List<String> outcomes) {
    List<String> stored =
        List.of(
            patroni
                .sql(patroni.awaitHealthy(), "select string_agg(id, ' ') from writes")
                .split(" "));
    Set<String> ids = new HashSet<>(stored);
    assertThat(ids.size()).as("each write is applied once").isEqualTo(stored.size());
    List<String> errors = outcomes.stream().filter(line -> !line.startsWith("ok ")).toList();
    System.out.printf(
        "NOTE: %d writes, with these errors: %s%n",
        outcomes.size(),
        errors.stream()
            .collect(
                Collectors.groupingBy(
                    line -> line.split("[ -]")[1] + " " + line.split(" ")[2],
                    TreeMap::new,
                    Collectors.counting())));
    assertThat(
            outcomes.stream()
                .filter(line -> line.startsWith("ok ") && !ids.contains(line.substring(3))))
        .as("acknowledged and lost")
        .isEmpty();
    assertThat(
            errors.stream()
                .filter(
                    line ->
                        ids.contains(line.split(" ")[1]) && !line.split(" ")[2].equals("08007")))
        .as("reported as failed, and committed")
        .isEmpty();
    return errors;
  }

  @Test
  void switchoversAndRestartsOfPostgresGiveNoErrorAndCloseNoClient() {
    List<String> closedBefore = closedClients();
    try (PooledWriters writers = new PooledWriters(balancer, 0)) {
      writers.awaitProgress();
      for (int i = 0; i < TIMES; i++) {
        String leader = patroni.awaitHealthy();
        through(patroni.control("switchover", "--force"));
        writers.awaitProgress();
        String next = patroni.awaitHealthy();
        assertThat(next).isNotEqualTo(leader);
        through(patroni.control("restart", "test", next, "--force"));
        writers.awaitProgress();
      }
      assertThat(audit(writers.finish())).isEmpty();
    }
    assertThat(closedClients()).isEqualTo(closedBefore);
  }

  /** Each drain lasts as long as the pools' lifetime, so only the long run restarts every node. */
  @Test
  void aRestartOfThePatientNodesGivesNoError() {
    try (PooledWriters writers = new PooledWriters(balancer, LIFETIME_SECONDS)) {
      for (Pooler node : fleet.all().subList(0, TIMES > 1 ? 3 : 1)) {
        writers.awaitProgress();
        node.console("DRAIN");
        await()
            .atMost(Duration.ofSeconds(3 * LIFETIME_SECONDS))
            .until(() -> !node.process().isAlive());
        node.start();
        fleet.awaitWhole();
      }
      writers.awaitProgress();
      assertThat(audit(writers.finish())).isEmpty();
    }
  }

  @Test
  void aKilledPrimaryCostsNoWriteAndOnlyTheWorkThatWasUnderWay() throws InterruptedException {
    Random random = new Random(Long.getLong("seed", 1));
    try (PooledWriters writers = new PooledWriters(balancer, 0)) {
      for (int i = 0; i < KILLS; i++) {
        String leader = patroni.awaitHealthy();
        writers.awaitProgress();
        Thread.sleep(random.nextInt(200));
        patroni.kill(leader);
      }
      patroni.awaitHealthy();
      writers.awaitProgress();
      assertThat(audit(writers.finish()))
          .allMatch(line -> line.matches("(?s)error \\S+ (40001|08007) .*"));
    }
  }
}
