package io.pgfleet.endpoint;

import io.pgfleet.config.Database;
import io.pgfleet.config.HostPort;
import io.pgfleet.config.Settings;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import org.apache.commons.lang3.StringUtils;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Distinguishes an old primary from the server that replaced it. The higher timeline wins. Since
 * timelines can be withheld or equal, the fleet also records the order of the promotions that it
 * sees. Only the control loop may use this class.
 *
 * <p>The {@link ServerHistory} has three numbers for each server of a host list:
 *
 * <ul>
 *   <li>{@code role} rises at each change of role. It is odd for a standby and even for a primary.
 *   <li>{@code promoted} is the rank of the server's last promotion.
 *   <li>{@code replaced} is the rank of the last promotion of another server in the same list. The
 *       server is an old primary while {@code replaced} is higher than {@code promoted}.
 * </ul>
 */
public final class Promotions {
  private static final Logger LOG = LoggerFactory.getLogger(Promotions.class);

  /**
   * An observed promotion raises the rank by this much, and an inferred promotion by 1. A guess by
   * an isolated node therefore cannot outrank what the other nodes observed.
   */
  private static final long SEEN = 1 << 20;

  /**
   * The verdict on the primaries of one host list.
   *
   * @param replaced the old primaries, which must not be used
   * @param settled false while a further health check must show whether a server was promoted
   */
  record Choice(Set<Address> replaced, boolean settled) {}

  /** A server's {@code role}, and how many health checks had begun when this node learned it. */
  private record KnownRole(long role, long checks) {}

  /** A role that this node has seen in one health session. */
  private record Witnessed(long session, boolean standby) {}

  private record Server(Address address, HealthResult finding, Health.Origin origin, String name) {
    Witnessed witnessed() {
      return new Witnessed(origin.session(), finding.standby());
    }

    /** Whether both addresses lead to one running primary. */
    boolean isAliasOf(Server other) {
      return isPrimary()
          && other.isPrimary()
          && !origin.serverStart().isEmpty()
          && origin.serverStart().equals(other.origin.serverStart());
    }

    boolean isPrimary() {
      return finding.isHealthy() && !finding.standby();
    }
  }

  private final Health health;
  private final ServerHistory history;
  private final Map<String, KnownRole> roles = new HashMap<>();
  private final Map<String, Witnessed> witnessed = new HashMap<>();
  private final Set<String> reported = new HashSet<>();

  public Promotions(Health health, ServerHistory history) {
    this.health = health;
    this.history = history;
  }

  /** Records the latest findings of a database's servers, and judges their primaries. */
  Choice judge(Database database, List<Address> addresses) {
    // The key includes the hosts, since a clone under another name has the same system identifier.
    String list =
        String.join(",", new TreeSet<>(database.values().get(Settings.HOST)))
            + ":"
            + StringUtils.join(new TreeSet<>(database.values().ports()), ',')
            + "/";
    List<HealthResult> findings = addresses.stream().map(health::finding).toList();
    boolean allAsked =
        findings.stream().noneMatch(each -> each.state() == HealthResult.State.UNASKED);
    Set<Address> replaced = new HashSet<>();
    boolean settled = true;
    for (String system :
        findings.stream()
            .filter(HealthResult::isHealthy)
            .map(HealthResult::system)
            .distinct()
            .toList()) {
      String cluster = list + system;
      List<Server> servers = serversOf(cluster, system, database, addresses);
      List<Server> primaries = servers.stream().filter(Server::isPrimary).toList();
      primaries.forEach(server -> history.raise(cluster, server.finding.timeline()));
      if (allAsked) {
        noteRoles(cluster, servers);
      }
      for (Server server : primaries) {
        if (isOdd(role(server)) && !server.witnessed().equals(witnessed.get(server.name))) {
          // The fleet has recorded this server as a standby, perhaps after this check ran.
          replaced.add(server.address);
          settled &= server.finding.state() != HealthResult.State.UP || server.address.fallback();
        } else if (isOnOldTimeline(cluster, server) || isReplaced(server)) {
          replaced.add(server.address);
          report(server);
        } else {
          reported.remove(server.name);
        }
      }
    }
    return new Choice(replaced, settled);
  }

  /** Lists a cluster's servers. An unhealthy server may be in any cluster, so it is included. */
  private List<Server> serversOf(
      String cluster, String system, Database database, List<Address> addresses) {
    return addresses.stream()
        .sorted(Comparator.comparing(Address::fallback))
        .map(
            address ->
                new Server(
                    address,
                    health.finding(address),
                    health.origin(address),
                    cluster + "/" + identity(address, database, addresses)))
        .filter(server -> !server.finding.isHealthy() || server.finding.system().equals(system))
        .toList();
  }

  /**
   * Names a server in the history. In a host list, a name with one address stands for one server
   * even if the address changes. Any other name may move between servers, so the address is used.
   */
  private static String identity(Address address, Database database, List<Address> addresses) {
    long ofName =
        addresses.stream()
            .filter(other -> other.host().equals(address.host()) && other.port() == address.port())
            .filter(other -> !other.fallback())
            .count();
    return database.values().get(Settings.HOST).size() > 1 && ofName == 1
        ? new HostPort(address.host(), address.port()).toString()
        : address.toString();
  }

  private void noteRoles(String cluster, List<Server> servers) {
    List<Server> incumbents =
        servers.stream()
            .filter(server -> role(server) > 0 && !isOdd(role(server)) && !isReplaced(server))
            .toList();
    long noted = history.get(cluster + "/timeline");
    List<Server> promoted = new ArrayList<>();
    List<Server> inferred = new ArrayList<>();
    Set<String> visited = new HashSet<>();
    for (Server server : servers) {
      if (server.finding.state() != HealthResult.State.UP || !visited.add(server.name)) {
        continue;
      }
      long before = role(server);
      boolean changed = noteRole(server);
      if (!server.isPrimary() || isOnOldTimeline(cluster, server)) {
        continue;
      }
      long timeline = server.finding.timeline();
      history.raise(cluster + "/timeline", timeline);
      if ((changed && before > 0) || (noted > 0 && timeline > noted)) {
        promoted.add(server);
      } else if (before == 0 && !incumbents.isEmpty() && !isReplaced(server)) {
        // A newly seen primary takes over only if the known primaries are gone.
        List<Server> living = incumbents.stream().filter(Server::isPrimary).toList();
        if (living.isEmpty() && timeline == 0) {
          inferred.add(server);
        } else if (living.stream().noneMatch(server::isAliasOf)
            && living.stream().anyMatch(each -> timeline == 0 || each.finding.timeline() == 0)) {
          history.raise(server.name + "/replaced", 1);
        }
      }
    }
    rank(promoted.isEmpty() ? inferred : promoted, promoted.isEmpty() ? 1 : SEEN, servers);
  }

  /**
   * Records the server's role, and returns whether it changed. Only a check that began after this
   * node learned the recorded role counts, since another node may have looked later. Each session
   * reports a role only once; otherwise nodes that reach different servers at one address would
   * never agree.
   */
  private boolean noteRole(Server server) {
    long role = role(server);
    KnownRole known = roles.get(server.name);
    if (known == null || known.role != role) {
      known = new KnownRole(role, health.checksBegun());
      roles.put(server.name, known);
    }
    long check = server.origin.check();
    if (server.witnessed().equals(witnessed.get(server.name))) {
      return false;
    }
    boolean agrees = role > 0 && isOdd(role) == server.finding.standby();
    if (!agrees && role > 0 && check <= known.checks) {
      health.checkAgain(server.address);
      return false;
    }
    witnessed.put(server.name, server.witnessed());
    if (agrees) {
      return false;
    }
    long next = role == 0 && !server.finding.standby() ? 2 : role + 1;
    roles.put(server.name, new KnownRole(next, check));
    history.raise(server.name + "/role", next);
    return true;
  }

  private void rank(List<Server> promoted, long step, List<Server> servers) {
    if (promoted.isEmpty()) {
      return;
    }
    long highest = 0;
    for (Server server : servers) {
      highest = Math.max(highest, history.get(server.name + "/promoted"));
      highest = Math.max(highest, history.get(server.name + "/replaced"));
    }
    for (Server server : servers) {
      boolean wins =
          promoted.stream()
              .anyMatch(each -> each.name.equals(server.name) || each.isAliasOf(server));
      history.raise(server.name + (wins ? "/promoted" : "/replaced"), highest + step);
    }
  }

  private long role(Server server) {
    return history.get(server.name + "/role");
  }

  private static boolean isOdd(long role) {
    return role % 2 == 1;
  }

  private boolean isOnOldTimeline(String cluster, Server server) {
    return server.finding.timeline() != 0 && server.finding.timeline() < history.get(cluster);
  }

  private boolean isReplaced(Server server) {
    return history.get(server.name + "/replaced") > history.get(server.name + "/promoted");
  }

  private void report(Server server) {
    if (reported.add(server.name)) {
      LOG.warn(
          "server {} is not used, since another server has replaced it as the primary: make it a standby, or give it another name in host to use it as it is",
          server.address);
    }
  }
}
