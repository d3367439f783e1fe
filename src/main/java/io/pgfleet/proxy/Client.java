package io.pgfleet.proxy;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import io.netty.buffer.ByteBuf;
import io.pgfleet.config.Config;
import io.pgfleet.config.Database;
import io.pgfleet.config.PoolMode;
import io.pgfleet.config.SessionState;
import io.pgfleet.pool.Lane;
import io.pgfleet.pool.Pool;
import io.pgfleet.pool.Slot;
import io.pgfleet.pool.Waiter;
import io.pgfleet.session.Hazard;
import io.pgfleet.session.Inquest;
import io.pgfleet.session.LinkTerms;
import io.pgfleet.session.Pace;
import io.pgfleet.session.Parameters;
import io.pgfleet.session.Refusal;
import io.pgfleet.session.Session;
import io.pgfleet.stats.Span;
import io.pgfleet.stats.Stat;
import io.pgfleet.wire.Backend;
import io.pgfleet.wire.Frames;
import io.pgfleet.wire.Frontend;
import io.pgfleet.wire.Outbox;
import io.pgfleet.wire.Report;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/** A client of a pool: it waits for a server, is linked to one, and lets it go. */
final class Client extends Waiter implements Phase {
  /** How long a client that keeps its pipeline full may keep a server that others wait for. */
  private static final long TURN_NANOS = TimeUnit.MILLISECONDS.toNanos(100);

  /** How long a login waits for a server to confirm what is known of it, before it goes by that. */
  private static final long CHECK_NANOS = TimeUnit.SECONDS.toNanos(1);

  private enum State {
    IDLE,
    WAITING,
    /** It has a server, which is being checked or given its parameters. */
    PREPARING,
    LINKED,
    CLOSED
  }

  private final Guest guest;
  private final Duplex duplex;
  private final Pins pins;
  private final Farewell farewell = new Farewell();
  private Lane lane;
  private Upstream upstream;

  /** The configuration under which its pool was last known to be the right one. */
  private Config config;

  private final byte[] key;
  private final boolean replicates;
  private Session session = new Session(Parameters.NONE, Parameters.NONE);
  private State state = State.IDLE;
  private @Nullable Server server;

  /** What it asked for at startup, until it has been welcomed. */
  private @Nullable Greeting greeting;

  private @Nullable Refusal refusal;
  private @Nullable ClientNotifications notifications;

  /** Set once it is to be closed between transactions. */
  private @Nullable Report retirement;

  private long requestAt = System.nanoTime();
  private long linkedAt;
  private boolean notified;
  private boolean terminated;
  private boolean socketClosed;

  Client(Guest guest, Config config, Pool pool, Greeting greeting) {
    this.config = config;
    pins = new Pins(guest);
    this.guest = guest;
    this.greeting = greeting;
    duplex = guest.duplex;
    lane = pool.lane(guest.listener.index);
    upstream = Upstream.of(pool);
    replicates = greeting.replicates();
    key = guest.proxy().cancels.issue(this, greeting.longKey());
  }

  /** Welcomes the client, after asking a server if only that can say what to tell it. */
  void begin() {
    long now = System.nanoTime();
    WelcomeCache welcomes = upstream.welcomes;
    WelcomeCache.Welcome welcome = welcomes.get();
    if (replicates) {
      state = State.WAITING;
      lane.acquireOwn(this, now);
    } else if (welcome == null
        || (spelled(welcome) == null && lane.hasIdle())
        || (welcomes.isInDoubt(now)
            && (lane.pool().isAtLeisure(now) || welcomes.checks.get() > 0))) {
      state = State.WAITING;
      lane.acquire(this, now);
    } else {
      welcomeAsKnown(welcome);
    }
    duplex.flush();
  }

  /** Its parameters as the server would report them; null if only the server can say. */
  private @Nullable Parameters spelled(WelcomeCache.Welcome welcome) {
    Parameters asked = welcome.defaults().with(greeting().parameters());
    return asked.equals(welcome.defaults()) ? asked : upstream.welcomes.spelling(asked);
  }

  private void welcomeAsKnown(WelcomeCache.Welcome welcome) {
    state = State.IDLE;
    startSession(
        requireNonNullElse(spelled(welcome), welcome.defaults().with(greeting().parameters())));
    welcome(welcome.reported());
    duplex.deliver();
  }

  /** Ends a login's wait for a server, if that was only to confirm what is known. */
  private void stopChecking() {
    WelcomeCache.Welcome welcome = upstream.welcomes.get();
    if (greeting == null
        || replicates
        || welcome == null
        || (state != State.WAITING && state != State.PREPARING)) {
      return;
    }
    if (server == null) {
      lane.abandon(this);
    } else {
      server.clientLeft(guest, true);
      server = null;
    }
    welcomeAsKnown(welcome);
  }

  private void startSession(Parameters parameters) {
    session.end();
    // A replication connection gets its client's parameters at its own startup.
    session =
        new Session(
            parameters,
            replicates ? Parameters.NONE : Parameters.of(greeting().parameters()),
            guest.memory);
    session.weigh();
  }

  private void welcome(Map<String, String> reported) {
    session.welcomed(reported);
    guest.hold(0);
    greeting = null;
    ByteBuf out = duplex.buffer();
    Backend.authentication(out, Backend.AUTH_OK, new byte[0]);
    reported.forEach(
        (name, value) ->
            Backend.parameterStatus(
                out,
                name,
                requireNonNullElse(
                    session.parameters().get(name.toLowerCase(Locale.ROOT)), value)));
    Backend.keyData(out, key);
    Backend.ready(out, Backend.IDLE);
    duplex.flush();
  }

  @Override
  public void readable() {
    requestAt = System.nanoTime();
    if (isQueued() && farewell.hasGivenUp(duplex.inbox(), requestAt)) {
      guest.dismiss("client close request, while its query was still waiting", null);
    } else {
      advance(requestAt);
    }
  }

  /** Whether it has sent a request of which no server has seen anything. */
  private boolean isQueued() {
    return greeting == null && (state == State.WAITING || state == State.PREPARING);
  }

  @Override
  public void drained() {
    if (notifications != null) {
      resume(System.nanoTime());
    }
  }

  @Override
  public void shed() {
    if (state == State.IDLE && !duplex.inbox().isReadable()) {
      session.shed();
    }
  }

  @Override
  public void writable() {
    if (server != null) {
      server.readIfClientCanTake();
    }
    resume(System.nanoTime());
  }

  /** Goes on with what has been read, from outside a read of this client's. */
  void resume(long now) {
    try {
      advance(now);
    } catch (RuntimeException | OutOfMemoryError e) {
      guest.dismiss(Journal.reasonFor(e));
    }
    duplex.tidy();
  }

  /** Runs a step of its own from outside a read, and closes it if that fails. */
  void attempt(Runnable step) {
    try {
      step.run();
    } catch (RuntimeException | OutOfMemoryError e) {
      guest.dismiss(Journal.reasonFor(e));
    }
  }

  private void advance(long now) {
    if (notifications != null && state != State.CLOSED) {
      if (notifications.pendingFor(now) >= 0) {
        awaitNotifications(notifications, now);
        return;
      }
      if (state != State.LINKED || requireNonNull(server).talk().isAtRest()) {
        notifications.deliver();
      }
    }
    switch (state) {
      case IDLE -> awaitRequest(now);
      case LINKED -> relay(requireNonNull(server), now);
      case WAITING, PREPARING -> readAhead();
      case CLOSED -> {}
    }
  }

  /** The listening connection may need the very slot that this client has. */
  private void awaitNotifications(ClientNotifications awaited, long now) {
    readAhead();
    Server linked = linkedServer();
    if (linked != null && awaited.isStarting() && linked.canBeReturned()) {
      linked.releaseUnused(now);
    }
  }

  private ClientNotifications notifications() {
    if (notifications == null) {
      notifications =
          new ClientNotifications(this, session, upstream.hub(lane.pool(), guest.listener));
    }
    return notifications;
  }

  void deafened(Report why) {
    notifications().deafened(why);
  }

  @Nullable Server linkedServer() {
    return state == State.LINKED ? server : null;
  }

  private void readAhead() {
    duplex.read(duplex.inbox().readableBytes() < Guest.READ_AHEAD);
  }

  private void awaitRequest(long now) {
    ByteBuf in = duplex.inbox();
    if (retirement != null && refusal == null) {
      guest.dismiss(retirement.message(), retirement);
      return;
    }
    if (!followConfiguration()) {
      return;
    }
    while (duplex.isWritable() && (refusal != null || in.readableBytes() >= Frames.HEADER)) {
      long mostBytes = upstream.terms(lane.pool().rules()).mostBytes();
      Pace pace = refusal == null ? Pace.GO : refusal.take(in, duplex, mostBytes);
      if (refusal != null) {
        duplex.flush();
        refusal = pace == Pace.GO ? null : refusal;
      } else if (in.getByte(in.readerIndex()) == Frontend.TERMINATE) {
        pace = Pace.LEAVING;
      } else if (Frontend.needsServer(in.getByte(in.readerIndex()))) {
        Frames.bodyLength(in, mostBytes);
        readAhead();
        if (notifications != null && !notifications.admitRequest()) {
          return;
        }
        farewell.waiting(in, requestAt);
        state = State.WAITING;
        notified = false;
        lane.acquire(this, now);
        return;
      } else {
        refusal = Refusal.ofStray();
      }
      if (pace == Pace.LEAVING) {
        leave();
      }
      if (pace != Pace.GO) {
        break;
      }
    }
    readAhead();
  }

  private void relay(Server linked, long now) {
    Pace pace = linked.fromClient(duplex.inbox(), now - linkedAt > TURN_NANOS, now);
    if (pace == Pace.LEAVING) {
      leave();
      return;
    }
    if (pace == Pace.HELD) {
      readAhead();
    } else {
      duplex.read(linked.duplex().isWritable());
    }
    if (linked.talk().awaitsNotifications()) {
      notifications().catchUp();
      awaitNotifications(notifications(), now);
      return;
    }
    linked.releaseIfOver(now);
    if (retirement != null
        && state == State.LINKED
        && linked.talk().isAtRest()
        && !duplex.inbox().isReadable()) {
      guest.dismiss(retirement.message(), retirement);
    }
  }

  /** The configuration has been reloaded. */
  void reconfigured() {
    if (state == State.WAITING && greeting == null && !isInRightPool()) {
      lane.abandon(this);
      state = State.IDLE;
      resume(System.nanoTime());
    } else if (guest.proxy().config().database(guest.database) == null) {
      guest.dismiss("database removed");
    }
  }

  private boolean isInRightPool() {
    Database entry = guest.proxy().config().database(guest.database);
    return entry != null
        && lane.pool().key().user().equals(requireNonNullElse(entry.forcedUser(), guest.user));
  }

  /**
   * Between transactions, goes to the pool that a new login would get, since the entry may force
   * another user now. False if the client had to be closed.
   */
  @SuppressWarnings("ReferenceEquality") // On the query path; a reload makes another object.
  private boolean followConfiguration() {
    Config latest = guest.proxy().config();
    if (latest == config) {
      return true;
    }
    config = latest;
    if (isInRightPool()) {
      return true;
    }
    Database entry = latest.database(guest.database);
    Pool pool =
        entry == null || !session.channels().isEmpty()
            ? null
            : guest
                .proxy()
                .pools()
                .enter(entry, requireNonNullElse(entry.forcedUser(), guest.user));
    if (pool == null) {
      guest.dismiss(entry == null ? "database removed" : "database configuration changed");
      return false;
    }
    if (notifications != null) {
      notifications.end();
      notifications = null;
      session.expectNoChannels(false);
    }
    lane.pool().leave();
    lane = pool.lane(guest.listener.index);
    upstream = Upstream.of(pool);
    return true;
  }

  /** Closes it as soon as it is between transactions. */
  void retire(Report why) {
    retirement = why;
    resume(System.nanoTime());
  }

  /**
   * Whether it is in a transaction, or about to be. A stream of replication never ends, and so does
   * not count.
   */
  boolean isWorking() {
    return server != null && !replicates && (state != State.LINKED || !server.talk().isAtRest());
  }

  boolean isRetiring() {
    return retirement != null;
  }

  private void leave() {
    terminated = true;
    guest.dismiss("client close request", null);
  }

  @Override
  protected boolean prefers(Slot slot) {
    return greeting != null || ((Server) slot).has(session.parameters());
  }

  @Override
  protected void serve(Slot slot, long now) {
    Server given = (Server) slot;
    server = given;
    state = State.PREPARING;
    if (greeting != null) {
      given.prepareForLogin(this, now);
    } else {
      lane.counters().add(Stat.WAIT_NANOS, now - waitingSince());
      lane.counters().observe(Span.WAIT, now - waitingSince(), now);
      given.prepareFor(this, session, now);
    }
  }

  /** Its session, given the parameters that it would have if it had asked for none. */
  Session sessionWith(Parameters defaults) {
    startSession(replicates ? defaults : defaults.with(greeting().parameters()));
    return session;
  }

  /**
   * The server is alive and has this client's parameters; {@code asked} is how they were spelled.
   */
  void prepared(Server given, Parameters asked, long now) {
    if (greeting != null) {
      if (!replicates) {
        upstream.welcomes.spelled(asked, session.parameters());
      }
      welcome(given.talk().parameters().reported());
      if (!replicates) {
        given.releaseAfterLogin(now);
        return;
      }
    }
    if (refusal != null) {
      given.releaseUnused(now);
      return;
    }
    state = State.LINKED;
    linkedAt = now;
    lane.counters().add(Stat.SERVER_ASSIGNMENTS, 1);
    given.link(
        guest,
        replicates
            ? LinkTerms.of(lane.pool().rules().config(), PoolMode.SESSION, SessionState.OFF)
            : upstream.terms(lane.pool().rules()));
    resume(now);
  }

  /** Null until it has been welcomed, when it has been told nothing that could need correcting. */
  @Nullable Outbox corrections() {
    return greeting == null ? duplex : null;
  }

  /**
   * Its last transaction has been looked into. It hears of the end once its channels are listened
   * to.
   */
  void inquired(Inquest.Verdict verdict, Set<Hazard> asked) {
    pins.update(session, requireNonNull(server), asked);
    if (!verdict.refused().isEmpty()) {
      Aftermath.refusal(verdict.refused()).write(duplex.buffer());
    }
    Runnable ready =
        () -> {
          if (verdict.owesReady()) {
            Backend.ready(duplex.buffer(), Backend.IDLE);
          }
          duplex.flush();
        };
    Set<String> channels = verdict.channels();
    if (channels == null) {
      ready.run();
    } else {
      notifications().changed(channels, ready);
    }
  }

  /** The server has gone back to the pool. Call {@link #resume} once others have had their turn. */
  void unlinked(long now) {
    server = null;
    state = State.IDLE;
    requestAt = now;
    duplex.flush();
  }

  /**
   * The server is closing. If none of this client's work had reached it, another can do the work.
   */
  void serverLost(String reason, @Nullable Report report, boolean retry) {
    if (state == State.PREPARING && retry && !replicates) {
      server = null;
      state = State.WAITING;
      lane.retry(this);
    } else {
      guest.dismiss(reason, report);
    }
  }

  @Override
  protected void refuse(Report report) {
    state = State.IDLE;
    if (replicates) {
      guest.dismiss(
          "login failed",
          Report.of("FATAL", report.code(), "server login failed: " + report.message()));
    } else {
      guest.dismiss(report.message(), report);
    }
  }

  /** Cancels what the client is waiting for, and completes when nothing more can come of that. */
  CompletionStage<Void> cancel() {
    if (state == State.LINKED) {
      return requireNonNull(server).cancel();
    }
    boolean awaitsHub =
        state == State.IDLE
            && refusal == null
            && duplex.inbox().isReadable()
            && notifications != null
            && notifications.pendingFor(System.nanoTime()) >= 0;
    if (isQueued() || awaitsHub) {
      refusal = Refusal.ofCancel(session, duplex.inbox());
      if (notifications != null) {
        notifications.cancelled();
      }
      if (state == State.WAITING) {
        lane.abandon(this);
        state = State.IDLE;
      }
      resume(System.nanoTime());
    }
    return CompletableFuture.completedFuture(null);
  }

  /** Work that came with its Terminate was meant to run, and a direct connection would run it. */
  @Override
  public boolean outlivesSocket() {
    socketClosed = true;
    boolean polite = greeting == null && Farewell.endsInTerminate(duplex.inbox());
    if (polite) {
      writable();
    }
    return polite;
  }

  @Override
  public boolean canTell() {
    return state != State.LINKED || requireNonNull(server).talk().canTellClient();
  }

  @Override
  public void end() {
    State was = state;
    state = State.CLOSED;
    guest.proxy().cancels.withdraw(key);
    pins.end();
    if (notifications != null) {
      notifications.end();
    }
    if (was == State.WAITING) {
      lane.abandon(this);
    } else if (server != null) {
      server.clientLeft(guest, terminated);
    }
    session.end();
    server = null;
    lane.pool().leave();
  }

  @Override
  public @Nullable Runnable overdue(Timeouts.Cache cache, long now) {
    Timeouts timeouts = cache.of(guest.user);
    ClientNotifications awaited = notifications;
    if (awaited != null && awaited.pendingFor(now) >= 0) {
      if (state == State.LINKED && awaited.hasWaitedEnough(now)) {
        return () -> attempt(awaited::stopWaiting);
      }
      return awaited.pendingFor(now) > timeouts.waiting()
          ? () -> giveUp("query_wait_timeout")
          : null;
    }
    if (state == State.LINKED && !socketClosed) {
      return requireNonNull(server).overdue(timeouts, now);
    } else if (state == State.LINKED) {
      // What looked like a Terminate was the middle of a message, whose end will never come.
      return duplex.inbox().isReadable() && !requireNonNull(server).talk().isQuiet()
          ? null
          : () -> guest.dismiss("client unexpected eof", null);
    } else if (state == State.IDLE && socketClosed) {
      return () -> guest.dismiss("client unexpected eof", null);
    } else if (state == State.IDLE) {
      return now - requestAt > timeouts.idle() ? () -> guest.dismiss("client_idle_timeout") : null;
    }
    long waited = now - waitingSince();
    if (greeting != null
        && !replicates
        && waited > CHECK_NANOS
        && upstream.welcomes.get() != null) {
      return this::stopChecking;
    } else if (greeting != null && now - guest.connectedAt > timeouts.login()) {
      return () -> giveUp("client_login_timeout (server down)");
    } else if (waited > Math.min(timeouts.query(), timeouts.waiting())) {
      return () -> giveUp(waited > timeouts.query() ? "query_timeout" : "query_wait_timeout");
    }
    return greeting == null && !notified && waited > timeouts.notice() ? this::notifyQueued : null;
  }

  private void giveUp(String reason) {
    guest.dismiss(reason, Report.fatal(reason).withDetail(lane.pool().describe()));
  }

  private void notifyQueued() {
    if (state == State.WAITING) {
      notified = true;
      Report.of(
              "NOTICE",
              "00000",
              "No server connection available in postgres backend, client being queued")
          .write(duplex.buffer());
      duplex.flush();
    }
  }

  Guest guest() {
    return guest;
  }

  byte[] key() {
    return key;
  }

  /** What its own server connection must be opened with, if it replicates. */
  Greeting greeting() {
    return requireNonNull(greeting);
  }

  @Override
  public SocketView view() {
    long now = System.nanoTime();
    String name = state == State.WAITING ? "waiting" : (server == null ? "idle" : "active");
    return guest.view(
        name,
        requestAt,
        state == State.WAITING ? now - waitingSince() : 0,
        server == null ? 0 : server.id,
        SocketView.application(session.parameters()),
        session.statementCount());
  }
}
