package io.pgfleet.console;

import static java.util.Objects.requireNonNullElse;

import io.pgfleet.common.Causes;
import io.pgfleet.config.Settings;
import io.pgfleet.fleet.Fact;
import io.pgfleet.fleet.Fleet;
import io.pgfleet.fleet.FleetReplies;
import io.pgfleet.fleet.Member;
import io.pgfleet.fleet.MonotonicCounters;
import io.pgfleet.fleet.Topic;
import io.pgfleet.pool.Pools;
import io.vertx.core.Future;
import io.vertx.core.json.JsonArray;
import io.vertx.core.json.JsonObject;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.UUID;
import java.util.function.Function;
import java.util.stream.Stream;
import org.apache.commons.lang3.math.NumberUtils;
import org.jspecify.annotations.Nullable;

/** Runs PAUSE, DISABLE and similar commands on every node, also on those that join later. */
final class FleetSwitches {
  private static final String PAUSE = "pause";
  private static final String DISABLE = "disable";
  private static final String TIMED_USAGE = "[<db>] [FOR <seconds> [FORCE]]";
  private static final int MAX_PAUSE_SECONDS = 3600;
  private static final Duration REPLY_TIMEOUT = Duration.ofSeconds(2);

  private final Fleet fleet;
  private final Pools pools;
  private final NodeConfig nodeConfig;
  private final AbsentNodes absent;
  private final PoolCommands local;
  private final PauseChecks checks;
  private final TimedPauses timed;

  /** Each change raises the counter named {@code switch:database}. An odd value means on. */
  private final MonotonicCounters switches;

  FleetSwitches(
      Fleet fleet,
      Pools pools,
      NodeConfig nodeConfig,
      AbsentNodes absent,
      PoolCommands local,
      PauseChecks checks,
      TimedPauses timed) {
    this.timed = timed;
    this.fleet = fleet;
    this.pools = pools;
    this.nodeConfig = nodeConfig;
    this.absent = absent;
    this.local = local;
    this.checks = checks;
    switches = new MonotonicCounters(fleet, Fact.SWITCHES, this::obey);
    fleet.answer(
        Topic.SWITCHES,
        request -> {
          switches.merge(request.getJsonObject("switches"));
          if (request.containsKey("abort")) {
            timed.abort(request.getString("abort"));
          }
          return act(request.getString("verb"), request.getString("database"))
              .map(warnings -> JsonObject.of("warnings", new JsonArray(warnings)));
        });
  }

  List<Command> all() {
    return List.of(
        Command.admin(
            "FLEET PAUSE",
            TIMED_USAGE,
            call ->
                pause(call.arguments())
                    .map(warnings -> new Reply().warnings(warnings).complete("FLEET PAUSE"))),
        Command.admin(
            "FLEET WAIT_PRIMARY",
            "[<db>]",
            call -> awaitPrimary(local.database("wait in", call.first()))),
        command(
            "RESUME",
            "[<db>]",
            database -> set(PAUSE, database, false).everywhere("RESUME", database, false)),
        command(
            "DISABLE",
            "<db>",
            database -> set(DISABLE, database, true).everywhere("", database, false)),
        command(
            "ENABLE",
            "<db>",
            database -> set(DISABLE, database, false).everywhere("", database, false)),
        command("RECONNECT", "[<db>]", database -> everywhere("RECONNECT", database, true)),
        command(
            "KILL",
            "[<db>]",
            database ->
                checks
                    .mustExist(database)
                    .compose(
                        known -> set(PAUSE, database, true).everywhere("KILL", database, true))),
        command("WAIT_CLOSE", "[<db>]", database -> everywhere("WAIT_CLOSE", database, true)),
        command("RELOAD", "", database -> everywhere("RELOAD", null, true)));
  }

  private Command command(
      String verb, String usage, Function<@Nullable String, Future<List<String>>> action) {
    String word = verb.toLowerCase(Locale.ROOT);
    return Command.admin(
        "FLEET " + verb,
        usage,
        call ->
            action
                .apply(
                    usage.startsWith("<")
                        ? local.required(word, call)
                        : local.database(word, call.first()))
                .map(warnings -> new Reply().warnings(warnings).complete("FLEET " + verb)));
  }

  /** Changes a switch. The clock orders two changes that were made on the two sides of a split. */
  private FleetSwitches set(String which, @Nullable String database, boolean on) {
    String name = which + ":" + requireNonNullElse(database, "");
    switches.raise(
        name, 2 * Math.max(switches.get(name) / 2 + 1, System.currentTimeMillis()) + (on ? 1 : 0));
    return this;
  }

  private void obey(String name, long value) {
    String database = name.substring(name.indexOf(':') + 1);
    boolean on = value % 2 == 1;
    if (name.startsWith(DISABLE)) {
      pools.flags().disable(database, on);
    } else {
      local.obeyPause(database.isEmpty() ? null : database, on);
    }
  }

  private Future<List<String>> pause(List<String> words) {
    boolean force = words.size() > 2 && words.get(words.size() - 1).equalsIgnoreCase("force");
    List<String> rest = words.subList(0, words.size() - (force ? 1 : 0));
    String database = local.database("pause", rest.size() % 2 == 1 ? rest.get(0) : null);
    if (rest.size() < 2) {
      return checks.mustExist(database).compose(known -> pauseUntilResumed(database));
    }
    int seconds = NumberUtils.toInt(rest.get(rest.size() - 1));
    if (rest.size() > 3
        || !rest.get(rest.size() - 2).equalsIgnoreCase("for")
        || seconds < 1
        || seconds > MAX_PAUSE_SECONDS) {
      throw new CommandException(
          "invalid command: expected FLEET PAUSE "
              + TIMED_USAGE
              + ", with 1 to "
              + MAX_PAUSE_SECONDS
              + " seconds");
    }
    return checks.mustExist(database).compose(known -> pauseFor(database, seconds, force));
  }

  private Future<List<String>> pauseFor(@Nullable String database, int seconds, boolean force) {
    String id = UUID.randomUUID().toString();
    JsonObject request =
        JsonObject.of(
            "database",
            requireNonNullElse(database, TimedPauses.ALL),
            "id",
            id,
            "seconds",
            seconds,
            "force",
            force);
    return (force ? Future.<Void>succeededFuture() : absent.awaitMembership(System.nanoTime()))
        // FORCE leaves silent nodes out, so that clients do not wait for their answers.
        .compose(
            counted ->
                ask(
                    force ? fleet.heardMembers() : fleet.livingMembers(),
                    Topic.TIMED_PAUSE,
                    request,
                    switchTimeout(),
                    !force))
        .recover(
            failure ->
                fleet
                    .requests()
                    .askAll(
                        Topic.SWITCHES, switchRequest("", database).put("abort", id), REPLY_TIMEOUT)
                    .transform(resumed -> resumedAfter(failure)));
  }

  private static <T> Future<T> resumedAfter(Throwable failure) {
    return Future.failedFuture(
        new CommandException("the fleet has resumed: " + Causes.of(failure)));
  }

  private Future<Reply> awaitPrimary(@Nullable String database) {
    JsonObject request = JsonObject.of("database", requireNonNullElse(database, TimedPauses.ALL));
    return fleet
        .requests()
        .ask(
            fleet.heardMembers(),
            Topic.AWAIT_PRIMARY,
            request,
            Duration.ofSeconds(MAX_PAUSE_SECONDS))
        .map(
            answers -> {
              if (!answers.failed().isEmpty()) {
                throw new CommandException(String.join("\n", answers.complaints()));
              }
              TableLayout<Map.Entry<Member, JsonObject>> layout =
                  new TableLayout<Map.Entry<Member, JsonObject>>()
                      .text("node", answer -> answer.getKey().name())
                      .int8("paused_ms", answer -> answer.getValue().getLong("paused_ms"));
              return new Reply()
                  .table(layout.fill(answers.given().entrySet()))
                  .complete("FLEET WAIT_PRIMARY");
            });
  }

  private Future<List<String>> pauseUntilResumed(@Nullable String database) {
    return set(PAUSE, database, true)
        .everywhere("PAUSE", database, true)
        .map(
            warnings ->
                Stream.concat(warnings.stream(), checks.stillServing(database).stream()).toList())
        .recover(
            failure ->
                set(PAUSE, database, false)
                    .everywhere("", database, false)
                    .transform(resumed -> resumedAfter(failure)));
  }

  /** Asks every node. Unless all are {@code needed}, a silent node only causes a warning. */
  private Future<List<String>> everywhere(String verb, @Nullable String database, boolean needed) {
    return needed
        ? absent.awaitMembership(System.nanoTime()).compose(counted -> askAll(verb, database, true))
        : askAll(verb, database, false);
  }

  private Future<List<String>> askAll(String verb, @Nullable String database, boolean needed) {
    return ask(
        fleet.livingMembers(),
        Topic.SWITCHES,
        switchRequest(verb, database),
        needed ? switchTimeout() : REPLY_TIMEOUT,
        needed);
  }

  private JsonObject switchRequest(String verb, @Nullable String database) {
    return JsonObject.of("verb", verb, "database", database, "switches", switches.json());
  }

  private Duration switchTimeout() {
    return nodeConfig.current().get(Settings.SWITCH_TIMEOUT).plus(REPLY_TIMEOUT);
  }

  private Future<List<String>> ask(
      List<Member> members, Topic topic, JsonObject request, Duration timeout, boolean needed) {
    return fleet
        .requests()
        .ask(members, topic, request, timeout)
        .map(
            answers -> {
              List<String> complaints = new ArrayList<>(answers.complaints());
              absent
                  .onFenceBesides(members)
                  .forEach(name -> complaints.add("node " + name + ": " + FleetReplies.SILENT));
              if (needed && !complaints.isEmpty()) {
                throw new CommandException(String.join("\n", complaints));
              }
              complaints.addAll(answers.lines("warnings"));
              return complaints;
            });
  }

  private Future<List<String>> act(String verb, @Nullable String database) {
    Future<?> done =
        switch (verb) {
          case "PAUSE" -> local.inTime(local.emptied(database), database);
          case "WAIT_CLOSE" -> local.inTime(local.closed(database), database);
          case "KILL" -> local.drop(database);
          case "RECONNECT" -> Future.succeededFuture().onSuccess(now -> pools.reconnect(database));
          case "RESUME" -> Future.succeededFuture().onSuccess(now -> timed.resume(database));
          default -> Future.succeededFuture();
        };
    return verb.equals("RELOAD") ? nodeConfig.reload() : done.map(List.of());
  }
}
