package io.pgfleet.console;

import io.pgfleet.budget.Budget;
import io.pgfleet.budget.Claim;
import io.pgfleet.config.Config;
import io.pgfleet.config.Database;
import io.pgfleet.config.Settings;
import io.pgfleet.console.Problem.Kind;
import io.pgfleet.endpoint.Health;
import io.pgfleet.endpoint.HealthResult;
import io.pgfleet.fleet.Fleet;
import io.pgfleet.fleet.Member;
import io.pgfleet.pool.DatabaseFlags;
import io.pgfleet.pool.Pools;
import io.pgfleet.proxy.Proxy;
import io.pgfleet.stats.QueryLimit;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** Finds what is wrong with a node, its peers and its servers. It runs on the control loop. */
record NodeProblems(
    Proxy proxy,
    Pools pools,
    Budget budget,
    Health health,
    Fleet fleet,
    Lifecycle lifecycle,
    AbsentNodes absent,
    FileWarnings files,
    ServerProblems servers) {
  /** A fence takes a moment to come up, and claims a moment to reach every node. */
  private static final Duration SETTLING = Duration.ofSeconds(2);

  List<Problem> find() {
    List<Problem> found = new ArrayList<>();
    lookAtNodes(found);
    lookAtServers(found);
    lookAtSwitches(found);
    lookAtLimits(found);
    lookAtFiles(found);
    return found;
  }

  static Problem unreachable(String node) {
    return Problem.error(
        Kind.NODE_UNREACHABLE, node, "Node " + node + " is unreachable, and may still be serving");
  }

  private void lookAtNodes(List<Problem> found) {
    String self = fleet.name();
    if (lifecycle.stopping() != null) {
      found.add(
          Problem.warning(
              Kind.DRAINING, self, "Node " + self + " is draining, and takes no new clients"));
    } else if (!lifecycle.isReady()) {
      found.add(
          Problem.warning(
              Kind.STARTING, self, "Node " + self + " is starting, and takes no clients yet"));
    }
    if (fleet.isOutOfTouch()
        && !fleet.hasLeft()
        && absent.states().size() > absent.reported().size()) {
      found.add(
          Problem.warning(
              Kind.REJOINING,
              self,
              "Node "
                  + self
                  + " has stood still or lost its cluster member, and is rejoining the fleet"));
    }
    List<String> missing = fleet.missingSeeds();
    if (!missing.isEmpty()) {
      found.add(
          Problem.warning(
                  Kind.MEMBERS_MISSING,
                  "cluster_members",
                  "Configured members are missing: no node runs at "
                      + String.join(", ", missing)
                      + ". Start them, or take them out of the settings")
              .after(SETTLING));
    }
    absent
        .reported()
        .forEach(
            (node, state) ->
                found.add(
                    state.equals(AbsentNodes.DOWN)
                        ? Problem.error(
                            Kind.NODE_DOWN,
                            node,
                            "Node " + node + " is down; start it, or FLEET EVICT it")
                        : unreachable(node)));
  }

  private void lookAtServers(List<Problem> found) {
    Map<String, HealthResult> checks = health.results();
    found.addAll(
        servers.find(
            pools.databaseServers(), checks, health::lastError, System.currentTimeMillis()));
    Config config = proxy.config();
    boolean noLogin = config.healthUser().isEmpty();
    for (Budget.ServerStatus status : budget.statuses()) {
      String server = status.claim().address();
      if (status.budget() == 0) {
        continue;
      }
      // A server whose databases are all paused is not checked, and needs no fence. Nor does one
      // that is down.
      if (!status.claim().fenced()
          && config.get(Settings.BUDGET_FENCE)
          && (noLogin
              || (checks.containsKey(server)
                  && checks.get(server).state() != HealthResult.State.DOWN))) {
        found.add(
            Problem.warning(
                    Kind.NO_FENCE,
                    server,
                    "The budget of "
                        + server
                        + " has no fence, so a split could exceed it"
                        + (noLogin ? "; set health_check_user" : ""))
                .after(SETTLING));
      }
      int used = backends(status.claim());
      if (used > status.budget()) {
        found.add(
            Problem.error(
                    Kind.BUDGET_EXCEEDED,
                    server,
                    "The budget of %s is exceeded: %d of %d in use"
                        .formatted(server, used, status.budget()))
                .after(SETTLING));
      }
    }
  }

  /** Counts the fleet's backends on a claim's server, without those of nodes that are down. */
  private int backends(Claim own) {
    Set<Integer> dead =
        fleet.members().stream()
            .filter(member -> member.presence() == Member.Presence.DEAD)
            .map(Member::tag)
            .collect(Collectors.toSet());
    Map<Integer, Integer> byNode = new HashMap<>();
    Stream.concat(budget.claims().stream(), fleet.others().stream())
        .filter(
            claim ->
                claim.address().equals(own.address())
                    || (!own.identity().isEmpty() && claim.identity().equals(own.identity())))
        .filter(claim -> !dead.contains(claim.tag()))
        .forEach(claim -> byNode.merge(claim.tag(), claim.pids().size(), Integer::sum));
    budget.unreachable().stream()
        .filter(node -> node.server().equals(own.address()))
        .forEach(node -> byNode.put(node.tag(), node.used()));
    return byNode.values().stream().mapToInt(Integer::intValue).sum();
  }

  private void lookAtSwitches(List<Problem> found) {
    DatabaseFlags switches = pools.flags();
    if (switches.allPaused()) {
      found.add(
          Problem.warning(
              Kind.PAUSED,
              "all databases",
              "All databases are paused, so queries wait for RESUME"));
    }
    for (Database entry : proxy.config().databases()) {
      if (switches.isInTimedPause(entry.name()) && !switches.isPaused(entry.name())) {
        found.add(
            Problem.warning(
                    Kind.PAUSED,
                    entry.name(),
                    "Database "
                        + entry.name()
                        + " is paused until it has a new primary, its time is up, or FLEET RESUME")
                .in(entry.name(), null));
      }
    }
    for (String database : switches.named()) {
      if (switches.isPaused(database)) {
        found.add(
            Problem.warning(
                    Kind.PAUSED,
                    database,
                    "Database " + database + " is paused, so its queries wait for RESUME")
                .in(database, null));
      }
      if (switches.isDisabled(database)) {
        found.add(
            Problem.warning(
                    Kind.DISABLED,
                    database,
                    "Database " + database + " is disabled, so it refuses new clients until ENABLE")
                .in(database, null));
      }
    }
  }

  private void lookAtLimits(List<Problem> found) {
    for (QueryLimit limit : proxy.queryLimits.all()) {
      QueryLimit.Terms terms = limit.terms();
      found.add(
          Problem.warning(
              Kind.QUERY_LIMITED,
              limit.id.toString(),
              "Query %s is %s by %s, until %sFLEET UNLIMIT QUERY %1$s"
                  .formatted(
                      limit.id,
                      terms.maxRunning() == 0
                          ? "blocked"
                          : "limited to " + terms.maxRunning() + " at once on each node",
                      terms.author(),
                      terms.expiresMillis() == 0
                          ? ""
                          : SocketTables.time(terms.expiresMillis()) + " or ")));
    }
  }

  private void lookAtFiles(List<Problem> found) {
    files
        .drift()
        .keySet()
        .forEach(
            file ->
                found.add(
                    Problem.warning(
                            Kind.DRIFT,
                            file + " content",
                            "The content of " + file + " differs between nodes")
                        .after(SETTLING)));
    files
        .watchFailures()
        .get()
        .forEach(
            failure ->
                found.add(
                    Problem.warning(
                        Kind.WATCH_FILES, failure, "A changed file is not in effect: " + failure)));
    files
        .expiringCertificates()
        .forEach(expiry -> found.add(Problem.warning(Kind.CERTIFICATE, expiry, expiry)));
  }
}
