package io.pgfleet.web;

import io.micrometer.core.instrument.TimeGauge;
import io.vertx.core.Vertx;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Executor;
import java.util.concurrent.TimeUnit;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Finds event loops that have stopped running tasks. It counts its own rounds and not the time, so
 * that a pause of the whole process accuses no loop. It also reports each loop's lag: how long a
 * task waits for it.
 */
final class LoopWatch {
  private static final Logger LOG = LoggerFactory.getLogger(LoopWatch.class);
  private static final long ROUND_MILLIS = 1000;
  private static final int STUCK_ROUNDS = 5;

  /** One loop, which has at most one of our tasks waiting. */
  private static final class Watched {
    final String name;
    final Executor loop;
    volatile boolean answered = true;
    volatile long askedAt;
    volatile long lastLagNanos;
    int silentRounds;

    Watched(String name, Executor loop) {
      this.name = name;
      this.loop = loop;
    }

    boolean isStuck() {
      return !answered && silentRounds >= STUCK_ROUNDS;
    }

    void look() {
      if (answered) {
        if (silentRounds >= STUCK_ROUNDS) {
          LOG.info("event loop \"{}\" runs again", name);
        }
        silentRounds = 0;
        askedAt = System.nanoTime();
        answered = false;
        loop.execute(this::answer);
      } else if (++silentRounds == STUCK_ROUNDS) {
        LOG.error("{}", complaint());
      }
    }

    private void answer() {
      lastLagNanos = System.nanoTime() - askedAt;
      answered = true;
    }

    /** A task that still waits counts too, or a stuck loop would show its last good round. */
    long lagNanos() {
      return answered ? lastLagNanos : Math.max(lastLagNanos, System.nanoTime() - askedAt);
    }

    String complaint() {
      return "event loop \"%s\" is stuck: it has run no task for %d s"
          .formatted(name, silentRounds * ROUND_MILLIS / 1000);
    }
  }

  private final Watched control;
  private final List<Watched> all = new ArrayList<>();

  /** How late the last round began on the loop that watches. */
  private volatile long ownLagNanos;

  LoopWatch(Executor controlLoop, List<? extends Executor> listeners) {
    control = new Watched("control", controlLoop);
    all.add(control);
    for (int i = 0; i < listeners.size(); i++) {
      all.add(new Watched("listener " + i, listeners.get(i)));
    }
    all.forEach(watched -> reportLag(watched.name, watched::lagNanos));
    reportLag("admin", () -> ownLagNanos);
  }

  private static void reportLag(String loop, Supplier<Number> nanos) {
    TimeGauge.builder("pgfleet.event.loop.lag", nanos, TimeUnit.NANOSECONDS)
        .description("How long a task last waited for an event loop.")
        .tag("loop", loop)
        .register(io.micrometer.core.instrument.Metrics.globalRegistry);
  }

  /** Watches from the calling loop, the only one that may then ask. */
  void start(Vertx vertx) {
    all.forEach(Watched::look);
    long due = System.nanoTime() + TimeUnit.MILLISECONDS.toNanos(ROUND_MILLIS);
    // A periodic timer would make up for the rounds that a pause has cost, all at once.
    vertx.setTimer(
        ROUND_MILLIS,
        timer -> {
          ownLagNanos = Math.max(0, System.nanoTime() - due);
          start(vertx);
        });
  }

  boolean isControlStuck() {
    return control.isStuck();
  }

  /** A line for each loop that is stuck; empty if none is. */
  String complaints() {
    return all.stream()
        .filter(Watched::isStuck)
        .map(loop -> loop.complaint() + "\n")
        .collect(Collectors.joining());
  }
}
