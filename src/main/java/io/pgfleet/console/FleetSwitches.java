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
import java.util.function.Function;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Runs PAUSE, DISABLE and similar commands on every node, also on those that join later. */
final class FleetSwitches {
  private static final String PAUSE = "pause";
  private static final String DISABLE = "disable";
  private static final Duration REPLY_TIMEOUT = Duration.ofSeconds(2);

  private final Fleet fleet;
  private final Pools pools;
  private final NodeConfig nodeConfig;
  private final AbsentNodes absent;
  private final PoolCommands local;
  private final PauseChecks checks;

  /** Each change raises the counter named {@code switch:database}. An odd value means on. */
  private final MonotonicCounters switches;

  FleetSwitches(
      Fleet fleet,
      Pools pools,
      NodeConfig nodeConfig,
      AbsentNodes absent,
      PoolCommands local,
      PauseChecks checks) {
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
          return act(request.getString("verb"), request.getString("database"))
              .map(warnings -> JsonObject.of("warnings", new JsonArray(warnings)));
        });
  }

  List<Command> all() {
    return List.of(
        command(
            "PAUSE",
            "[<db>]",
            database -> checks.mustExist(database).compose(known -> pause(database))),
        command(
            "RESUME",
            "[<db>]",
            database -> set(PAUSE, database, false).everywhere("", database, false)),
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

  private Future<List<String>> pause(@Nullable String database) {
    return set(PAUSE, database, true)
        .everywhere("PAUSE", database, true)
        .map(
            warnings ->
                Stream.concat(warnings.stream(), checks.stillServing(database).stream()).toList())
        .recover(
            failure ->
                set(PAUSE, database, false)
                    .everywhere("", database, false)
                    .transform(
                        resumed ->
                            Future.failedFuture(
                                new CommandException(
                                    "the fleet has resumed: " + Causes.of(failure)))));
  }

  /** Asks every node. Unless all are {@code needed}, a silent node only causes a warning. */
  private Future<List<String>> everywhere(String verb, @Nullable String database, boolean needed) {
    return needed
        ? absent.awaitCensus().compose(counted -> askAll(verb, database, true))
        : askAll(verb, database, false);
  }

  private Future<List<String>> askAll(String verb, @Nullable String database, boolean needed) {
    List<Member> members = fleet.livingMembers();
    Duration timeout =
        verb.isEmpty()
            ? REPLY_TIMEOUT
            : nodeConfig.current().get(Settings.SWITCH_TIMEOUT).plus(REPLY_TIMEOUT);
    return fleet
        .requests()
        .ask(
            members,
            Topic.SWITCHES,
            JsonObject.of("verb", verb, "database", database, "switches", switches.json()),
            timeout)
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
          default -> Future.succeededFuture();
        };
    return verb.equals("RELOAD") ? nodeConfig.reload() : done.map(List.of());
  }
}
