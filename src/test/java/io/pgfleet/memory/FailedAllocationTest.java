package io.pgfleet.memory;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;

/** Direct memory can run out while the account is still within its limit. */
class FailedAllocationTest {
  private final MemoryAccount account = new MemoryAccount(1 << 20, 1000 << 10);
  private final List<Integer> evicted = new ArrayList<>();

  private void hold(int... kibibytes) {
    for (int size : kibibytes) {
      new MemoryHolder(account, area -> evicted.add(size)).add(Area.DIRECT, size << 10);
    }
  }

  @Test
  void theLargestHoldersGoOnce() {
    hold(100, 400, 300, 4, 150);
    account.evictLargest();
    assertThat(evicted).isEmpty();

    account.evictAfterFailedAllocation();
    account.evictAfterFailedAllocation();
    assertThat(evicted).containsExactly(400, 300);
  }

  @Test
  void holdersThatAreNotTheCauseStay() {
    hold(100, 300);
    account.evictAfterFailedAllocation();
    assertThat(evicted).isEmpty();
  }
}
