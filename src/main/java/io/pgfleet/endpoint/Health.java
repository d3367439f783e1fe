package io.pgfleet.endpoint;

import io.pgfleet.common.Causes;
import io.vertx.core.AsyncResult;
import io.vertx.core.Future;
import io.vertx.pgclient.PgException;
import io.vertx.sqlclient.Row;
import io.vertx.sqlclient.RowSet;
import java.time.Duration;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.LongSupplier;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Owns one health connection for each server, and checks each watched server's role. */
public final class Health {
  private static final Logger LOG = LoggerFactory.getLogger(Health.class);

  /** While clients wait for a role, servers are asked this often. */
  private static final long EAGER_NANOS = TimeUnit.MILLISECONDS.toNanos(150);

  private static final long WARM_UP_MILLIS = 1000;

  private static final List<Capability> ASKED =
      List.of(
          Capability.RECOVERY_STATE,
          Capability.READ_ONLY_DEFAULT,
          Capability.SYSTEM_IDENTIFIER,
          Capability.TIMELINE,
          Capability.START_TIME);

  /**
   * Identifies the check and the session that produced a {@link HealthResult}.
   *
   * @param check the sequence number of the check
   * @param session the sequence number of the health session
   * @param serverStart the server's start time, or empty if the server withholds it
   */
  record Origin(long check, long session, String serverStart) {
    static final Origin NONE = new Origin(0, 0, "");
  }

  private static final class Check {
    final Address address;
    final HealthConnection.Lease lease;
    HealthResult finding = HealthResult.NONE;
    String error = "";
    long askedAt;
    boolean due = true;
    boolean asking;

    Origin origin = Origin.NONE;

    /** Whether the next answer is announced even if it changes nothing. */
    boolean awaited;

    Check(Address address, HealthConnection.Lease lease) {
      this.address = address;
      this.lease = lease;
    }
  }

  private final Function<Address, HealthConnection> connect;
  private final LongSupplier clock;
  private final Consumer<Boolean> changed;
  private final Map<String, HealthConnection> connections = new HashMap<>();
  private final Map<String, Check> checks = new HashMap<>();
  private final Map<List<Address>, ReplicaSet> replicaSets = new HashMap<>();
  private long intervalNanos;
  private long checksBegun;

  /** {@code changed} runs for each new result, with true if it replaces an earlier result. */
  public Health(
      Function<Address, HealthConnection> connect, LongSupplier clock, Consumer<Boolean> changed) {
    this.connect = connect;
    this.clock = clock;
    this.changed = changed;
  }

  /** Returns a lease on the server's single, shared health connection. */
  public HealthConnection.Lease lease(Address address) {
    HealthConnection own = connection(address);
    // A lease can outlive the map's entry, as a fence's does during a pause. It then uses the
    // server's new connection if there is one, and otherwise puts its own back.
    String key = address.toString();
    return new HealthConnection.Lease(() -> connections.computeIfAbsent(key, absent -> own));
  }

  private HealthConnection connection(Address address) {
    return connections.computeIfAbsent(address.toString(), key -> connect.apply(address));
  }

  /**
   * Logs in to a server ahead of its first check, unless the server is already watched. The
   * returned task closes that session again, unless the server is watched by then.
   */
  public Future<Runnable> warmUp(Address address) {
    if (checks.containsKey(address.toString())) {
      return Future.succeededFuture(() -> {});
    }
    connection(address).knownAs(List.of(address.host()));
    HealthConnection.Lease lease = lease(address);
    Runnable end =
        () -> {
          if (!checks.containsKey(address.toString())) {
            lease.close();
          }
        };
    return lease
        .query(Health::query)
        .timeout(WARM_UP_MILLIS, TimeUnit.MILLISECONDS)
        .map(end)
        .otherwise(end);
  }

  private static String query(Set<Capability> missing) {
    return ASKED.stream()
        .map(each -> each.sql(missing))
        .collect(Collectors.joining(", ", "SELECT ", ""));
  }

  public HealthResult finding(Address address) {
    Check check = checks.get(address.toString());
    return check == null ? HealthResult.NONE : check.finding;
  }

  /** Returns the sequence number of the check that began most recently. */
  public long checksBegun() {
    return checksBegun;
  }

  /**
   * Identifies the run of a writable primary, by a check with a higher number than {@code after}.
   * It returns null for any other server. A restart or a promotion changes the result.
   */
  public @Nullable String primaryIdentity(Address address, long after) {
    HealthResult result = finding(address);
    Origin origin = origin(address);
    return result.state() == HealthResult.State.UP && !result.readOnly() && origin.check > after
        ? address + " " + result.timeline() + " " + origin.serverStart
        : null;
  }

  /** Whether two addresses are known to lead to different running servers. */
  public boolean areDifferentServers(Address one, Address other) {
    String start = origin(one).serverStart;
    String otherStart = origin(other).serverStart;
    return !start.isEmpty() && !otherStart.isEmpty() && !start.equals(otherStart);
  }

  Origin origin(Address address) {
    Check check = checks.get(address.toString());
    return check == null ? Origin.NONE : check.origin;
  }

  /** Makes a server's check due, and announces its answer even if that changes nothing. */
  void checkAgain(Address address) {
    Check check = checks.get(address.toString());
    if (check != null) {
      check.due = true;
      check.awaited = true;
    }
  }

  /** Returns the error of a watched server's last failed check, or an empty string. */
  public String lastError(String address) {
    Check check = checks.get(address);
    return check == null ? "" : check.error;
  }

  /** Returns the latest result for each watched server, keyed by address. */
  public Map<String, HealthResult> results() {
    return checks.entrySet().stream()
        .collect(Collectors.toMap(Map.Entry::getKey, check -> check.getValue().finding));
  }

  /** Watches exactly these servers from now on, and runs the checks that are due. */
  public void watch(Collection<Address> servers, Duration interval, boolean eager) {
    Map<String, List<Address>> byAddress =
        servers.stream().distinct().collect(Collectors.groupingBy(Address::toString));
    Set<String> names = byAddress.keySet();
    checks.entrySet().stream()
        .filter(entry -> !names.contains(entry.getKey()))
        .forEach(entry -> entry.getValue().lease.close());
    checks.keySet().retainAll(names);
    connections
        .entrySet()
        .removeIf(entry -> !names.contains(entry.getKey()) && !entry.getValue().hasSession());
    for (List<Address> same : byAddress.values()) {
      Address address = same.get(0);
      connection(address).knownAs(same.stream().map(Address::host).toList());
      checks.computeIfAbsent(address.toString(), key -> new Check(address, lease(address)));
    }
    intervalNanos = Math.min(interval.toNanos(), eager ? EAGER_NANOS : Long.MAX_VALUE);
    replicaSets.forEach(
        (list, set) -> {
          if (!list.stream().map(Address::toString).allMatch(names::contains)) {
            set.retire();
          }
        });
    checkDue();
  }

  /** Returns the replica set of this server list, or null if the list is not followed. */
  public @Nullable ReplicaSet replicaSet(List<Address> servers) {
    return replicaSets.get(servers);
  }

  /** Keeps a {@link ReplicaSet} for each of these lists of watched servers, and for no others. */
  public void follow(Map<List<Address>, ReplicaSet.Requirements> lists, ServerHistory history) {
    replicaSets.forEach(
        (servers, set) -> {
          if (!lists.containsKey(servers)) {
            set.retire();
          }
        });
    replicaSets.keySet().retainAll(lists.keySet());
    lists.forEach(
        (servers, settings) ->
            replicaSets
                .computeIfAbsent(
                    servers,
                    absent -> new ReplicaSet(servers, this, history, () -> changed.accept(false)))
                .follow(settings));
  }

  /** Runs the health checks and standby measurements that are due. */
  public void checkDue() {
    long now = clock.getAsLong();
    replicaSets.values().forEach(set -> set.measureIfDue(intervalNanos, now));
    for (Check check : List.copyOf(checks.values())) {
      if (!check.asking && (check.due || now - check.askedAt >= intervalNanos)) {
        check.asking = true;
        check.due = false;
        check.askedAt = now;
        long number = ++checksBegun;
        // Retry once, since the session may have been terminated while the server stayed up.
        check
            .lease
            .query(Health::query)
            .recover(
                failure ->
                    check.finding.state() == HealthResult.State.UP
                            && !(failure instanceof TimeoutException)
                        ? check.lease.query(Health::query)
                        : Future.failedFuture(failure))
            .onComplete(answer -> found(check, number, answer));
      }
    }
  }

  /** Makes every check due. */
  public void expire() {
    checks.values().forEach(check -> check.due = true);
  }

  private void found(Check check, long number, AsyncResult<RowSet<Row>> answer) {
    Address address = check.address;
    HealthResult before = check.finding;
    boolean awaited = check.awaited;
    check.asking = false;
    check.awaited = false;
    if (answer.succeeded()) {
      Row row = answer.result().iterator().next();
      check.origin =
          new Origin(
              number, connection(address).sessionNumber(), Objects.toString(row.getValue(4), ""));
      check.finding =
          new HealthResult(
              HealthResult.State.UP,
              row.getBoolean(0),
              row.getBoolean(0) || row.getBoolean(1),
              row.getString(2),
              Long.parseLong(row.getString(3), 16),
              connection(address).missing().stream()
                  .map(Capability::toString)
                  .collect(Collectors.joining(",")));
    } else {
      check.error = Causes.root(answer.cause());
      check.finding =
          before.withState(
              answer.cause() instanceof PgException error && !error.getSqlState().startsWith("57P")
                  ? HealthResult.State.REFUSING
                  : HealthResult.State.DOWN);
    }
    if (!check.finding.equals(before)) {
      if (answer.succeeded()) {
        LOG.info(
            "server {} is a {}{}",
            address,
            check.finding.role(),
            check.finding.timeline() == 0 ? "" : " on timeline " + check.finding.timeline());
      } else {
        LOG.warn("the health check of {} failed: {}", address, check.error);
      }
      changed.accept(before.state() != HealthResult.State.UNASKED);
    } else if (awaited) {
      changed.accept(false);
    }
  }
}
