package io.pgfleet.proxy.client;

import io.pgfleet.endpoint.FreshnessProbe;
import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;

/**
 * One event loop's reads that wait for a standby: it wakes them at news of one, and ends their wait
 * in time. It also watches those that a standby runs, in case one is stuck there.
 */
final class StandbyGate {
  /** How often the reads on standbys are checked, and how long one runs before it may be stuck. */
  static final long WATCH_NANOS = TimeUnit.MILLISECONDS.toNanos(100);

  private final ClientLoop loop;

  /** The reads that are waiting for a fresh standby, oldest first. */
  private final Set<StandbyRead> waiting = new LinkedHashSet<>();

  /** The reads that were sent to a standby. An answered read stays here until the next check. */
  private final List<StandbyRead> sent = new ArrayList<>();

  private final Runnable lookAtSent = this::lookAtSent;
  private final AtomicBoolean woken = new AtomicBoolean();
  private final Runnable wake = this::wake;
  private final Runnable look = this::look;
  private final Runnable timeUp = this::timeUp;
  private boolean timed;

  StandbyGate(ClientLoop loop) {
    this.loop = loop;
  }

  void add(StandbyRead read, FreshnessProbe probe, long now) {
    waiting.add(read);
    probe.onNews(wake);
    setTimer(now);
  }

  void remove(StandbyRead read) {
    waiting.remove(read);
  }

  void watch(StandbyRead read) {
    if (!read.watched) {
      read.watched = true;
      sent.add(read);
      if (sent.size() == 1) {
        loop.schedule(lookAtSent, WATCH_NANOS);
      }
    }
  }

  private void lookAtSent() {
    long now = loop.nanoTime();
    List<StandbyRead> all = List.copyOf(sent);
    sent.clear();
    for (StandbyRead read : all) {
      read.watched = false;
      if (read.isAtStandby()) {
        watch(read);
        read.attempt(() -> read.takeBackIfStuck(now));
      }
    }
  }

  private void wake() {
    if (woken.compareAndSet(false, true)) {
      loop.execute(look);
    }
  }

  private void look() {
    woken.set(false);
    long now = loop.nanoTime();
    for (StandbyRead read : List.copyOf(waiting)) {
      read.attempt(() -> read.look(wake, now));
    }
  }

  private void setTimer(long now) {
    if (!timed && !waiting.isEmpty()) {
      timed = true;
      loop.schedule(timeUp, waiting.iterator().next().deadline() - now);
    }
  }

  private void timeUp() {
    // After a stall of our own, the answer may be there already.
    look();
    long now = loop.nanoTime();
    while (!waiting.isEmpty() && waiting.iterator().next().deadline() - now <= 0) {
      StandbyRead read = waiting.iterator().next();
      read.attempt(() -> read.timeUp(now));
    }
    timed = false;
    setTimer(now);
  }
}
