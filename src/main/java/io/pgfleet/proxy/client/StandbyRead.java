package io.pgfleet.proxy.client;

import static java.util.Objects.requireNonNull;

import io.pgfleet.endpoint.FreshnessProbe;
import io.pgfleet.endpoint.PrimaryState;
import io.pgfleet.endpoint.ReplayPosition;
import io.pgfleet.endpoint.Sighting;
import io.pgfleet.parameters.Parameters;
import io.pgfleet.pool.CloseCause;
import io.pgfleet.pool.CloseReason;
import io.pgfleet.pool.Lane;
import io.pgfleet.pool.Pool;
import io.pgfleet.pool.Slot;
import io.pgfleet.pool.StandbyRoutes;
import io.pgfleet.pool.Waiter;
import io.pgfleet.protocol.ClientSession;
import io.pgfleet.proxy.server.ServerConnection;
import io.pgfleet.proxy.server.ServerPreparation;
import io.pgfleet.stats.ReadEvent;
import io.pgfleet.stats.Stat;
import io.pgfleet.stats.StayReason;
import io.pgfleet.wire.MessageSink;
import java.util.List;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/**
 * Takes one client's plain read to a standby that has every commit that the primary had
 * acknowledged when the read arrived, or else, within {@code standby_wait}, to the primary.
 */
final class StandbyRead extends Waiter implements ServerPreparation.Borrower {
  /** How long a client avoids standbys after one has refused its settings. */
  private static final long AVOID_NANOS = TimeUnit.SECONDS.toNanos(5);

  final ClientReads reads;
  private final PooledClient client;
  private final PoolMembership membership;
  private final StandbyGate gate;

  private @Nullable FreshnessProbe probe;
  private long arrivedAt;
  private long deadline;

  /** The number of the first probe query that began after the read had arrived. */
  private long number;

  /** What a standby must have replayed; null until the primary has said. */
  private @Nullable PrimaryState required;

  /** The sighting which showed that the chosen standby had replayed enough. */
  private @Nullable Sighting seen;

  private @Nullable ReplayPosition chosen;

  /** Whether the gate has it among the reads that a standby may be running. */
  boolean watched;

  /** The standby's lane in which the read is enrolled, and its application there. */
  private @Nullable Lane lane;

  private String application = "";
  private @Nullable ServerConnection preparing;
  private long avoidUntil;
  private int turn;

  StandbyRead(PooledClient client, long now) {
    this.client = client;
    reads = client.reads;
    membership = client.membership;
    gate = client.connection().loop.standbyGate;
    avoidUntil = now;
  }

  /** Runs a step for the gate, and closes the client if the step fails. */
  void attempt(Runnable step) {
    client.connection().attempt(step);
  }

  long deadline() {
    return deadline;
  }

  /** Begins to wait, or says why the read goes to the primary at once. */
  @Nullable StayReason begin(StandbyRoutes standbys, long now) {
    FreshnessProbe asked = standbys.probe();
    if (isSerializable()) {
      return StayReason.SERIALIZABLE;
    } else if (asked == null
        || !asked.works(now)
        || !reads.read().knowsRole(false)
        || standbys.routes().stream().noneMatch(route -> route.pool().isOpen(now))) {
      return StayReason.NO_STANDBY;
    } else if (standbys.routes().stream().allMatch(route -> route.position().isLagging())) {
      asked.askNowAndThen(now);
      return StayReason.LAGGING;
    } else if (now - avoidUntil < 0 || !reads.read().shape().triesStandby()) {
      return StayReason.TROUBLE;
    }
    client.become(ClientState.AWAITING_STANDBY);
    probe = asked;
    arrivedAt = now;
    deadline = now + asked.waitNanos;
    required = null;
    gate.add(this, asked, now);
    number = asked.ask();
    return null;
  }

  /**
   * Whether the client's transactions are serializable. A standby runs nothing in that mode, not
   * even the SET that would end it.
   */
  private boolean isSerializable() {
    return "serializable".equalsIgnoreCase(reads.parameters().get("default_transaction_isolation"));
  }

  /** Sends the read to the least busy of the fresh standbys, if there is one. */
  void look(Runnable wake, long now) {
    if (client.state() != ClientState.AWAITING_STANDBY) {
      return;
    }
    FreshnessProbe asked = requireNonNull(probe);
    asked.onNews(wake);
    StandbyRoutes standbys = membership.pool().standbyRoutes();
    if (standbys == null || !asked.equals(standbys.probe()) || !asked.works(now)) {
      giveUp(StayReason.NO_STANDBY, now);
      return;
    }
    PrimaryState latest = asked.latest();
    if (required == null && latest != null && latest.number() >= number) {
      required = latest;
    }
    Pool fresh = required == null ? null : choose(standbys.routes(), required, now);
    if (fresh != null) {
      client.become(ClientState.STANDBY_QUEUED);
      enrol(fresh.lane(membership.lane().index())).acquire(this, now);
    }
  }

  private @Nullable Pool choose(
      List<StandbyRoutes.Destination> routes, PrimaryState primary, long now) {
    Pool best = null;
    int least = Integer.MAX_VALUE;
    turn = (turn + 1) % Math.max(1, routes.size());
    for (int i = 0; i < routes.size(); i++) {
      StandbyRoutes.Destination route = routes.get((turn + i) % routes.size());
      Sighting sighting = route.position().reached(primary, arrivedAt);
      int load = routes.size() == 1 ? 0 : route.pool().busy() + route.pool().waiting();
      if (sighting != null && load < least && route.pool().isOpen(now)) {
        best = route.pool();
        least = load;
        seen = sighting;
        chosen = route.position();
      }
    }
    return best;
  }

  private Lane enrol(Lane next) {
    String name = client.usage.application().name();
    if (!next.equals(lane) || !name.equals(application)) {
      leave();
      next.enrol(this, name);
      lane = next;
      application = name;
    }
    return next;
  }

  /** Leaves the standby's lane. The read must not be waiting there. */
  void leave() {
    if (lane != null) {
      lane.enrol(this, null);
      lane = null;
    }
  }

  /** Whether the connection is to the server that was seen, and was open by then. */
  private boolean wasSeen(ServerConnection server) {
    Sighting sighting = requireNonNull(seen);
    return server.openedAt() - sighting.askedAt() < 0 && server.standbyIdentity.isOf(sighting);
  }

  boolean mayUse(ServerConnection server) {
    return wasSeen(server)
        && server.dueCloseCause() == null
        && requireNonNull(probe).works(client.nanoTime())
        && !server.catalog.hasOldDefaults()
        && reads.isPlainByCatalogOf(server, client.nanoTime());
  }

  @Override
  protected boolean prefers(Slot slot) {
    ServerConnection server = (ServerConnection) slot;
    return wasSeen(server) && server.has(reads.parameters());
  }

  @Override
  protected void serve(Slot slot, long now) {
    ServerConnection server = (ServerConnection) slot;
    client.become(ClientState.STANDBY_PREPARING);
    preparing = server;
    server.heldBy(this);
    if (reads.fitsSettingsOf(server)) {
      prepared(reads.parameters(), now);
    } else {
      // A copy, since the client keeps the primary's spelling of its settings.
      server.preparation.align(this, ClientSession.ofNobody(reads.parameters()), now);
    }
  }

  @Override
  public @Nullable MessageSink corrections() {
    return null;
  }

  @Override
  public void prepared(Parameters asked, long now) {
    ServerConnection server = requireNonNull(preparing);
    if (!reads.fitsSettingsOf(server)) {
      avoidUntil = now + AVOID_NANOS;
    } else if (mayUse(server)) {
      sent(now);
      ReadBatch.of(server).start(reads, now);
      return;
    }
    giveUp(now - avoidUntil < 0 ? StayReason.TROUBLE : StayReason.BUSY, now);
    server.release(now);
  }

  @Override
  public void rejected(CloseCause why) {
    long now = client.nanoTime();
    // The fault may be that of the last client's settings, which would then refuse everyone's.
    requireNonNull(preparing)
        .closeAtRelease(CloseReason.UNCLEAN.saying("the standby refuses a client's settings"));
    avoidUntil = now + AVOID_NANOS;
    giveUp(StayReason.TROUBLE, now);
  }

  @Override
  public void serverLost(CloseCause why, boolean untouched) {
    giveUp(StayReason.TROUBLE, client.nanoTime());
  }

  @Override
  protected void refuse(CloseCause why) {

    giveUp(StayReason.NO_STANDBY, client.nanoTime());
  }

  /** Records that a server has the read, which therefore waits no more. */
  void sent(long now) {

    preparing = null;
    gate.remove(this);
    gate.watch(this);
    client.usage.served(now - arrivedAt, now);
  }

  /** Whether a standby has been sent the read, and has not answered it. */
  boolean isAtStandby() {
    return client.state() == ClientState.STANDBY_READING;
  }

  /**
   * Takes the read back to the primary if it waits for a lock on a standby that lags. Only replay
   * can release that lock, and replay may have stopped.
   */
  void takeBackIfStuck(long now) {
    ReadBatch batch = isAtStandby() ? reads.running() : null;
    if (batch == null || batch.runningFor(now) < StandbyGate.WATCH_NANOS) {
      return;
    }
    FreshnessProbe asked = requireNonNull(probe);
    ReplayPosition standby = requireNonNull(chosen);
    if (standby.lockWaits.mayInclude(batch.server().pid(), now)) {
      asked.askNowAndThen(now);
      if (standby.isLagging() || !asked.works(now)) {
        reads.abandon(true);
        membership.lane().counters().reads.count(ReadEvent.TAKEN_BACK);
        reads.goToPrimary(StayReason.TROUBLE, now);
      }
    }
  }

  void timeUp(long now) {
    giveUp(client.state() == ClientState.AWAITING_STANDBY ? StayReason.LATE : StayReason.BUSY, now);
  }

  private void giveUp(StayReason reason, long now) {
    stop();
    client.usage.waited(now - arrivedAt);
    membership.lane().counters().add(Stat.WAIT_NANOS, now - arrivedAt);
    reads.goToPrimary(reason, now);
  }

  /** Ends any wait. A server that is being prepared goes back to its pool when that has ended. */
  void stop() {
    if (lane != null) {
      lane.abandon(this);
    }
    if (preparing != null) {
      preparing.heldBy(null);
    }

    preparing = null;
    gate.remove(this);
  }
}
