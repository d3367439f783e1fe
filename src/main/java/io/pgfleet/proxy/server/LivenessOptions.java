package io.pgfleet.proxy.server;

import io.pgfleet.endpoint.Address;
import io.pgfleet.endpoint.HealthConnection;
import io.pgfleet.net.ConnectionLog;
import io.pgfleet.wire.ErrorOrNotice;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import java.util.stream.Collectors;

/**
 * The startup parameters that make a server notice a dead or vanished node, and which of them each
 * server has refused. For any thread.
 */
public final class LivenessOptions {
  static final String USER_TIMEOUT = "tcp_user_timeout";
  private static final String CHECK_INTERVAL = "client_connection_check_interval";
  private static final Map<String, String> ALL = all();

  /**
   * The groups of parameters, newest first. If a refusal names no parameter, they are given up in
   * this order.
   */
  private static final List<Set<String>> GROUPS =
      List.of(Set.of(CHECK_INTERVAL), Set.of(USER_TIMEOUT), HealthConnection.KEEPALIVES.keySet());

  /**
   * SQLSTATEs for a parameter that is unknown, invalid, fixed or not permitted, and those that
   * PgBouncer and RDS Proxy give.
   */
  private static final Set<String> BAD_PARAMETER =
      Set.of("42704", "22023", "55P02", "42501", ErrorOrNotice.PROTOCOL_VIOLATION, "0A000");

  /** How long a refusal is remembered. It must expire, since a server may be upgraded in place. */
  private static final long MEMORY_NANOS = TimeUnit.MINUTES.toNanos(10);

  private static final int MAX_SERVERS = 1000;

  private record Accepted(Map<String, String> options, long until) {}

  private final Map<String, Accepted> servers = new LinkedHashMap<>();

  private static Map<String, String> all() {
    Map<String, String> all = new HashMap<>(HealthConnection.KEEPALIVES);
    all.put(USER_TIMEOUT, "6000");
    all.put(CHECK_INTERVAL, "500");
    return Map.copyOf(all);
  }

  /** Returns the parameters to send to a server. */
  synchronized Map<String, String> of(Address address) {
    Accepted known = servers.get(address.toString());
    return known == null || System.nanoTime() - known.until >= 0 ? ALL : known.options;
  }

  /** Returns the parameters to try after a refusal, which may not concern them at all. */
  static Map<String, String> after(ErrorOrNotice refusal, Map<String, String> asked) {
    if (!BAD_PARAMETER.contains(refusal.code())) {
      return asked;
    }
    Map<String, String> rest = new HashMap<>(asked);
    boolean named = rest.keySet().removeIf(refusal.message()::contains);
    // PostgreSQL names the parameter. Only a proxy may leave us to find out.
    if (!named
        && (refusal.code().equals(ErrorOrNotice.PROTOCOL_VIOLATION)
            || refusal.code().equals("0A000")
            || !refusal.message().contains("\""))) {
      GROUPS.stream()
          .filter(group -> group.stream().anyMatch(asked::containsKey))
          .findFirst()
          .ifPresent(rest.keySet()::removeAll);
    }
    return Map.copyOf(rest);
  }

  /** Remembers the parameters that a server accepted after it had refused a larger set. */
  synchronized void accepted(Address address, Map<String, String> options) {
    Accepted before =
        servers.put(address.toString(), new Accepted(options, System.nanoTime() + MEMORY_NANOS));
    if (servers.size() > MAX_SERVERS) {
      servers.remove(servers.keySet().iterator().next());
    }
    if (before == null || !before.options.equals(options)) {
      ConnectionLog.LOG.warn(
          "server {} refuses {}: {}",
          address,
          ALL.keySet().stream()
              .filter(name -> !options.containsKey(name))
              .sorted()
              .collect(Collectors.joining(", ")),
          loss(options));
    }
  }

  private static String loss(Map<String, String> options) {
    List<String> losses = new ArrayList<>();
    if (!options.containsKey(CHECK_INTERVAL)) {
      losses.add("a dead node's queries keep their slots until they end");
    }
    if (!options.keySet().containsAll(HealthConnection.KEEPALIVES.keySet())) {
      losses.add(
          "a vanished host's idle backends keep their slots until the server's own keepalives fail");
    }
    if (!options.containsKey(USER_TIMEOUT)) {
      losses.add("backends that write to a vanished host keep their slots until TCP gives up");
    }
    return String.join("; ", losses);
  }

  /** Forgets all refusals, so that every server is sent every parameter again. */
  synchronized void expire() {
    long now = System.nanoTime();
    servers.replaceAll((address, known) -> new Accepted(known.options, now));
  }
}
