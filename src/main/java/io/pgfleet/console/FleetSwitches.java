package io.pgfleet.console;

import static java.util.Objects.requireNonNullElse;

import io.pgfleet.budget.Budget;
import io.pgfleet.common.Causes;
import io.pgfleet.config.Settings;
import io.pgfleet.fleet.Fact;
import io.pgfleet.fleet.FleetReplies;
import io.pgfleet.fleet.Member;
import io.pgfleet.fleet.MonotonicCounters;
import io.pgfleet.fleet.Topic;
import io.pgfleet.proxy.server.SocketView;
import io.vertx.core.Future;
import io.vertx.core.json.JsonArray;
import io.vertx.core.json.JsonObject;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.concurrent.TimeUnit;
import java.util.function.Function;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** PAUSE, DISABLE and their like on every node, also on those that join later. */
final class FleetSwitches {
  private static final String PAUSE = "pause";
  private static final String DISABLE = "disable";
  private static final Duration REPLY_TIMEOUT = Duration.ofSeconds(2);

  private final NodeComponents components;
  private final PoolCommands pools;
  private final PauseChecks checks;

  /**
   * By the switch, a colon and the database. Each change raises the number, which is odd for on.
   */
  private final MonotonicCounters switches;

  FleetSwitches(NodeComponents components) {
    this.components = components;
    pools = new PoolCommands(components);
    checks = new PauseChecks(components);
    switches = new MonotonicCounters(components.fleet(), Fact.SWITCHES, this::obey);
    components
        .fleet()
        .requests()
        .answer(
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
                        ? pools.required(word, call)
                        : pools.database(word, call.first()))
                .map(warnings -> new Reply().warnings(warnings).complete("FLEET " + verb)));
  }

  /** The clock orders two changes that were made on the two sides of a split. */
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
      components.pools().flags().disable(database, on);
    } else if (on || components.node().stopping() != NodeControl.Stop.WAIT_FOR_SERVERS) {
      pools.set(database.isEmpty() ? null : database, on);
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

  /**
   * Unless all are {@code needed}, a silent node is only warned of, as it obeys when it is next
   * heard.
   */
  private Future<List<String>> everywhere(String verb, @Nullable String database, boolean needed) {
    return needed
        ? DepartedNodes.awaitCensus(components).compose(counted -> askAll(verb, database, true))
        : askAll(verb, database, false);
  }

  private Future<List<String>> askAll(String verb, @Nullable String database, boolean needed) {
    List<Member> members =
        components.fleet().members().stream()
            .filter(member -> member.presence() != Member.Presence.DEAD)
            .toList();
    Duration timeout =
        verb.isEmpty()
            ? REPLY_TIMEOUT
            : components.config().get(Settings.SWITCH_TIMEOUT).plus(REPLY_TIMEOUT);
    return components
        .fleet()
        .requests()
        .ask(
            members,
            Topic.SWITCHES,
            JsonObject.of("verb", verb, "database", database, "switches", switches.json()),
            timeout)
        .map(
            answers -> {
              List<String> complaints = new ArrayList<>(answers.complaints());
              components.budget().unreachable().stream()
                  .map(Budget.Unreachable::tag)
                  .distinct()
                  .filter(tag -> members.stream().noneMatch(member -> member.tag() == tag))
                  .forEach(
                      tag ->
                          complaints.add(
                              "node "
                                  + Member.nameOf(components.fleet().members(), tag)
                                  + ": "
                                  + FleetReplies.SILENT));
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
          case "PAUSE" -> inTime(pools.emptied(database), database);
          case "WAIT_CLOSE" -> inTime(pools.closed(database), database);
          case "KILL" -> pools.drop(database);
          case "RECONNECT" ->
              Future.succeededFuture().onSuccess(now -> components.pools().reconnect(database));
          default -> Future.succeededFuture();
        };
    return verb.equals("RELOAD") ? components.node().reload() : done.map(List.of());
  }

  private Future<?> inTime(Future<Void> wait, @Nullable String database) {
    return wait.timeout(
            components.config().get(Settings.SWITCH_TIMEOUT).toMillis(), TimeUnit.MILLISECONDS)
        .recover(
            failure ->
                failure instanceof CommandException
                    ? Future.failedFuture(failure)
                    : components
                        .clients()
                        .compose(
                            clients ->
                                Future.failedFuture(
                                    SocketView.blocking(
                                        clients.stream()
                                            .filter(
                                                client ->
                                                    client.link() != 0
                                                        && (database == null
                                                            || client.database().equals(database)))
                                            .toList()))));
  }
}
