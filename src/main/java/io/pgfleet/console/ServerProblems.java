package io.pgfleet.console;

import io.pgfleet.console.Problem.Kind;
import io.pgfleet.endpoint.HealthResult;
import io.pgfleet.pool.DatabaseServers;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.UnaryOperator;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Judges the servers by whether each database can be served. A server that is down is an error only
 * while some database has no other. Only one thread at a time may use this object.
 */
final class ServerProblems {
  static final Duration FAR_BEHIND = Duration.ofSeconds(30);

  /** A standby is unproved for a moment after a start or a promotion. */
  private static final Duration STANDBY_SETTLING = Duration.ofSeconds(5);

  /** A database's primary, and the one before it until that is a standby again. */
  private record Primary(String address, long sinceMillis, @Nullable String former) {}

  private Map<String, Primary> primaries = Map.of();

  /** Databases that share their servers share one problem, which names the first of them. */
  List<Problem> find(
      List<DatabaseServers> databases,
      Map<String, HealthResult> checks,
      UnaryOperator<String> lastError,
      long now) {
    Map<List<Object>, Problem> found = new LinkedHashMap<>();
    Map<String, Primary> next = new HashMap<>();
    Set<String> indispensable = new HashSet<>();
    Set<String> listed = new HashSet<>();
    for (DatabaseServers database : databases) {
      Primary primary = primaryOf(database, now);
      if (primary != null) {
        next.put(database.database(), primary);
      }
      Stream.concat(
              ofDatabase(database),
              database.servers().stream().flatMap(server -> ofServer(database, server, primary)))
          .forEach(
              problem ->
                  found.putIfAbsent(
                      List.of(problem.kind(), problem.subject()),
                      problem.in(database.database(), null)));
      database
          .servers()
          .forEach(server -> (database.isServed() ? listed : indispensable).add(server.address()));
    }
    primaries = next;
    List<Problem> all = new ArrayList<>(found.values());
    checks.forEach(
        (server, check) -> {
          String fails = "Server " + server + " fails its health check: " + lastError.apply(server);
          if (check.state() == HealthResult.State.REFUSING) {
            all.add(
                Problem.warning(
                    Kind.HEALTH_LOGIN,
                    server,
                    "Server " + server + " refuses the health check: " + lastError.apply(server)));
          } else if (check.state() == HealthResult.State.DOWN
              && (indispensable.contains(server) || !listed.contains(server))) {
            all.add(Problem.error(Kind.SERVER_DOWN, server, fails));
          } else if (check.state() == HealthResult.State.DOWN
              && !found.containsKey(List.of(Kind.FAILED_OVER, server))) {
            all.add(
                Problem.warning(
                    Kind.SERVER_DOWN, server, fails + "; other servers serve its databases"));
          }
        });
    return all;
  }

  private @Nullable Primary primaryOf(DatabaseServers database, long now) {
    Primary last = primaries.get(database.database());
    if (!database.target().writes() || database.used().isEmpty()) {
      return last;
    }
    String used = database.used().get(0);
    if (last == null || !last.address.equals(used)) {
      return new Primary(used, now, last == null ? null : last.address);
    }
    boolean rejoined =
        database.servers().stream()
            .anyMatch(
                server ->
                    server.address().equals(last.former)
                        && !server.isDown()
                        && server.finding().standby());
    return rejoined ? new Primary(used, last.sinceMillis, null) : last;
  }

  /** While no server answers at all, their own problems say more. */
  private static Stream<Problem> ofDatabase(DatabaseServers database) {
    if (!database.waits()
        || database.servers().stream().noneMatch(server -> server.finding().isHealthy())) {
      return Stream.empty();
    }
    String roles =
        database.servers().stream()
            .map(server -> server.address() + " is " + condition(server.finding()))
            .collect(Collectors.joining(", "));
    String subject =
        database.servers().stream()
            .map(DatabaseServers.Server::address)
            .collect(Collectors.joining(","));
    return Stream.of(
        database.target().writes()
            ? Problem.error(
                Kind.NO_PRIMARY,
                subject,
                "Database %s has no primary, so its clients must wait: %s"
                    .formatted(database.database(), roles))
            : Problem.error(
                Kind.NO_STANDBY,
                subject,
                "Database %s has no standby that it may use, so its clients must wait: %s"
                    .formatted(database.database(), roles)));
  }

  private static String condition(HealthResult finding) {
    if (!finding.isHealthy()) {
      return finding.state() == HealthResult.State.DOWN ? "down" : "not known";
    }
    return finding.standby()
        ? "a standby"
        : finding.readOnly() ? "read-only" : "a primary that it may not use";
  }

  private static Stream<Problem> ofServer(
      DatabaseServers database, DatabaseServers.Server server, @Nullable Primary primary) {
    String address = server.address();
    Duration lag = server.lag();
    if (server.rival()) {
      return Stream.of(
          Problem.error(
              Kind.TWO_PRIMARIES,
              address,
              "Database %s has two primaries: %s is used, and %s is writable too. Stop that one, or make it a standby"
                  .formatted(database.database(), database.used().get(0), address)));
    } else if (server.isDown()
        && database.isServed()
        && primary != null
        && address.equals(primary.former)) {
      return Stream.of(
          Problem.warning(
              Kind.FAILED_OVER,
              address,
              "Database %s failed over to %s: clients have gone there since %s. The old primary %s is down; rebuild it as a standby"
                  .formatted(
                      database.database(),
                      primary.address,
                      SocketTables.time(primary.sinceMillis),
                      address)));
    } else if (lag != null && lag.compareTo(FAR_BEHIND) >= 0) {
      return Stream.of(
          Problem.warning(
              Kind.STANDBY,
              address,
              "Standby %s is %d s behind its primary".formatted(address, lag.toSeconds())));
    } else if (server.objection() != null) {
      return Stream.of(
          Problem.warning(
                  Kind.STANDBY,
                  address,
                  "Standby " + address + " gets no reads: " + server.objection())
              .after(STANDBY_SETTLING));
    }
    return Stream.empty();
  }
}
