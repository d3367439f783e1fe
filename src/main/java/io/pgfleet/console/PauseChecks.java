package io.pgfleet.console;

import static java.util.Objects.requireNonNullElse;

import io.pgfleet.config.Config;
import io.pgfleet.config.Database;
import io.pgfleet.endpoint.Address;
import io.pgfleet.endpoint.DnsCache;
import io.pgfleet.fleet.Fleet;
import io.pgfleet.fleet.Member;
import io.pgfleet.fleet.Topic;
import io.pgfleet.pool.Pools;
import io.vertx.core.Future;
import io.vertx.core.json.JsonObject;
import java.time.Duration;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** Checks a database's name before a fleet-wide pause, and finds the entries that it misses. */
final class PauseChecks {
  private static final Duration REPLY_TIMEOUT = Duration.ofSeconds(2);

  private final NodeConfig nodeConfig;
  private final Pools pools;
  private final DnsCache dns;
  private final Fleet fleet;

  PauseChecks(NodeConfig nodeConfig, Pools pools, DnsCache dns, Fleet fleet) {
    this.nodeConfig = nodeConfig;
    this.pools = pools;
    this.dns = dns;
    this.fleet = fleet;
    fleet.answer(
        Topic.HAS_DATABASE,
        request ->
            Future.succeededFuture(JsonObject.of("used", isUsed(request.getString("database")))));
  }

  private boolean isUsed(String name) {
    return pools.flags().isPaused(name)
        || pools.unordered().stream().anyMatch(pool -> pool.key().database().equals(name));
  }

  /** The {@code *} entry takes any name, so one that no node has in use is surely mistyped. */
  Future<?> mustExist(@Nullable String name) {
    Database database = name == null ? null : nodeConfig.current().database(name);
    if (database == null || !database.automatic()) {
      return Future.succeededFuture();
    }
    List<Member> heard = fleet.heardMembers();
    return fleet
        .requests()
        .ask(heard, Topic.HAS_DATABASE, JsonObject.of("database", name), REPLY_TIMEOUT)
        .compose(
            answers ->
                !answers.failed().isEmpty()
                        || answers.given().values().stream()
                            .anyMatch(answer -> answer.getBoolean("used"))
                    ? Future.succeededFuture()
                    : Future.failedFuture(
                        new CommandException(
                            "no such database: "
                                + name
                                + "; only the * entry would take that name, and no node has it in use")));
  }

  /** Returns the entries that lead to a server of this database, or every entry for null. */
  List<Database> sharingServerWith(@Nullable String name) {
    Config config = nodeConfig.current();
    Database named = name == null ? null : config.database(name);
    Set<String> server = named == null ? Set.of() : places(config, named);
    return config.databases().stream()
        .filter(other -> !other.name().equals(Database.CONSOLE))
        .filter(other -> name == null || !Collections.disjoint(server, places(config, other)))
        .toList();
  }

  /** Returns a warning if other entries still lead to the server of a paused database. */
  List<String> stillServing(@Nullable String name) {
    if (name == null || pools.flags().allPaused()) {
      return List.of();
    }
    List<String> others =
        sharingServerWith(name).stream()
            .map(Database::name)
            .filter(other -> !other.equals(name) && !pools.flags().isPaused(other))
            .toList();
    return others.isEmpty()
        ? List.of()
        : List.of(
            "other entries lead to the same server and are not paused: "
                + CommandTokenizer.brief(String.join(", ", others))
                + ". A switchover would lose their writes; FLEET PAUSE without a name pauses all");
  }

  /** Returns the database's host names, and the addresses that they lead to. */
  private Set<String> places(Config config, Database database) {
    Set<String> places = new HashSet<>();
    database.values().servers().forEach(server -> places.add(server.host() + ":" + server.port()));
    requireNonNullElse(dns.addresses(config, database.values()), List.<Address>of())
        .forEach(address -> places.add(address.toString()));
    return places;
  }
}
