package io.pgfleet.fleet;

import static io.pgfleet.node.OneLoop.on;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import com.hazelcast.core.Hazelcast;
import io.pgfleet.budget.FenceLiveness;
import io.pgfleet.common.ControlLoop;
import io.pgfleet.config.Config;
import io.pgfleet.endpoint.Resolver;
import io.pgfleet.fixture.Nodes;
import io.pgfleet.fixture.Pooler;
import io.pgfleet.fixture.Scratch;
import io.pgfleet.node.OneLoop;
import io.vertx.core.Future;
import io.vertx.core.Vertx;
import io.vertx.core.json.JsonObject;
import io.vertx.junit5.ProvidedBy;
import io.vertx.junit5.VertxExtension;
import java.time.Duration;
import java.util.List;
import java.util.Objects;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;

/** One of the two members runs in this JVM, so that the test can end it. */
@ExtendWith(VertxExtension.class)
class RejoiningIT {
  private record Between(List<String> up, Future<JsonObject> answer) {}

  @Test
  void aNodeBetweenTwoMembersShowsNoOtherAsUpAndStillReachesIt(
      @ProvidedBy(OneLoop.Provider.class) Vertx vertx) {
    Fleet fleet = new Fleet(new ControlLoop(vertx.getOrCreateContext()), 7, "own");
    String theirs = "127.0.0.1:" + Scratch.port();
    Config config =
        OneLoop.config(
            "host=127.0.0.1",
            "auth_type=any",
            "cluster_listen=127.0.0.1:" + Scratch.port(),
            "cluster_members=" + theirs,
            "cluster_secret=" + Nodes.SECRET);
    try (Pooler other =
        Pooler.start(
            Pooler.app("postgres")
                + "[pgfleet]\nnode_name = other\ncluster_listen = "
                + theirs
                + "\ncluster_secret = "
                + Nodes.SECRET)) {

      ClusterSettings joining =
          ClusterSettings.prepare(config, new Resolver(config), StateDir.at(Scratch.folder()), 0);
      on(vertx, () -> fleet.join(joining, FenceLiveness.NONE)).await();
      other.awaitLog("node own is in the fleet");
      await().until(() -> on(vertx, () -> up(fleet)).size() == 2);

      Hazelcast.getAllHazelcastInstances()
          .forEach(member -> member.getLifecycleService().terminate());

      Between between =
          await()
              .pollInterval(Duration.ofMillis(2))
              .until(
                  () ->
                      on(
                          vertx,
                          () ->
                              fleet.isRejoining()
                                  ? new Between(up(fleet), ping(fleet, "other"))
                                  : null),
                  Objects::nonNull);
      assertThat(between.up()).containsExactly("own");
      assertThat(between.answer().await()).isEqualTo(JsonObject.of("to", "other"));
      await().until(() -> on(vertx, () -> up(fleet)).size() == 2);
    } finally {
      on(vertx, fleet::leave).await();
    }
  }

  private static Future<JsonObject> ping(Fleet fleet, String name) {
    Member member =
        fleet.members().stream().filter(each -> each.name().equals(name)).findAny().orElseThrow();
    return fleet.ask(member.tag(), Topic.PING, JsonObject.of("to", name), Duration.ofMinutes(1));
  }

  private static List<String> up(Fleet fleet) {
    return fleet.members().stream().filter(Member::isHeard).map(Member::name).toList();
  }
}
