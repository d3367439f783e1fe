package io.pgfleet.memory;

import io.netty.util.internal.PlatformDependent;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLong;

/**
 * Counts the memory that clients make the node hold. Above three quarters of the heap limit,
 * holders drop what they can spare. Above either limit, the largest holders are closed.
 */
public final class MemoryAccount {
  /**
   * This process's account, limited to half of each area. The other half is for the node itself and
   * garbage on the heap, and for free space in the allocator's chunks in direct memory.
   */
  public static final MemoryAccount NODE =
      new MemoryAccount(
          Runtime.getRuntime().maxMemory() / 2, PlatformDependent.maxDirectMemory() / 2);

  /** The minimum size of a holder that is evicted. Closing a smaller one would free too little. */
  public static final int LARGE_BYTES = 8 << 10;

  private static final double NEARLY_FULL = 0.75;

  /** Eviction goes down to this fraction of the limit, so the next read does not restart it. */
  private static final double EVICTION_TARGET = 0.85;

  private final long heapLimit;
  private final long directLimit;
  private final AtomicLong heap = new AtomicLong();
  private final AtomicLong direct = new AtomicLong();
  private final Set<MemoryHolder> large = ConcurrentHashMap.newKeySet();

  public MemoryAccount(long heapLimit, long directLimit) {
    this.heapLimit = heapLimit;
    this.directLimit = directLimit;
  }

  public long limit(Area area) {
    return area == Area.HEAP ? heapLimit : directLimit;
  }

  public long used(Area area) {
    return (area == Area.HEAP ? heap : direct).get();
  }

  /** Adds bytes, or subtracts if negative. A connection uses its {@link MemoryHolder} instead. */
  public void add(Area area, long bytes) {
    (area == Area.HEAP ? heap : direct).addAndGet(bytes);
  }

  /** Whether the heap is nearly full, so that holders should drop what they can spare. */
  public boolean isTight() {
    return !hasRoomFor(0);
  }

  /** Whether an optional allocation of this size fits without making the heap nearly full. */
  public boolean hasRoomFor(long bytes) {
    return used(Area.HEAP) + bytes <= limit(Area.HEAP) * NEARLY_FULL;
  }

  public boolean isOver() {
    return isOver(Area.HEAP) || isOver(Area.DIRECT);
  }

  private boolean isOver(Area area) {
    return used(area) > limit(area);
  }

  /**
   * Evicts the largest holders, until the account will be well within its limits without them.
   * Returns false if it will stay over a limit, because no other large holder can be evicted.
   */
  public boolean evictLargest() {
    boolean heap = !isOver(Area.HEAP) || evictLargest(Area.HEAP, heapLimit);
    return (!isOver(Area.DIRECT) || evictLargest(Area.DIRECT, directLimit)) && heap;
  }

  /**
   * Makes room after a buffer could not be allocated. A buffer that is partly sent keeps all of its
   * memory, so direct memory can run out while the account is within its limit. Clients that hold
   * less than half of that limit together are not the cause, and stay.
   */
  public void evictAfterFailedAllocation() {
    evictLargest(Area.DIRECT, directLimit / 2);
  }

  private synchronized boolean evictLargest(Area area, long limit) {
    // Other threads change the sizes, so the sort uses a snapshot of them.
    record Sized(MemoryHolder holder, long bytes) {}
    long staying = used(area);
    List<Sized> candidates = new ArrayList<>();
    for (MemoryHolder holder : large) {
      if (holder.isEvicted()) {
        staying -= holder.size(area);
      } else if (holder.size(area) >= LARGE_BYTES && holder.canBeEvicted()) {
        candidates.add(new Sized(holder, holder.size(area)));
      }
    }
    if (staying <= limit) {
      return true;
    }
    candidates.sort(Comparator.comparingLong(Sized::bytes).reversed());
    for (Sized candidate : candidates) {
      if (staying <= limit * EVICTION_TARGET) {
        break;
      }
      staying -= candidate.bytes;
      candidate.holder.evict(area);
    }
    return staying <= limit;
  }

  void list(MemoryHolder holder, boolean isLarge) {
    if (isLarge) {
      large.add(holder);
    } else {
      large.remove(holder);
    }
  }
}
