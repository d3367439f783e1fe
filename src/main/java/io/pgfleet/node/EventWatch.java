package io.pgfleet.node;

import io.pgfleet.budget.Budget;
import io.pgfleet.common.AlignedTimers;
import io.pgfleet.common.ControlLoop;
import io.pgfleet.common.Version;
import io.pgfleet.config.Config;
import io.pgfleet.config.Settings;
import io.pgfleet.console.AbsentNodes;
import io.pgfleet.console.EventLog;
import io.pgfleet.endpoint.Health;
import io.pgfleet.endpoint.HealthResult;
import io.pgfleet.fleet.Fact;
import io.pgfleet.fleet.Fleet;
import io.pgfleet.fleet.Generation;
import io.pgfleet.fleet.Member;
import io.pgfleet.pool.Pools;
import io.pgfleet.proxy.Proxy;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** Logs changes of members, generations, switches, roles and fences, on the control loop. */
final class EventWatch {
  private static final long LOOK_MILLIS = 500;
  private static final int STARTING_LOOKS = 20;
  private static final String UP = "up";

  /** A server's last role is remembered while it is not watched, as during a pause. */
  private static final int MAX_SERVERS = 1000;

  private final ControlLoop control;
  private final Proxy proxy;
  private final Budget budget;
  private final Fleet fleet;
  private final AbsentNodes absent;
  private final Health health;
  private final EventLog log;
  private final FullPoolWatch fullPools;
  private final Map<String, HealthResult> roles = new HashMap<>();
  private final Set<String> failing = new HashSet<>();
  private final Set<String> unfenced = new HashSet<>();
  private Map<String, Integer> looksWithoutFence = Map.of();
  private Map<String, String> members = Map.of();
  private final Set<Integer> draining = new HashSet<>();
  private String generation = "";
  private boolean hasHadFence;

  EventWatch(
      ControlLoop control,
      Proxy proxy,
      Budget budget,
      Fleet fleet,
      AbsentNodes absent,
      Pools pools,
      Health health,
      EventLog log) {
    this.control = control;
    this.proxy = proxy;
    this.budget = budget;
    this.fleet = fleet;
    this.absent = absent;
    this.health = health;
    this.log = log;
    fullPools = new FullPoolWatch(control, proxy, pools, log);
    pools.flags().setListener(this::switched);
  }

  void start(Generation head) {
    generation = head.hash();
    log.add(
        EventLog.Kind.STARTED,
        "release %s, generation %d".formatted(Version.NUMBER, head.number()));
    AlignedTimers.every(control.vertx(), LOOK_MILLIS, this::look);
    fleet.listen(this::lookForDrain);
  }

  private void look() {
    lookAtMembers();
    Map<String, HealthResult> findings = health.results();
    lookAtServers(findings);
    lookAtFences(findings.keySet());
    fullPools.look();
  }

  private void switched(boolean pause, @Nullable String database, boolean on) {
    EventLog.Kind begun = pause ? EventLog.Kind.PAUSE : EventLog.Kind.DISABLE;
    EventLog.Kind ended = pause ? EventLog.Kind.RESUME : EventLog.Kind.ENABLE;
    log.add(on ? begun : ended, database == null ? "all databases" : "database " + database);
  }

  void reconfigured(Generation head) {
    if (head.hash().equals(generation)) {
      log.add(EventLog.Kind.RELOAD, "the node's own settings or files were changed");
    } else {
      log.add(
          EventLog.Kind.PUSH,
          "generation %d by %s: %s"
              .formatted(head.number(), head.author(), String.join("; ", head.change())));
    }
    generation = head.hash();
  }

  /**
   * A node's own event goes with it, so the others log its drain. They look at each announcement,
   * since a drain can be so short that only the goodbye tells of it.
   */
  private void lookForDrain(Member sender) {
    if (Fact.STOPPING.of(sender) && draining.add(sender.tag())) {
      log.add(EventLog.Kind.NODE_DRAINING, "node " + sender.name() + " is draining");
    }
  }

  private void lookAtMembers() {
    draining.retainAll(fleet.members().stream().map(Member::tag).toList());
    if (fleet.isOutOfTouch()) {
      return;
    }
    Map<String, String> now = new HashMap<>(absent.reported());
    fleet.reportedMembers().stream()
        .filter(Member::isHeard)
        .forEach(member -> now.put(member.name(), UP));
    now.remove(fleet.name());
    now.forEach(
        (name, state) -> {
          if (!state.equals(members.get(name))) {
            log.add(
                switch (state) {
                  case UP -> EventLog.Kind.NODE_JOINED;
                  case AbsentNodes.DOWN -> EventLog.Kind.NODE_DOWN;
                  default -> EventLog.Kind.NODE_UNREACHABLE;
                },
                "node " + name + " is " + state);
          }
        });
    members.forEach(
        (name, state) -> {
          if (!now.containsKey(name)) {
            log.add(
                EventLog.Kind.NODE_LEFT,
                "node " + name + (state.equals(UP) ? " has left" : " is no longer listed"));
          }
        });
    members = now;
  }

  private void lookAtServers(Map<String, HealthResult> findings) {
    failing.retainAll(findings.keySet());
    if (roles.size() > MAX_SERVERS) {
      roles.keySet().retainAll(findings.keySet());
    }
    findings.forEach(
        (server, finding) -> {
          if (finding.state() == HealthResult.State.UP) {
            answered(server, finding);
          } else if (finding.state() != HealthResult.State.UNASKED && failing.add(server)) {
            log.add(EventLog.Kind.SERVER_DOWN, "the health check of " + server + " fails");
          }
        });
  }

  private void answered(String server, HealthResult finding) {
    HealthResult before = roles.put(server, finding);
    if (failing.remove(server)) {
      log.add(
          EventLog.Kind.SERVER_UP, "server " + server + " answers again, as a " + finding.role());
    }
    if (before != null && before.standby() && !finding.standby()) {
      log.add(
          EventLog.Kind.PROMOTION,
          "server "
              + server
              + " was a standby, and is now a primary"
              + (finding.timeline() == 0 ? "" : " on timeline " + finding.timeline()));
    }
  }

  /** A fence takes a moment to come up, and a starting node's takes longer. */
  private void lookAtFences(Set<String> watched) {
    unfenced.retainAll(watched);
    Config config = proxy.config();
    Map<String, Integer> without = new HashMap<>();

    for (Budget.ServerStatus status : budget.statuses()) {
      String server = status.claim().address();
      hasHadFence |= status.claim().fenced();
      if (status.claim().fenced() && unfenced.remove(server)) {
        log.add(
            EventLog.Kind.FENCE_RESTORED, "PostgreSQL enforces the budget of " + server + " again");
      } else if (!status.claim().fenced()
          && status.budget() > 0
          && watched.contains(server)
          && config.get(Settings.BUDGET_FENCE)) {
        int times = looksWithoutFence.getOrDefault(server, 0) + 1;
        without.put(server, times);
        if (times >= (hasHadFence ? 2 : STARTING_LOOKS) && unfenced.add(server)) {
          log.add(EventLog.Kind.FENCE_LOST, "PostgreSQL does not enforce the budget of " + server);
        }
      }
    }
    looksWithoutFence = without;
  }
}
