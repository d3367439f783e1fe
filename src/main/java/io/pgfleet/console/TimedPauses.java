package io.pgfleet.console;

import static java.util.Objects.requireNonNullElse;

import io.pgfleet.common.ControlLoop;
import io.pgfleet.config.Database;
import io.pgfleet.config.Settings;
import io.pgfleet.endpoint.Health;
import io.pgfleet.fleet.Fact;
import io.pgfleet.fleet.Fleet;
import io.pgfleet.fleet.Topic;
import io.pgfleet.pool.CloseReason;
import io.pgfleet.pool.Pools;
import io.pgfleet.proxy.Proxy;
import io.pgfleet.proxy.server.SocketView;
import io.vertx.core.Future;
import io.vertx.core.json.JsonArray;
import io.vertx.core.json.JsonObject;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import org.apache.commons.lang3.ObjectUtils;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * This node's part in {@code FLEET PAUSE ... FOR}. Such a pause holds new transactions but keeps
 * connections and health checks, and ends by itself when another primary is writable or its time is
 * up.
 *
 * <p>Each node that was asked announces the pause while it lasts. A node that was not asked, such
 * as one that joins meanwhile, holds for as long as it hears that announcement. It runs on the
 * control loop.
 */
final class TimedPauses {
  private static final Logger LOG = LoggerFactory.getLogger(TimedPauses.class);
  private static final long LOOK_MILLIS = 20;

  /** Stands for every database, where a pause's key is otherwise a database's name. */
  static final String ALL = "";

  private enum State {
    HOLDING,
    PRIMARY_IS_BACK,
    TIME_IS_UP,
    RESUMED
  }

  private final class Pause {
    final String key;
    final String id;
    final Predicate<String> databases;
    final PrimaryWatch primaries;
    final long startedAt = System.nanoTime();
    State state = State.HOLDING;
    long endedAt;

    /** Null if this node only follows the others' announcements. */
    @Nullable Duration limit;

    Pause(String key, String id) {
      this.key = key;
      this.id = id;
      Set<String> names =
          checks.sharingServerWith(name()).stream().map(Database::name).collect(Collectors.toSet());
      databases =
          database ->
              key.equals(ALL)
                  || names.contains(database)
                  || (names.contains("*") && isAutomatic(database));
      primaries = new PrimaryWatch(pools, health, nodeConfig, List.copyOf(names));
    }

    @Nullable String name() {
      return key.equals(ALL) ? null : key;
    }

    boolean isOver() {
      return state != State.HOLDING;
    }
  }

  private final ControlLoop control;
  private final Proxy proxy;
  private final Pools pools;
  private final Health health;
  private final Fleet fleet;
  private final NodeConfig nodeConfig;
  private final PauseChecks checks;

  /** The latest pause under each key, also when it is over. */
  private final Map<String, Pause> pauses = new HashMap<>();

  TimedPauses(
      ControlLoop control,
      Proxy proxy,
      Pools pools,
      Health health,
      Fleet fleet,
      NodeConfig nodeConfig,
      PauseChecks checks) {
    this.control = control;
    this.proxy = proxy;
    this.pools = pools;
    this.health = health;
    this.fleet = fleet;
    this.nodeConfig = nodeConfig;
    this.checks = checks;
    fleet.answer(Topic.TIMED_PAUSE, this::answerPause);
    fleet.answer(Topic.AWAIT_PRIMARY, request -> awaitPrimary(request.getString("database")));
    fleet.watch(this::followOthers);
  }

  private boolean isAutomatic(String name) {
    Database entry = nodeConfig.current().database(name);
    return entry != null && entry.automatic();
  }

  private Future<JsonObject> answerPause(JsonObject request) {
    Pause pause = begin(request.getString("database"), request.getString("id"));
    Duration limit = Duration.ofSeconds(request.getLong("seconds"));
    boolean force = request.getBoolean("force");
    pause.limit = limit;
    announce();
    Duration timeout = ObjectUtils.min(limit, nodeConfig.current().get(Settings.SWITCH_TIMEOUT));
    return new TransactionWait(control, proxy, pause.databases)
        .await(timeout, force, () -> pause.state == State.RESUMED)
        .compose(ended -> force ? closeBlockers(pause) : Future.succeededFuture())
        .compose(closed -> control.until(() -> pause.isOver() || pause.primaries.noteStart()))
        .map(
            known -> {
              if (pause.state == State.TIME_IS_UP || pause.state == State.RESUMED) {
                throw new CommandException("the pause ended before its transactions had");
              }
              return JsonObject.of(
                  "warnings",
                  pause.primaries.isBlind()
                      ? JsonArray.of(
                          "no health check shows a primary, so only the time or FLEET RESUME ends this pause; see health_check_user")
                      : new JsonArray());
            });
  }

  private Future<List<Long>> closeBlockers(Pause pause) {
    return control.when(
        proxy
            .working(pause.databases)
            .thenCompose(
                blockers -> {
                  Set<Long> ids = blockers.stream().map(SocketView::id).collect(Collectors.toSet());
                  return proxy.disconnect(
                      client -> ids.contains(client.id()),
                      CloseReason.ADMINISTRATOR_COMMAND.closeCause());
                }));
  }

  private Pause begin(String key, String id) {
    Pause last = pauses.get(key);
    if (last != null && last.id.equals(id)) {
      return last;
    }
    Pause pause = new Pause(key, id);
    pauses.put(key, pause);
    pools.flags().timedPause(pause.name(), pause.databases, true);
    if (last != null) {
      end(last, State.RESUMED);
    }
    pools.planAll();
    control
        .vertx()
        .setPeriodic(
            LOOK_MILLIS,
            timer -> {
              look(pause);
              if (pause.isOver()) {
                control.vertx().cancelTimer(timer);
              }
            });
    return pause;
  }

  private void look(Pause pause) {
    if (pause.primaries.hasChanged()) {
      end(pause, State.PRIMARY_IS_BACK);
    } else if (pause.limit != null && System.nanoTime() - pause.startedAt > pause.limit.toNanos()) {
      end(pause, State.TIME_IS_UP);
    }
  }

  private void end(Pause pause, State how) {
    if (pause.isOver()) {
      return;
    }
    pause.state = how;
    pause.endedAt = System.nanoTime();
    LOG.info(
        "the timed pause of {} has ended: {}",
        requireNonNullElse(pause.name(), "all databases"),
        how.name().toLowerCase(Locale.ROOT).replace('_', ' '));
    pools.flags().timedPause(pause.name(), pause.databases, false);
    pools.planAll();
    proxy.resume(pause.databases);
    announce();
  }

  /** Ends the pauses that hold a database, or all of them for null. */
  void resume(@Nullable String database) {
    pauses.values().stream()
        .filter(pause -> database == null || pause.databases.test(database))
        .forEach(pause -> end(pause, State.RESUMED));
  }

  /** Ends the one pause that has this id. */
  void abort(String id) {
    pauses.values().stream()
        .filter(pause -> pause.id.equals(id))
        .forEach(pause -> end(pause, State.RESUMED));
  }

  private void announce() {
    JsonObject running = new JsonObject();
    pauses.values().stream()
        .filter(pause -> !pause.isOver() && pause.limit != null)
        .forEach(pause -> running.put(pause.key, pause.id));
    fleet.share(Fact.TIMED_PAUSES, running);
  }

  private void followOthers() {
    Map<String, String> announced = new HashMap<>();
    fleet
        .heardMembers()
        .forEach(
            member ->
                Fact.TIMED_PAUSES
                    .of(member)
                    .forEach(pause -> announced.put(pause.getKey(), pause.getValue().toString())));
    announced.forEach(
        (key, id) -> {
          Pause own = pauses.get(key);
          if (own == null || own.isOver() || own.limit == null) {
            begin(key, id);
          }
        });
    pauses.values().stream()
        .filter(pause -> pause.limit == null && !announced.containsKey(pause.key))
        .forEach(pause -> end(pause, State.RESUMED));
  }

  /**
   * Completes when a new health check shows a writable primary, or the pause has ended for that
   * reason.
   */
  private Future<JsonObject> awaitPrimary(String key) {
    Pause pause = pauses.get(key);
    if (pause == null) {
      return Future.succeededFuture(JsonObject.of("paused_ms", 0));
    }
    long lastCheck = health.checksBegun();
    return control
        .until(() -> pause.isOver() || pause.primaries.lackingPrimary(lastCheck).isEmpty())
        .map(
            done -> {
              if (pause.state == State.TIME_IS_UP) {
                throw new CommandException(
                    "the pause's time was up before it saw a new writable primary");
              }
              long until = pause.isOver() ? pause.endedAt : System.nanoTime();
              return JsonObject.of(
                  "paused_ms", TimeUnit.NANOSECONDS.toMillis(until - pause.startedAt));
            });
  }
}
