package io.pgfleet.memory;

import static java.util.Objects.requireNonNull;

import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** One connection's part of the account. Only the connection's own loop changes it. */
@SuppressWarnings("NonAtomicVolatileUpdate") // There is one writer.
public final class MemoryHolder {
  private final MemoryAccount account;
  private final @Nullable Consumer<Area> eviction;
  private volatile long heap;
  private volatile long direct;
  private volatile long shared;
  private volatile boolean evicted;
  private boolean listed;

  /**
   * @param eviction closes the connection soon because the given area is full; any thread may call
   *     it. If it is null, this holder is never evicted.
   */
  public MemoryHolder(MemoryAccount account, @Nullable Consumer<Area> eviction) {
    this.account = account;
    this.eviction = eviction;
  }

  public MemoryAccount account() {
    return account;
  }

  /** Adds bytes that only this connection holds, or subtracts them if negative. */
  public void add(Area area, long bytes) {
    if (bytes == 0) {
      return;
    }
    if (area == Area.HEAP) {
      heap += bytes;
    } else {
      direct += bytes;
    }
    account.add(area, bytes);
    relist();
  }

  /** Adjusts this holder's share of {@link SharedBytes}, which only ranks it for eviction. */
  public void share(long bytes) {
    shared += bytes;
    relist();
  }

  /** Cancels an eviction, because the connection has freed enough memory by itself. */
  public void cancelEviction() {
    evicted = false;
  }

  public long size(Area area) {
    return area == Area.HEAP ? heap + shared : direct;
  }

  private void relist() {
    boolean large = Math.max(heap + shared, direct) >= MemoryAccount.LARGE_BYTES;
    if (large != listed) {
      listed = large;
      account.list(this, large);
    }
  }

  boolean canBeEvicted() {
    return eviction != null;
  }

  boolean isEvicted() {
    return evicted;
  }

  void evict(Area area) {
    evicted = true;
    requireNonNull(eviction).accept(area);
  }
}
