package io.pgfleet.endpoint;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.pgfleet.fixture.Nodes;
import io.pgfleet.fixture.Pooler;
import io.pgfleet.fixture.Postgres;
import io.pgfleet.fixture.Relay;
import io.pgfleet.fixture.Replicas;
import io.pgfleet.fixture.Scratch;
import io.pgfleet.fixture.Slow;
import io.pgfleet.fixture.Wire;
import java.util.List;
import org.junit.jupiter.api.Test;

/** Writes stay with the server that was promoted, where timelines cannot say which that is. */
@Slow
class WithheldTimelineIT {
  private static final String TABLE = "create table writes (n int); grant all on writes to public";
  private static final String WITHHELD =
      TABLE + "; revoke execute on function pg_walfile_name from public";

  private static String ini(String entry) {
    return """
        [databases]
        app = %s target_session_attrs=read-write
        [pgfleet]
        health_check_user = health
        health_check_interval = 0.1
        """
        .formatted(entry);
  }

  private static Pooler alone(Replicas servers) {
    return Pooler.start(ini(servers.entry()) + "state_dir = " + Scratch.folder());
  }

  /** Waits until the node has seen a server in a role, and says whether it uses that server. */
  private static boolean usesOnceSeen(Pooler node, Postgres server, String role) {
    return await()
        .until(
            () ->
                node.console("SHOW FLEET ENDPOINTS").stream()
                    .filter(row -> row.get("addr").endsWith(":" + server.port()))
                    .map(
                        row ->
                            row.get("healthy").equals("1")
                                ? row.get("role") + row.get("in_use")
                                : "down")
                    .toList(),
            rows -> !rows.isEmpty() && rows.stream().allMatch(row -> row.startsWith(role)))
        .contains(role + "1");
  }

  private static void assertWritesTo(Postgres server, Pooler node) {
    try (Wire client = Wire.open(node, "app")) {
      assertThat(client.value("insert into writes values (1) returning inet_server_port()"))
          .isEqualTo(String.valueOf(server.port()));
    }
  }

  private static void shutDown(Pooler node) {
    node.console("SHUTDOWN");
    node.exitStatus();
  }

  @Test
  void anOldPrimaryGetsNoWritesFromANodeThatJoinsOrRestarts() {
    try (Replicas servers = new Replicas(1, WITHHELD);
        Nodes fleet = new Nodes(2, ini(servers.entry()))) {
      Postgres promoted = servers.standbys.get(0);
      Pooler first = fleet.get(0).start();
      assertWritesTo(servers.primary, first);
      servers.primary.control("crash");
      assertWritesTo(promoted.control("promote"), first);
      assertThat(usesOnceSeen(first, servers.primary.start(), "primary")).isFalse();
      assertWritesTo(promoted, first);

      Pooler late = fleet.get(1).start();
      assertWritesTo(promoted, late);

      List.of(first, late).forEach(WithheldTimelineIT::shutDown);
      promoted.stop();
      late.start();
      usesOnceSeen(late, promoted, "down");
      assertThat(usesOnceSeen(late, servers.primary, "primary")).isFalse();
      assertWritesTo(promoted.start(), late);
    }
  }

  @Test
  void aPromotionWhileTheNodeWasDownCountsAndSoDoesTheWayBack() {
    try (Replicas servers = new Replicas(1, WITHHELD);
        Pooler node = alone(servers)) {
      Postgres first = servers.primary;
      Postgres second = servers.standbys.get(0);
      assertWritesTo(first, node);
      shutDown(node);
      second.control("promote");
      assertWritesTo(second, node.start());

      first.stop().rebuildFrom(second.stop());
      second.start();
      usesOnceSeen(node, first.start(), "standby");
      second.stop();
      assertWritesTo(first.control("promote"), node);
      assertThat(usesOnceSeen(node, second.start(), "primary")).isFalse();
    }
  }

  @Test
  void anOldPrimaryThatWasNeverSeenGetsNoWrites() {
    try (Replicas servers = new Replicas(1, WITHHELD)) {
      servers.primary.control("crash");
      Postgres promoted = servers.standbys.get(0).control("promote");
      try (Pooler node = alone(servers)) {
        assertWritesTo(promoted, node);
        assertThat(usesOnceSeen(node, servers.primary.start(), "primary")).isFalse();
        assertWritesTo(promoted, node);
      }
    }
  }

  @Test
  void aStandbyThatWasNeverSeenCanTakeOver() {
    try (Replicas servers = new Replicas(1, WITHHELD)) {
      Postgres promoted = servers.standbys.get(0).stop();
      try (Pooler node = alone(servers)) {
        assertWritesTo(servers.primary, node);
        shutDown(node);
        servers.primary.control("crash");
        assertWritesTo(promoted.start().control("promote"), node.start());
        assertThat(usesOnceSeen(node, servers.primary.start(), "primary")).isFalse();
      }
    }
  }

  @Test
  void anAddressThatLeadsEachNodeToAnotherServerIsNoPromotion() {
    try (Replicas servers = new Replicas(1, WITHHELD);
        Relay balancer = new Relay(servers.standbys.get(0));
        Nodes fleet = new Nodes(2, ini(Replicas.entry(servers.primary, balancer)))) {
      assertWritesTo(servers.primary, fleet.get(0).start());
      balancer.leadTo(servers.primary);
      assertWritesTo(servers.primary, fleet.get(1).start());
      fleet.awaitWhole().all().forEach(node -> assertWritesTo(servers.primary, node));
      fleet.all().forEach(node -> assertThat(node.log()).doesNotContain("has replaced it"));
    }
  }

  @Test
  void ofTwoPromotionsToOneTimelineTheLaterWins() {
    try (Replicas servers = new Replicas(2, TABLE);
        Pooler node = alone(servers)) {
      Postgres earlier = servers.standbys.get(0);
      Postgres later = servers.standbys.get(1);
      assertWritesTo(servers.primary, node);
      servers.primary.control("crash");
      assertWritesTo(earlier.control("promote"), node);
      earlier.control("crash");
      assertWritesTo(later.control("promote"), node);
      assertThat(usesOnceSeen(node, earlier.start(), "primary")).isFalse();
      assertWritesTo(later, node);
    }
  }
}
