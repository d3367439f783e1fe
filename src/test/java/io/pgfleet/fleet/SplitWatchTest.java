package io.pgfleet.fleet;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.Test;

/** Of two sides that answer each other and stay apart, exactly one gives way. */
class SplitWatchTest {
  private static final long SECOND = TimeUnit.SECONDS.toNanos(1);

  /** Gives the nodes that must join anew, when all ask all each second for some time. */
  private static Set<String> losers(Map<String, Set<String>> heard, int seconds) {
    Map<String, SplitWatch> watches = new TreeMap<>();
    heard.keySet().forEach(node -> watches.put(node, new SplitWatch(node)));
    Set<String> losers = new TreeSet<>();
    for (long now = 0; now <= seconds * SECOND; now += SECOND) {
      for (String asking : watches.keySet()) {
        for (String asked : watches.keySet()) {
          if (!asking.equals(asked)
              && watches
                  .get(asking)
                  .mustJoin(
                      asked,
                      watches.get(asked).viewFor(asking, heard.get(asked), now),
                      heard.get(asking),
                      now)) {
            losers.add(asking);
          }
        }
      }
    }
    return losers;
  }

  @Test
  void aWholeFleetIsLeftAlone() {
    assertThat(losers(Map.of("a", Set.of("b"), "b", Set.of("a")), 60)).isEmpty();
  }

  @Test
  void theSmallerSideGivesWayOnceHazelcastHasHadItsTime() {
    Map<String, Set<String>> heard = Map.of("a", Set.of(), "b", Set.of("c"), "c", Set.of("b"));
    assertThat(losers(heard, 2)).isEmpty();
    assertThat(losers(heard, 60)).containsExactly("a");
  }

  @Test
  void ofEqualSidesTheOneWithTheLowestAddressStays() {
    assertThat(
            losers(
                Map.of("a", Set.of("d"), "b", Set.of("c"), "c", Set.of("b"), "d", Set.of("a")), 60))
        .containsExactly("b", "c");
  }

  @Test
  void aNodeThatHearsAllAndIsHeardByNoneIsAlone() {
    assertThat(losers(Map.of("a", Set.of("b", "c"), "b", Set.of("c"), "c", Set.of("b")), 60))
        .containsExactly("a");
  }

  @Test
  void twoThatOnlyAThirdConnectsDoNotBothGiveWay() {
    assertThat(losers(Map.of("a", Set.of("b", "c"), "b", Set.of("a"), "c", Set.of("a")), 60))
        .containsExactly("c");
  }

  /** The other side's answer was made before the merge, so it does not hear this node yet. */
  @Test
  void aNodeThatHasJustBegunToHearAnotherWaitsForTheNextAnswer() {
    SplitWatch watch = new SplitWatch("a");
    SplitWatch.View apart = new SplitWatch.View(false, 3, "b");
    for (long now = 0; now < SplitWatch.GRACE_NANOS; now += SECOND) {
      assertThat(watch.mustJoin("b", apart, Set.of(), now)).isFalse();
    }
    assertThat(watch.mustJoin("b", apart, Set.of("c"), SplitWatch.GRACE_NANOS)).isFalse();
    assertThat(watch.mustJoin("b", apart, Set.of("c"), SplitWatch.GRACE_NANOS + SECOND)).isTrue();
  }
}
