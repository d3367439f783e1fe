package io.pgfleet.pool;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import org.junit.jupiter.api.Test;

/** Orders of events that threads seldom produce. No tick comes to the rescue here. */
class LaneRacesTest {
  @Test
  void theFirstClientOfAPoolIsServedThoughTheSchedulerRanBeforeThePoolWasPublished() {
    SimulatedPools node = new SimulatedPools(1, "");
    node.eagerControl = true;
    SimulatedPools.Client first = node.client("alice", 0);
    node.eagerControl = false;

    first.acquire();
    node.settle();

    assertThat(first.connection).isNotNull();
  }

  @Test
  void aWaiterWhoseConnectionDiesOnItsWayGetsAnotherIdleOne() {
    SimulatedPools node = new SimulatedPools(2, "pool_size=2");
    List<SimulatedPools.Client> clients =
        List.of(node.client("alice", 0).acquire(), node.client("alice", 0).acquire());
    node.settle();
    SimulatedPools.Client waiter = node.client("alice", 1).acquire();
    node.settle();
    SimulatedPools.Connection spare = clients.get(1).connection;
    clients.get(0).connection.diesInTransit = true;
    node.serverDown = true;

    clients.forEach(SimulatedPools.Client::release);
    node.settle();

    assertThat(waiter.connection).isSameAs(spare);
  }
}
