package io.pgfleet.proxy.client;

import static java.util.Objects.requireNonNullElse;

import io.pgfleet.parameters.Parameters;
import io.pgfleet.pool.Lane;
import io.pgfleet.pool.Pool;
import io.pgfleet.pool.Waiter;
import io.pgfleet.protocol.ClientSession;
import io.pgfleet.protocol.ServerProtocol;
import io.pgfleet.protocol.TransactionTiming;
import io.pgfleet.proxy.server.ServerConnection;
import io.pgfleet.sql.ApplicationName;
import io.pgfleet.stats.ApplicationKey;
import io.pgfleet.stats.ApplicationTotals;
import io.pgfleet.stats.Counters;
import io.pgfleet.stats.LatencyKind;
import io.pgfleet.stats.Stat;
import io.pgfleet.wire.Frames;
import java.util.Objects;
import java.util.Set;
import org.apache.commons.lang3.StringUtils;
import org.jspecify.annotations.Nullable;

/** Tracks a client's application, and charges the client's use of the pool to it. */
public final class ClientUsage {
  /** PostgreSQL keeps this many bytes of an application's name. */
  private static final int MAX_NAME_BYTES = 63;

  private final ClientConnection connection;
  private final ClientSession session;
  private final PoolMembership membership;
  private @Nullable Parameters parameters;
  private @Nullable Pool pool;
  private @Nullable String nameInSql;
  private ApplicationKey key = new ApplicationKey("", "", "");
  private @Nullable ApplicationTotals totals;

  /** The lane in which the client waits under {@link #enrolledAs}. */
  private @Nullable Lane lane;

  private @Nullable ApplicationKey enrolledAs;

  /**
   * When the present wait began. A request that returns to the queue keeps its place, so its
   * waiter's own time is older than this.
   */
  private long queuedAt;

  ClientUsage(ClientConnection connection, ClientSession session, PoolMembership membership) {
    this.connection = connection;
    this.membership = membership;
    this.session = session;
  }

  @SuppressWarnings("ReferenceEquality") // On the query path; equal parameters are one object.
  public ApplicationKey application() {
    Pool present = membership.pool();
    if (parameters != session.parameters()
        || pool != present
        || !Objects.equals(nameInSql, session.nameInSql())) {
      nameInSql = session.nameInSql();
      parameters = session.parameters();
      pool = present;
      ApplicationKey next =
          new ApplicationKey(present.key().database(), present.key().user(), name());
      if (!next.equals(key)) {
        key = next;
        totals = null;
      }
    }
    return key;
  }

  /**
   * Returns the application's name without the part that {@code application_name_add_host} adds,
   * which would make each client an application.
   */
  private String name() {
    String whole = rawName();
    String host = " - " + connection.address();
    return Frames.text(
        StringUtils.left(
            whole.endsWith(host) ? whole.substring(0, whole.length() - host.length()) : whole,
            MAX_NAME_BYTES));
  }

  /** Returns the client's {@code application_name} as the client spelled it. */
  String givenName() {
    return Frames.text(StringUtils.left(rawName(), MAX_NAME_BYTES));
  }

  private String rawName() {
    return ApplicationName.asGiven(
        requireNonNullElse(session.parameters().get("application_name"), ""),
        session.nameInSql(),
        session.startup().get("application_name"));
  }

  /** Enrols the client with its application in the lane, before it asks for a server. */
  @SuppressWarnings("ReferenceEquality") // The key is replaced only by one that differs.
  void enrol(Waiter waiter) {
    Lane present = membership.lane();
    if (enrolledAs != application() || lane != present) {
      leave(waiter);
      lane = present;
      enrolledAs = key;
      present.enrol(waiter, key.name());
    }
  }

  void leave(Waiter waiter) {
    if (lane != null) {
      lane.enrol(waiter, null);
      lane = null;
    }
  }

  ApplicationTotals totals() {
    ApplicationKey present = application();
    totals = connection.loop.applications.of(present, totals);
    return totals;
  }

  /** Records that the client's request enters its pool's queue, for the first time or again. */
  void beginWait(long now) {
    queuedAt = now;
  }

  /**
   * Returns the time since {@link #beginWait}, which may be later than the loop's last reading of
   * its clock.
   */
  long presentWait(long now) {
    return Math.max(0, now - queuedAt);
  }

  /** Records that the client's wait has ended with a server connection. */
  void served(long waited, long now) {
    Counters counters = membership.lane().counters();
    counters.add(Stat.WAIT_NANOS, waited);
    counters.observe(LatencyKind.WAIT, waited, now);
    waited(waited);
  }

  /** Records that the client's wait has ended, with a server connection or without. */
  void waited(long nanos) {
    totals().waited += nanos;
  }

  void linkEnds(Link link, long now) {
    addUse(link, totals(), now);
  }

  private static void addUse(Link link, ApplicationTotals sum, long now) {
    ServerProtocol linked = link.protocol();
    if (linked != null) {
      sum.transactions += linked.timing().transactions();
      sum.idleInTransaction += linked.timing().allIdleInTransaction(now);
    }
    sum.held += now - link.heldSince();
  }

  /** Adds the client, with what it has not yet counted, to a copy of its application's totals. */
  public static void addPresentUse(PooledClient client, ApplicationTotals sum, long now) {
    sum.clients++;
    if (client.link.serverOrNull() != null) {
      sum.holding++;
      addUse(client.link, sum, now);
    }
    ReadBatch reading = client.reads.running();
    if (reading != null) {
      sum.holding++;
      sum.held += reading.runningFor(now);
    }
    if (client.isWaiting()) {
      long waited = client.usage.presentWait(now);
      sum.waiting++;
      sum.capped += client.isCapped() ? 1 : 0;
      sum.waited += waited;
      sum.longestWait = Math.max(sum.longestWait, waited);
    }
  }

  /** Returns what the client is running, or null if it has no server connection. */
  public @Nullable Activity activity(PooledClient client, long now) {
    ReadBatch reading = client.reads.running();
    if (reading != null) {
      long ran = reading.runningFor(now);
      return new Activity(
          application(),
          connection.id,
          connection.user,
          connection.remote(),
          reading.server().pid(),
          "active",
          ran,
          ran,
          ran,
          reading.server().protocol().statement(),
          Set.of());
    }
    Link link = client.link;
    ServerConnection server = link.serverOrNull();
    if (server == null) {
      return null;
    }
    ServerProtocol linked = link.protocol();
    TransactionTiming timing = linked == null ? new TransactionTiming() : linked.timing();
    String doing = "active";
    if (linked != null && client.state() == ClientState.RELAYING && linked.isQuiet()) {
      doing =
          linked.isQuietOutsideTransaction()
              ? "idle"
              : linked.isAborted() ? "idle in transaction (aborted)" : "idle in transaction";
    }
    return new Activity(
        application(),
        connection.id,
        connection.user,
        connection.remote(),
        server.pid(),
        doing,
        now - link.heldSince(),
        timing.transaction(now),
        timing.query(now),
        linked == null ? null : linked.statement(),
        Set.copyOf(session.pins()));
  }
}
