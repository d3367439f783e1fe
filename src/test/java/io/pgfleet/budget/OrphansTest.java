package io.pgfleet.budget;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.Map;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

/** Sessions 1 and 2 hold tickets, 10 is a known backend, and 50 an old direct session. */
class OrphansTest {
  private static final Set<Ticket> QUIET = Set.of(new Ticket(Ticket.PRESENT, 7));
  private static final Set<Ticket> OPENING = Set.of(new Ticket(Ticket.OPENING, 1));
  private static final Map<Integer, Set<Ticket>> BOTH = Map.of(1, QUIET, 2, QUIET);
  private static final Map<Integer, Set<Ticket>> ALONE = Map.of(1, QUIET);

  private final Orphans orphans = new Orphans();

  private int read(int second, Map<Integer, Set<Ticket>> tickets, Integer... alive) {
    return orphans.count(
        new Fence.Reading(1, tickets, Set.of(alive), "", 100, 100),
        pid -> pid == 10,
        TimeUnit.SECONDS.toNanos(second));
  }

  @Test
  void aBackendThatBeganJustBeforeAKillCountsUntilItEnds() {
    read(0, BOTH, 1, 2, 10, 50);
    assertThat(read(1, ALONE, 1, 10, 50, 60)).isEqualTo(1);
    assertThat(read(2, ALONE, 1, 10, 50)).isZero();
  }

  @Test
  void soDoesOneWhoseLoginTookSeveralReadings() {
    read(0, BOTH, 1, 2, 50);
    IntStream.range(1, 4)
        .forEach(second -> read(second, Map.of(1, QUIET, 2, OPENING), 1, 2, 50, 60));
    assertThat(read(4, ALONE, 1, 50, 60)).isEqualTo(1);
  }

  @Test
  void aDirectSessionCountsOnlyAfterALossAndNotForLong() {
    read(0, BOTH, 1, 2, 50);
    assertThat(read(1, BOTH, 1, 2, 50, 60)).isZero();
    assertThat(read(2, ALONE, 1, 50, 60)).isEqualTo(1);
    assertThat(read(8, ALONE, 1, 50, 60)).isZero();
  }

  @Test
  void aServerThatWasStartedAgainHasNone() {
    read(0, BOTH, 1, 2, 50);
    assertThat(read(1, Map.of(3, QUIET), 3, 70, 71)).isZero();
  }
}
