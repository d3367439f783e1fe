package io.pgfleet.console;

import io.pgfleet.budget.Budget;
import io.pgfleet.budget.Claim;
import io.pgfleet.config.Config;
import io.pgfleet.config.Settings;
import io.pgfleet.console.Problem.Kind;
import io.pgfleet.endpoint.HealthResult;
import io.pgfleet.fleet.Member;
import io.pgfleet.pool.DatabaseFlags;
import io.pgfleet.tls.CertificateExpiry;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** What a node sees to be wrong with itself, its peers and its servers. On the control loop. */
final class NodeProblems {
  /** A fence takes a moment to come up, and claims a moment to reach every node. */
  private static final Duration SETTLING = Duration.ofSeconds(2);

  private final NodeComponents components;
  private final List<Problem> found = new ArrayList<>();

  private NodeProblems(NodeComponents components) {
    this.components = components;
  }

  static List<Problem> of(NodeComponents components) {
    NodeProblems node = new NodeProblems(components);
    node.lookAtNodes();
    node.lookAtServers();
    node.lookAtSwitches();
    node.lookAtFiles();
    return node.found;
  }

  static Problem unreachable(String node) {
    return Problem.error(
        Kind.NODE_UNREACHABLE, node, "Node " + node + " is unreachable, and may still be serving");
  }

  private void lookAtNodes() {
    String self = components.fleet().name();
    if (components.node().stopping() != null) {
      found.add(
          Problem.warning(
              Kind.DRAINING, self, "Node " + self + " is draining, and takes no new clients"));
    } else if (!components.node().isReady()) {
      found.add(
          Problem.warning(
              Kind.STARTING, self, "Node " + self + " is starting, and takes no clients yet"));
    }
    AbsentNodes.of(components)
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

  private void lookAtServers() {
    Map<String, ServerCheck> checks = components.node().serverChecks();
    checks.forEach(
        (server, check) -> {
          if (check.state() == HealthResult.State.DOWN) {
            found.add(
                Problem.error(
                    Kind.SERVER_DOWN,
                    server,
                    "Server " + server + " fails its health check: " + check.error()));
          } else if (check.state() == HealthResult.State.REFUSING) {
            found.add(
                Problem.warning(
                    Kind.HEALTH_LOGIN,
                    server,
                    "Server " + server + " refuses the health check: " + check.error()));
          }
        });
    Config config = components.proxy().config();
    boolean noLogin = config.healthUser().isEmpty();
    for (Budget.ServerStatus standing : components.budget().statuses()) {
      String server = standing.claim().address();
      if (standing.budget() == 0) {
        continue;
      }
      // A server whose databases are all paused is not checked, and needs no fence.
      if (!standing.claim().fenced()
          && config.get(Settings.BUDGET_FENCE)
          && (noLogin || checks.containsKey(server))) {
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
      int used = backends(standing.claim());
      if (used > standing.budget()) {
        found.add(
            Problem.error(
                    Kind.BUDGET_EXCEEDED,
                    server,
                    "The budget of %s is exceeded: %d of %d in use"
                        .formatted(server, used, standing.budget()))
                .after(SETTLING));
      }
    }
  }

  /** The fleet's on that claim's server. The claim of a node that is down counts for nothing. */
  private int backends(Claim own) {
    Set<Integer> dead =
        components.fleet().members().stream()
            .filter(member -> member.presence() == Member.Presence.DEAD)
            .map(Member::tag)
            .collect(Collectors.toSet());
    Map<Integer, Integer> byNode = new HashMap<>();
    Stream.concat(components.budget().claims().stream(), components.fleet().others().stream())
        .filter(
            claim ->
                claim.address().equals(own.address())
                    || (!own.identity().isEmpty() && claim.identity().equals(own.identity())))
        .filter(claim -> !dead.contains(claim.tag()))
        .forEach(claim -> byNode.merge(claim.tag(), claim.pids().size(), Integer::sum));
    components.budget().unreachable().stream()
        .filter(node -> node.server().equals(own.address()))
        .forEach(node -> byNode.put(node.tag(), node.used()));
    return byNode.values().stream().mapToInt(Integer::intValue).sum();
  }

  private void lookAtSwitches() {
    DatabaseFlags switches = components.pools().flags();
    if (switches.allPaused()) {
      found.add(
          Problem.warning(
              Kind.PAUSED,
              "all databases",
              "All databases are paused, so queries wait for RESUME"));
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

  private void lookAtFiles() {
    FileDrift.of(components)
        .keySet()
        .forEach(
            file ->
                found.add(
                    Problem.warning(
                            Kind.DRIFT,
                            file + " content",
                            "The content of " + file + " differs between nodes")
                        .after(SETTLING)));
    components
        .node()
        .watchFailures()
        .forEach(
            failure ->
                found.add(
                    Problem.warning(
                        Kind.WATCH_FILES, failure, "A changed file is not in effect: " + failure)));
    CertificateExpiry.warnings(components.proxy().setup().certificates())
        .forEach(expiry -> found.add(Problem.warning(Kind.CERTIFICATE, expiry, expiry)));
  }
}
