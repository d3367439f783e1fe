package io.pgfleet.proxy.client;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.TimeUnit;

/**
 * Looks every two milliseconds at one event loop's batches in which a read could be held up. It has
 * one timer for all of them, and none while there is no such batch.
 */
final class ReadWatch {
  private static final long LOOK_NANOS = TimeUnit.MILLISECONDS.toNanos(2);

  private final ClientLoop loop;
  private final List<ReadBatch> batches = new ArrayList<>();
  private final Runnable look = this::look;
  private boolean timed;

  ReadWatch(ClientLoop loop) {
    this.loop = loop;
  }

  void add(ReadBatch batch) {
    if (batch.watchedAt < 0) {
      batch.watchedAt = batches.size();
      batches.add(batch);
      setTimer();
    }
  }

  void remove(ReadBatch batch) {
    if (batch.watchedAt >= 0) {
      ReadBatch last = batches.get(batches.size() - 1);
      last.watchedAt = batch.watchedAt;
      batches.set(batch.watchedAt, last);
      batches.remove(batches.size() - 1);
      batch.watchedAt = -1;
    }
  }

  private void setTimer() {
    if (!timed && !batches.isEmpty()) {
      timed = true;
      loop.schedule(look, LOOK_NANOS);
    }
  }

  private void look() {
    timed = false;
    long now = loop.nanoTime();
    // From the end, since a batch may leave as it is looked at.
    for (int i = batches.size() - 1; i >= 0; i = Math.min(i, batches.size()) - 1) {
      batches.get(i).look(now);
    }
    setTimer();
  }
}
