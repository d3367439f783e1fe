package io.pgfleet.fleet;

import static org.assertj.core.api.Assertions.assertThat;

import io.pgfleet.fixture.Network;
import io.pgfleet.fixture.Nodes;
import io.pgfleet.fixture.Pooler;
import io.pgfleet.fixture.Slow;
import io.pgfleet.fixture.Sql;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class GoodbyeIT {
  /**
   * A member that is frozen or half joined can hold the map up for longer than an exit waits. If
   * that lasts, the node that leaves no longer hears the other, and replaces its member.
   */
  @Slow
  @ParameterizedTest
  @ValueSource(strings = {"process up", "node n0 is unreachable", "joining the cluster anew"})
  void aCleanExitIsHeardAlsoWhenTheMapCarriesNothing(String loggedBeforeTheExit) {
    try (Network network = new Network(2);
        Nodes nodes = new Nodes(2, "").on(network)) {
      Pooler stays = nodes.start().get(0);
      network.dropPort(0, 5701);
      nodes.get(1).awaitLog(loggedBeforeTheExit);
      nodes.get(1).console("DRAIN");
      nodes.get(1).exitStatus();

      assertThat(Sql.column(stays.console("SHOW FLEET NODES"), "node")).containsExactly("n0");
      assertThat(Sql.column(stays.console("SHOW EVENTS"), "detail"))
          .containsOnlyOnce("node n1 is draining");
      assertThat(Sql.column(stays.console("FLEET SET query_wait_timeout = 99"), "result"))
          .containsExactly("applied");
    }
  }
}
