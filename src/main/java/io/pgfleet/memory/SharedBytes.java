package io.pgfleet.memory;

import java.util.concurrent.atomic.AtomicInteger;

/** Heap bytes that count once, for as long as anyone holds them. Any thread may use it. */
public final class SharedBytes {
  private final AtomicInteger holders = new AtomicInteger();
  private final int size;

  public SharedBytes(int size) {
    this.size = size;
  }

  /** Adds {@code count} holders, each of which must call release. Returns the share of each. */
  public int hold(MemoryAccount account, int count) {
    int before = holders.getAndAdd(count);
    if (before == 0) {
      account.add(Area.HEAP, size);
    }
    return size / (before + count);
  }

  public void release(MemoryAccount account) {
    if (holders.decrementAndGet() == 0) {
      account.add(Area.HEAP, -size);
    }
  }

  public boolean isHeld() {
    return holders.get() > 0;
  }
}
