package io.pgfleet.proxy.internal.client;

import io.pgfleet.memory.internal.MemoryAccount;
import io.pgfleet.proxy.internal.ClientLoop;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;

/** One loop's part in keeping the node's memory account within its limits. */
public final class MemoryRelief {
  private final ClientLoop loop;
  private final Queue<Runnable> evictions = new ConcurrentLinkedQueue<>();

  public MemoryRelief(ClientLoop loop) {
    this.loop = loop;
  }

  /** For the loop's timer. */
  public void tick() {
    if (MemoryAccount.NODE.isTight()) {
      loop.connections.forEach(connection -> connection.phase().shed());
    }
    relieve();
  }

  /**
   * Closes this loop's share of the largest holders at once: one round of reads could fill the
   * memory before any task had its turn.
   */
  public void relieve() {
    if (MemoryAccount.NODE.isOver()) {
      evict();
      MemoryAccount.NODE.evictLargest();
      evict();
    }
  }

  /** Says whether there is room for another client, or will be once the largest have gone. */
  public boolean makeRoom() {
    return MemoryAccount.NODE.evictLargest();
  }

  /** Any thread may call it. */
  void evictSoon(Runnable eviction) {
    evictions.add(eviction);
    loop.execute(this::evict);
  }

  private void evict() {
    for (Runnable next = evictions.poll(); next != null; next = evictions.poll()) {
      next.run();
    }
  }
}
