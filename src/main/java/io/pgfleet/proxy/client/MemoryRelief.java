package io.pgfleet.proxy.client;

import io.pgfleet.memory.MemoryAccount;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;

/** One loop's part in keeping the node's memory account within its limits. */
public final class MemoryRelief {
  private final ClientLoop loop;
  private final Queue<Runnable> evictions = new ConcurrentLinkedQueue<>();

  /**
   * Whether freeing memory has already failed in this tick. A node that stays full must not walk
   * all its clients at each read.
   */
  private boolean shedInVain;

  MemoryRelief(ClientLoop loop) {
    this.loop = loop;
  }

  /** Runs on the loop's timer. */
  public void tick() {
    shedInVain = false;
    shed();
    relieve();
  }

  /**
   * Closes this loop's share of the largest holders at once: one round of reads could fill the
   * memory before any task had its turn.
   */
  void relieve() {
    if (MemoryAccount.NODE.isOver()) {
      evict();
      makeRoom();
      evict();
    }
  }

  /**
   * Says whether there is room for another client, or will be once the largest have gone. The heap
   * can fill between two ticks, so what can be dropped goes before anybody is chosen.
   */
  public boolean makeRoom() {
    if (MemoryAccount.NODE.isOver() && !shedInVain) {
      for (ClientLoop other : loop.proxy.loops) {
        if (!other.equals(loop)) {
          other.execute(other.memory::shed);
        }
      }
      shed();
      shedInVain = MemoryAccount.NODE.isOver();
    }
    return MemoryAccount.NODE.evictLargest();
  }

  private void shed() {
    if (MemoryAccount.NODE.isTight()) {
      loop.connections.forEach(connection -> connection.phase().shed());
    }
  }

  /** Asks the loop to close the clients that hold the most memory. Any thread may call it. */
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
