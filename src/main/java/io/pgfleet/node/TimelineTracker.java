package io.pgfleet.node;

import io.pgfleet.common.Causes;
import io.pgfleet.common.ControlLoop;
import io.pgfleet.endpoint.ServerHistory;
import io.pgfleet.fleet.Fact;
import io.pgfleet.fleet.Fleet;
import io.pgfleet.fleet.JsonViews;
import io.pgfleet.fleet.MonotonicCounters;
import io.pgfleet.fleet.StateDir;
import io.pgfleet.fleet.Topic;
import io.vertx.core.Future;
import io.vertx.core.json.JsonObject;
import java.time.Duration;
import java.util.Map;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Remembers timelines, promotions and diverged standbys for the fleet, and has every node look at
 * once when one sees an endpoint change. A node of an earlier release stores and passes on the
 * names that it does not know.
 */
final class TimelineTracker implements ServerHistory {
  private static final Logger LOG = LoggerFactory.getLogger(TimelineTracker.class);
  private static final Duration QUIET = Duration.ofSeconds(1);

  private final ControlLoop control;
  private final Fleet fleet;
  private final MonotonicCounters timelines;
  private long toldAt = System.nanoTime() - QUIET.toNanos();

  TimelineTracker(
      ControlLoop control,
      Fleet fleet,
      StateDir state,
      Map<String, Long> stored,
      Runnable recheck) {
    this.control = control;
    this.fleet = fleet;
    timelines =
        new MonotonicCounters(
            fleet,
            Fact.TIMELINES,
            (name, timeline) -> {
              if (timeline > stored.getOrDefault(name, 0L)) {
                control.execute(() -> keep(state, recheck));
              }
            });
    stored.forEach(timelines::raise);
    fleet.answer(
        Topic.RECHECK_SERVERS,
        request -> {
          toldAt = System.nanoTime();
          timelines.merge(request.getJsonObject("timelines"));
          recheck.run();
          return Future.succeededFuture(new JsonObject());
        });
  }

  private void keep(StateDir state, Runnable recheck) {
    Map<String, Long> now = JsonViews.numbers(timelines.json());
    recheck.run();
    control
        .runBlocking(() -> state.keep(now))
        .onFailure(failure -> LOG.error("timelines are in memory only: {}", Causes.of(failure)));
  }

  /** Has all nodes check their servers, unless one has just asked. Nodes could echo for ever. */
  void tell() {
    if (System.nanoTime() - toldAt > QUIET.toNanos()) {
      control.execute(
          () ->
              fleet
                  .requests()
                  .askAll(
                      Topic.RECHECK_SERVERS, JsonObject.of("timelines", timelines.json()), QUIET));
    }
  }

  @Override
  public long get(String name) {
    return timelines.get(name);
  }

  @Override
  public void raise(String name, long value) {
    timelines.raise(name, value);
  }
}
