package io.pgfleet.pool;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatCode;

import io.pgfleet.pool.SimulatedPools.Client;
import io.pgfleet.pool.SimulatedPools.Connection;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.function.Consumer;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/**
 * Clients, pauses and faults in a random order, with the loops' tasks interleaved at random. {@code
 * -Dpool.seeds=N} runs more seeds.
 */
class PoolSimulationTest {
  private static final int SEEDS = Integer.getInteger("pool.seeds", 30);
  private static final int STEPS = 1500;
  private static final String CAPPED = "reports";

  @Test
  void noWaiterIsLostAndNoCountDrifts() {
    for (int seed = 0; seed < SEEDS; seed++) {
      assertThatCode(new Run(seed)::play).as("seed %d", seed).doesNotThrowAnyException();
    }
  }

  @Test
  void aPoolAtRestHasNoTimerAndStillClosesItsIdleConnection() {
    SimulatedPools node = new SimulatedPools(1, "").withTimers();
    Client client = node.client("alice", 0).acquire();
    pass(node, 1, 100);
    client.release();
    pass(node, 10, 100);
    assertThat(node.timed).isEmpty();
    assertThat(node.connections).hasSize(1);

    pass(node, 1, 600_000);
    pass(node, 10, 100);
    assertThat(node.connections).isEmpty();
    assertThat(node.timed).isEmpty();
  }

  @Test
  void aPoolThatRestedStillOpensItsReserveForALongWaiter() {
    SimulatedPools node = new SimulatedPools(1, "pool_size=1 reserve_pool_size=1").withTimers();
    Client first = node.client("alice", 0).acquire();
    Client second = node.client("alice", 0);
    pass(node, 1, 100);
    first.release();
    pass(node, 10, 100);

    first.acquire();
    second.acquire();
    pass(node, 60, 100);
    assertThat(second.connection).isNotNull();
  }

  @ParameterizedTest
  @CsvSource({"1, true", "300, false"})
  void aNewConnectionServesItsQueueBeforeTheBudgetTakesItUnlessThatIsSlow(
      long queryMillis, boolean served) {
    SimulatedPools node = new SimulatedPools(1, "pool_size=1");
    Client first = node.client("alice", 0).acquire();
    Client second = node.client("alice", 0).acquire();
    node.settle();
    Connection connection = first.connection;
    connection.endpoint.keep(0);
    node.advance(queryMillis);
    first.release();
    assertThat(second.connection != null).isEqualTo(served);
    if (served) {
      second.release();
    }
    assertThat(connection.open).isFalse();
  }

  private static void pass(SimulatedPools node, int times, long millis) {
    for (int i = 0; i < times; i++) {
      node.settle();
      node.advance(millis);
      node.pools.sweepIfRested();
      node.settle();
    }
  }

  private static final class Run {
    private final Random random;
    private final int mostPerPool;
    private final int mostInAll;
    private final int cap;
    private final SimulatedPools node;
    private final List<Client> clients = new ArrayList<>();

    Run(int seed) {
      random = new Random(seed * 0x9E3779B97F4A7C15L);
      int loops = 1 + random.nextInt(4);
      int size = 1 + random.nextInt(4);
      int reserve = random.nextInt(2);
      mostPerPool = size + reserve;
      mostInAll = 1 + random.nextInt(8);
      cap = 1 + random.nextInt(2);
      node =
          new SimulatedPools(
                  loops,
                  "pool_size=%d reserve_pool_size=%d max_db_connections=%d server_lifetime=%d pool_queue=%s"
                      .formatted(
                          size,
                          reserve,
                          mostInAll,
                          random.nextBoolean() ? 2 : 3600,
                          random.nextInt(4) == 0 ? "fifo" : "fair"),
                  Map.of(CAPPED, "pool_size=" + cap))
              .withTimers();
      for (int left = 2 + random.nextInt(14); left > 0; left--) {
        Client client = node.client("user" + random.nextInt(3), random.nextInt(loops));
        clients.add(client.of(List.of(CAPPED, "web", "mail").get(random.nextInt(3))));
      }
    }

    void play() {
      for (int step = 0; step < STEPS; step++) {
        act();
        checkLimits();
        if (step % 100 == 0) {
          node.settle();
          checkCounts();
        }
      }
      node.serverDown = false;
      if (node.pools.flags().isPaused("app")) {
        pause(false);
      }
      serveEveryone();
      pass(node, 10, 100);
      checkCounts();
      pass(node, 1, 600_000);
      pass(node, 10, 100);
      assertThat(node.connections).as("connections past server_idle_timeout").isEmpty();
      assertThat(node.timed).as("timers of idle pools").isEmpty();
    }

    private void act() {
      int dice = random.nextInt(1000);
      if (dice < 500) {
        any(node.busyLoops(), loop -> true, loop -> loop.tasks.remove().run());
      } else if (dice < 680) {
        any(clients, client -> !client.waiting && client.connection == null, Client::acquire);
      } else if (dice < 860) {
        any(clients, client -> client.connection != null, Client::release);
      } else if (dice < 950) {
        node.advance(random.nextInt(20) == 0 ? 3000 : random.nextInt(40));
        node.pools.sweepIfRested();
      } else if (dice < 960) {
        any(clients, client -> client.waiting, Client::giveUp);
      } else if (dice < 970) {
        any(
            node.connections,
            each -> each.open && each.status() != Slot.Status.MOVING,
            each -> each.close(CloseReason.SERVER_CRASHED.closeCause()));
      } else if (dice < 980) {
        any(node.connections, each -> true, each -> each.diesInTransit = true);
      } else if (dice < 990) {
        pause(random.nextInt(4) == 0);
      } else if (dice < 994) {
        node.serverDown = random.nextInt(4) == 0;
      } else if (dice < 996) {
        node.pools.reconnect("app");
      } else {
        serveEveryoneIfPossible();
      }
    }

    private <T> void any(List<T> all, Predicate<T> fits, Consumer<T> action) {
      List<T> fitting = all.stream().filter(fits).toList();
      if (!fitting.isEmpty()) {
        action.accept(fitting.get(random.nextInt(fitting.size())));
      }
    }

    private void pause(boolean on) {
      node.pools.flags().pause("app", on);
      node.pools.planAll();
    }

    private void serveEveryoneIfPossible() {
      if (!node.serverDown && !node.pools.flags().isPaused("app")) {
        serveEveryone();
        pass(node, 6, 100);
      }
    }

    /** With no tick to come to the rescue, and for longer than {@code server_login_retry}. */
    private void serveEveryone() {
      for (int round = 0; round < 300 && clients.stream().anyMatch(Run::isActive); round++) {
        clients.stream().filter(client -> client.connection != null).forEach(Client::release);
        pass(node, 1, 100);
      }
      assertThat(clients).as("clients that were never served").noneMatch(Run::isActive);
    }

    private static boolean isActive(Client client) {
      return client.waiting || client.connection != null;
    }

    private void checkLimits() {
      assertThat(node.connections.size()).isLessThanOrEqualTo(mostInAll);
      for (Pool pool : node.pools.unordered()) {
        assertThat(pool.slots().size()).isLessThanOrEqualTo(mostPerPool);
        assertThat(clients)
            .filteredOn(
                each ->
                    each.lane.pool() == pool
                        && each.connection != null
                        && each.application().name.equals(CAPPED))
            .hasSizeLessThanOrEqualTo(cap);
      }
    }

    private void checkCounts() {
      for (Pool pool : node.pools.all()) {
        List<Connection> own =
            node.connections.stream().filter(each -> each.lane().pool() == pool).toList();
        assertThat(List.<Slot>copyOf(own)).containsExactlyInAnyOrderElementsOf(pool.slots());
        assertThat(pool.quota.live()).as("live").isEqualTo(own.size());
        assertThat(node.pools.limits.room(pool))
            .as("room")
            .isEqualTo(mostInAll - node.connections.size());
        own.forEach(each -> assertThat(each.endpoint.held).as("held").isEqualTo(own.size()));
        Stream.of(pool.lanes).forEach(lane -> checkCounts(lane, own));
        List<Client> members = clients.stream().filter(each -> each.lane.pool() == pool).toList();
        assertThat(members).filteredOn(each -> each.waiting).hasSize(pool.waiting());
        for (Client client : members) {
          assertThat(members)
              .filteredOn(
                  each -> each.application() == client.application() && each.connection != null)
              .hasSize(client.application().held());
        }
      }
    }

    private void checkCounts(Lane lane, List<Connection> ofPool) {
      List<Connection> own = ofPool.stream().filter(each -> each.lane() == lane).toList();
      long linked = own.stream().filter(each -> each.client != null).count();
      long waiting =
          clients.stream()
              .filter(each -> each.lane == lane && each.waiting && !each.isCapped())
              .count();
      assertThat(lane.owned).as("owned").isEqualTo(own.size());
      assertThat(lane.busy).as("busy").isEqualTo(linked);
      assertThat(lane.idle.count()).as("idle").isEqualTo(own.size() - linked);
      assertThat(lane.incoming).as("incoming").hasValue(0);
      assertThat(lane.waiters.size()).as("waiting").isEqualTo(waiting);
    }
  }
}
