package io.pgfleet.budget;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class SharesTest {
  private static Claim claim(int tag, PoolDemand... wants) {
    return new Claim(tag, "db:5432", "", 0, true, 0, List.of(), List.of(wants), 0);
  }

  private static PoolDemand want(String pool, int demand) {
    return new PoolDemand(pool, demand, 0, 0, 0, PoolDemand.NOT_STARVED);
  }

  private static List<Map<String, Integer>> divide(int slots, Claim... claims) {
    return Stream.of(claims).map(own -> Shares.of(own, List.of(claims), slots, true)).toList();
  }

  @Test
  void oneBusyNodeGetsAllButOneSlotForEachOther() {
    assertThat(divide(30, claim(1, want("a", 20), want("b", 20)), claim(2), claim(3)).get(0))
        .isEqualTo(Map.of("a", 14, "b", 14));
  }

  @Test
  void poolsAreEqualBeforeNodesAre() {
    assertThat(divide(20, claim(1, want("a", 20), want("b", 20)), claim(2, want("a", 20))))
        .containsExactly(Map.of("a", 5, "b", 10), Map.of("a", 5));
  }

  @Test
  void whatASmallPoolLeavesGoesToTheOthers() {
    assertThat(divide(10, claim(1, want("a", 2), want("b", 20))))
        .containsExactly(Map.of("a", 2, "b", 8));
  }

  @Test
  void withMorePoolsThanSlotsTheOldestWaiterIsServed() {
    assertThat(
            divide(
                1,
                claim(
                    1,
                    new PoolDemand("a", 1, 1, 0, 0, PoolDemand.NOT_STARVED),
                    new PoolDemand("b", 1, 0, 0, 0, 200),
                    new PoolDemand("c", 1, 0, 0, 0, 100))))
        .containsExactly(Map.of("a", 0, "b", 0, "c", 1));
  }

  @Test
  void randomClaimsNeverGetMoreThanTheSlotsInAnyOrder() {
    Random random = new Random(1);
    for (int round = 0; round < 2000; round++) {
      int slots = 1 + random.nextInt(40);
      List<Claim> claims =
          new ArrayList<>(
              IntStream.rangeClosed(1, 1 + random.nextInt(6))
                  .mapToObj(
                      tag ->
                          claim(
                              tag,
                              IntStream.range(0, random.nextInt(5))
                                  .mapToObj(
                                      pool ->
                                          new PoolDemand(
                                              "p" + pool,
                                              random.nextInt(12),
                                              random.nextInt(6),
                                              random.nextInt(3),
                                              pool == 0 ? 4 : 0,
                                              PoolDemand.NOT_STARVED))
                                  .toArray(PoolDemand[]::new)))
                  .toList());
      List<Map<String, Integer>> shares = new ArrayList<>();
      for (Claim own : List.copyOf(claims)) {
        Collections.shuffle(claims, random);
        shares.add(Shares.of(own, claims, slots, true));
      }
      assertThat(
              shares.stream()
                  .flatMap(share -> share.values().stream())
                  .mapToInt(Integer::intValue)
                  .sum())
          .isLessThanOrEqualTo(slots);
      assertThat(shares.stream().mapToInt(share -> share.getOrDefault("p0", 0)).sum())
          .isLessThanOrEqualTo(4);
    }
  }
}
