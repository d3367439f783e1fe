package io.pgfleet.proxy.client;

import java.util.HashSet;
import java.util.List;
import java.util.Queue;
import java.util.Set;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.atomic.AtomicBoolean;

/**
 * What the listening connections have for one loop's clients, in order. A notification is one entry
 * however many listen, and a client is written to once for all that has gathered.
 */
final class NotificationQueue {
  /** After this many deliveries the loop returns to its sockets. */
  private static final int MAX_AT_ONCE = 50_000;

  private final ClientLoop loop;
  private final Queue<Runnable> entries = new ConcurrentLinkedQueue<>();
  private final AtomicBoolean awake = new AtomicBoolean();
  private final Set<Subscription> due = new HashSet<>();
  private int deliveries;

  NotificationQueue(ClientLoop loop) {
    this.loop = loop;
  }

  /** Any thread may call it. */
  void add(NotificationRun run, List<Subscription> audience) {
    add(
        () -> {
          audience.forEach(client -> client.hear(run));
          due.addAll(audience);
          deliveries += audience.size();
        });
  }

  /** Runs a task once the notifications before it have reached their clients' backlogs. */
  void add(Runnable task) {
    entries.add(task);
    if (awake.compareAndSet(false, true)) {
      loop.execute(this::drain);
    }
  }

  private void drain() {
    try {
      for (deliveries = 0; deliveries < MAX_AT_ONCE && !entries.isEmpty(); deliveries++) {
        entries.remove().run();
      }
      due.forEach(Subscription::wake);
      loop.memory.relieve();
    } finally {
      due.clear();
      awake.set(false);
      if (!entries.isEmpty() && awake.compareAndSet(false, true)) {
        loop.schedule(this::drain, 1);
      }
    }
  }
}
