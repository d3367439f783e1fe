package io.pgfleet.fleet;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import io.pgfleet.fixture.AlertRules;
import io.pgfleet.fixture.Endpoint;
import io.pgfleet.fixture.Pooler;
import io.pgfleet.fixture.SharedFixture;
import io.pgfleet.fixture.Shell;
import io.pgfleet.fixture.Slow;
import io.pgfleet.fixture.Sql;
import io.pgfleet.fixture.Unchecked;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.nio.file.Files;
import java.util.Base64;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestInstance;
import org.junit.jupiter.api.extension.RegisterExtension;

/** Who a fleet of real processes says is in it, through faults of the network and of its nodes. */
@TestInstance(TestInstance.Lifecycle.PER_CLASS)
class MembershipIT {
  private HostedFleet fleet;

  @RegisterExtension final SharedFixture fixture = new SharedFixture(this::start);

  /** Two nodes find each other although every packet to the third is lost from the start. */
  private void start(SharedFixture shared) {
    fleet = new HostedFleet(shared);
    fleet.network.cut(0, 2).cut(1, 2);
    fleet.nodes.all().forEach(Pooler::launch);
    fleet.nodes.all().subList(0, 2).forEach(Pooler::ready);
    fleet.nodes.awaitUp(0, 2);
    fleet.network.heal();
    fleet.nodes.get(2).ready();
    fleet.nodes.awaitWhole();
  }

  private String metrics(int node) {
    URI uri =
        URI.create(
            "http://" + fleet.network.address(node) + ":" + HostedFleet.HTTP_PORT + "/metrics");
    String login =
        Base64.getEncoder()
            .encodeToString(("watcher:" + Endpoint.password("watcher")).getBytes(UTF_8));
    return Unchecked.get(
            () ->
                HttpClient.newHttpClient()
                    .send(
                        HttpRequest.newBuilder(uri)
                            .header("Authorization", "Basic " + login)
                            .build(),
                        HttpResponse.BodyHandlers.ofString()))
        .body();
  }

  private void awaitFenced() {
    await()
        .until(
            () ->
                Sql.column(fleet.nodes.get(0).console("SHOW FLEET BUDGET"), "fenced")
                    .equals(List.of("1", "1", "1")));
  }

  @Test
  void aKilledNodeIsDownUntilItIsEvictedEvenForANodeThatStartsLater() {
    awaitFenced();
    assertThat(AlertRules.firing(metrics(0))).isEmpty();
    fleet.nodes.get(2).kill();

    assertThat(fleet.push(0))
        .containsExactly("applied", "applied", "skipped: it is down; start it, or FLEET EVICT it");
    assertThat(AlertRules.firing(metrics(0))).containsExactly("PgfleetNodeDown");
    Shell.Result gate = fleet.nodes.get(0).tool("gate", "--for", "1s");
    assertThat(gate.status()).isOne();
    assertThat(gate.output()).contains("node n2: it is down");

    Pooler second = fleet.nodes.get(1);
    second.console("SHUTDOWN");
    second.exitStatus();
    fleet.awaitStates(0, "n0 up", "n2 down");
    Unchecked.run(() -> Files.delete(second.folder().resolve("state/members.json")));
    second.start();
    fleet.awaitStates(1, "n0 up", "n1 up", "n2 down");

    second.console("FLEET EVICT n2");
    assertThat(List.of(0, 1))
        .allMatch(node -> fleet.states(node).equals(List.of("n0 up", "n1 up")));
    fleet.nodes.get(2).start();
    fleet.nodes.awaitWhole();
  }

  @Slow
  @Test
  void aLiveNodeBehindAFirewallThatRejectsIsNeverSkipped() {
    awaitFenced();
    fleet.network.reject(0, 2).reject(1, 2).reject(2, 0).reject(2, 1);
    try {
      fleet.awaitStates(0, "n0 up", "n1 up", "n2 unreachable");
      assertThatThrownBy(() -> fleet.push(0)).hasMessageContaining("node n2: it cannot vote");

      // Its next process is heard by nobody, and is still the same one node.
      fleet.nodes.get(2).kill();
      fleet.nodes.get(2).start();
      fleet.awaitStates(2, "n0 unreachable", "n1 unreachable", "n2 up");
      fleet.awaitStates(0, "n0 up", "n1 up", "n2 unreachable");
      assertThatThrownBy(() -> fleet.push(0)).hasMessageContaining("node n2: it cannot vote");
      assertThatThrownBy(() -> fleet.push(2)).hasMessageContaining("node n0, n1: it cannot vote");
    } finally {
      fleet.network.heal();
    }
    fleet.nodes.awaitWhole();
    assertThat(fleet.push(2)).containsOnly("applied");
    fleet.cancel(0, 2);
  }

  /**
   * Only Hazelcast's port is blocked, so the node keeps replacing its member while its bus answers.
   */
  @Slow
  @Test
  void aNodeThatIsRejoiningGetsItsCancelsAndIsWaitedForByAPush() {
    Pooler coordinator = fleet.nodes.get(0);
    fleet.network.dropPort(2, 5701);
    CompletableFuture<List<String>> pushed;
    try {
      fleet.awaitStates(0, "n0 up", "n1 up", "n2 unreachable");
      fleet.cancel(2, 0);
      int seen = coordinator.log().length();
      pushed = CompletableFuture.supplyAsync(() -> fleet.push(0));
      await().until(() -> coordinator.log().substring(seen).contains("FLEET SET command issued"));
    } finally {
      fleet.network.heal();
    }
    assertThat(pushed.join()).containsExactly("applied", "applied", "applied");
    fleet.nodes.awaitWhole();
  }

  @Slow
  @Test
  void aNodeThatReturnsAtAnotherAddressIsListedOnce() {
    Pooler node = fleet.nodes.get(2);
    for (int port : List.of(5801, 5701)) {
      node.kill();
      node.environment("PGFLEET_CLUSTER_LISTEN", fleet.network.address(2) + ":" + port).start();
      IntStream.range(0, 3).forEach(each -> fleet.awaitStates(each, "n0 up", "n1 up", "n2 up"));
      assertThat(fleet.push(2)).containsOnly("applied");
    }
  }

  @Slow
  @Test
  void twoNodesFindEachOtherPastOneThatAcceptsAndSaysNothing() {
    List<Pooler> others = fleet.nodes.all().subList(0, 2);
    fleet.nodes.get(2).signal("STOP");
    try {
      others.forEach(Pooler::kill);
      others.forEach(Pooler::launch);
      others.forEach(Pooler::ready);
      fleet.awaitStates(0, "n0 up", "n1 up", "n2 unreachable");
    } finally {
      fleet.nodes.get(2).signal("CONT");
    }
    fleet.nodes.awaitWhole();
  }
}
