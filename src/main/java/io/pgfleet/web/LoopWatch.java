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
 * Finds event loops that have stopped running tasks. The watch counts its own rounds rather than
 * elapsed time, so a pause of the whole process does not make a loop look stuck. It also reports
 * each loop's lag, which is how long a task waits to run there.
 */
final class LoopWatch {
  private static final Logger LOG = LoggerFactory.getLogger(LoopWatch.class);
  private static final long ROUND_MILLIS = 1000;
  private static final int STUCK_ROUNDS = 5;

  /** The state of one watched loop. At most one test task waits in that loop's queue. */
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

    /** Includes a task that still waits, or a stuck loop would report its last good lag. */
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

  /** The admin loop's own lag, measured as how late the last round began. */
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

  /** Starts watching from the calling loop. Only that loop may then ask which loops are stuck. */
  void start(Vertx vertx) {
    all.forEach(Watched::look);
    long due = System.nanoTime() + TimeUnit.MILLISECONDS.toNanos(ROUND_MILLIS);
    // After a pause, a periodic timer would run all the missed rounds at once.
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

  /** Returns one line for each stuck loop, or an empty string if no loop is stuck. */
  String complaints() {
    return all.stream()
        .filter(Watched::isStuck)
        .map(loop -> loop.complaint() + "\n")
        .collect(Collectors.joining());
  }
}
