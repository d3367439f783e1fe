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
   * @param eviction has the connection closed soon, for want of that kind of memory; it is called
   *     on any thread. Null for a holder that nobody can close
   */
  public MemoryHolder(MemoryAccount account, @Nullable Consumer<Area> eviction) {
    this.account = account;
    this.eviction = eviction;
  }

  public MemoryAccount account() {
    return account;
  }

  /** Counts bytes in or out that are this connection's alone. */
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

  /** Notes its part of some {@link SharedBytes}, which decides only who is largest. */
  public void share(long bytes) {
    shared += bytes;
    relist();
  }

  /** Takes an eviction back, because the connection has given up enough by itself. */
  public void reprieve() {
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
