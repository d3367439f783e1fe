package io.pgfleet.memory;

import io.netty.util.internal.PlatformDependent;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLong;

/**
 * What clients make the node hold, against what it can. Past three quarters of the heap's limit,
 * holders drop what they can do without; past a limit, the largest are closed.
 */
public final class MemoryAccount {
  /**
   * This process's. The other half of the heap is for the node itself and for garbage, and that of
   * direct memory for what the allocator's chunks have free.
   */
  public static final MemoryAccount NODE =
      new MemoryAccount(
          Runtime.getRuntime().maxMemory() / 2, PlatformDependent.maxDirectMemory() / 2);

  /** Closing a client that holds less would free next to nothing. */
  public static final int LARGE_BYTES = 8 << 10;

  private static final double NEARLY_FULL = 0.75;

  /** Closing goes on down to here, so that the next read does not start it again. */
  private static final double RELIEVED = 0.85;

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

  /** Counts bytes in or out. Those of one connection go through its {@link MemoryHolder}. */
  public void add(Area area, long bytes) {
    (area == Area.HEAP ? heap : direct).addAndGet(bytes);
  }

  /** Whether it is time to drop from the heap what nobody is likely to need again. */
  public boolean isTight() {
    return !hasRoomFor(0);
  }

  /** Whether a request that can be refused without harm may keep this much more on the heap. */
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
   * False if it stays over, because nobody holds much.
   */
  public boolean evictLargest() {
    boolean heap = !isOver(Area.HEAP) || evictLargest(Area.HEAP);
    return (!isOver(Area.DIRECT) || evictLargest(Area.DIRECT)) && heap;
  }

  private synchronized boolean evictLargest(Area area) {
    // Sizes change on other threads, and so are read once.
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
    if (staying <= limit(area)) {
      return true;
    }
    candidates.sort(Comparator.comparingLong(Sized::bytes).reversed());
    for (Sized candidate : candidates) {
      if (staying <= limit(area) * RELIEVED) {
        break;
      }
      staying -= candidate.bytes;
      candidate.holder.evict(area);
    }
    return staying <= limit(area);
  }

  void list(MemoryHolder holder, boolean isLarge) {
    if (isLarge) {
      large.add(holder);
    } else {
      large.remove(holder);
    }
  }
}
