package io.pgfleet.proxy;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import io.netty.buffer.ByteBuf;
import io.pgfleet.config.PoolMode;
import io.pgfleet.config.SessionState;
import io.pgfleet.pool.Lane;
import io.pgfleet.pool.Pool;
import io.pgfleet.pool.Slot;
import io.pgfleet.pool.Waiter;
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
import java.util.List;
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
  private final Lane lane;
  private final Upstream upstream;
  private final byte[] key;
  private final boolean replicates;
  private Session session = new Session(Parameters.NONE, Parameters.NONE);
  private State state = State.IDLE;
  private @Nullable Server server;

  /** What it asked for at startup, until it has been welcomed. */
  private @Nullable Greeting greeting;

  private @Nullable Refusal refusal;
  private @Nullable Subscription subscription;
  private List<Hazards.Key> pins = List.of();

  /** Set once it is to be closed between transactions. */
  private @Nullable Report retirement;

  private long requestAt = System.nanoTime();
  private long linkedAt;
  private boolean notified;
  private boolean terminated;

  Client(Guest guest, Pool pool, Greeting greeting) {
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
    Upstream.Welcome welcome = upstream.welcome();
    Parameters asked =
        welcome == null
            ? Parameters.NONE
            : welcome.defaults().with(requireNonNull(greeting).parameters());
    Parameters spelled =
        welcome != null && asked.equals(welcome.defaults()) ? asked : upstream.spelling(asked);
    if (replicates) {
      state = State.WAITING;
      lane.acquireOwn(this, System.nanoTime());
    } else if (welcome == null || (spelled == null && lane.hasIdle())) {
      state = State.WAITING;
      lane.acquire(this, System.nanoTime());
    } else {
      session =
          new Session(requireNonNullElse(spelled, asked), Parameters.of(greeting().parameters()));
      welcome(welcome.reported());
      duplex.deliver();
    }
    duplex.flush();
  }

  private void welcome(Map<String, String> reported) {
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
    advance(requestAt);
  }

  @Override
  public void writable() {
    if (server != null) {
      server.duplex().read(true);
    }
    resume(System.nanoTime());
  }

  /** Goes on with what has been read, from outside a read of this client's. */
  void resume(long now) {
    try {
      advance(now);
    } catch (RuntimeException e) {
      guest.dismiss(Journal.reasonFor(e));
    }
    duplex.tidy();
  }

  private void advance(long now) {
    if (subscription != null && state != State.CLOSED) {
      if (subscription.pendingFor(now) >= 0) {
        readAhead();
        return;
      }
      if (state != State.LINKED || requireNonNull(server).talk().isAtRest()) {
        subscription.deliver(
            requireNonNullElse(session.parameters().get("client_encoding"), "UTF8"));
      }
    }
    switch (state) {
      case IDLE -> awaitRequest(now);
      case LINKED -> relay(requireNonNull(server), now);
      case WAITING, PREPARING -> readAhead();
      case CLOSED -> {}
    }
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
    linked.releaseIfOver(now);
    if (retirement != null
        && state == State.LINKED
        && linked.talk().isAtRest()
        && !duplex.inbox().isReadable()) {
      guest.dismiss(retirement.message(), retirement);
    }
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
      session =
          new Session(
              replicates
                  ? given.talk().parameters().tracked()
                  : given.defaults().with(greeting.parameters()),
              Parameters.of(greeting.parameters()));
    } else {
      lane.counters().add(Stat.WAIT_NANOS, now - waitingSince());
      lane.counters().observe(Span.WAIT, now - waitingSince(), now);
    }
    given.prepareFor(this, session, now);
  }

  /**
   * The server is alive and has this client's parameters; {@code asked} is how they were spelled.
   */
  void prepared(Server given, Parameters asked, long now) {
    if (greeting != null) {
      if (!replicates) {
        upstream.spelled(asked, session.parameters());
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
        duplex,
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
  void inquired(Inquest.Verdict verdict) {
    pin(
        session.pins().stream()
            .map(kind -> guest.proxy().hazards().key(guest, session, kind))
            .toList());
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
      return;
    }
    if (subscription == null) {
      subscription = new Subscription(this, upstream.hub(lane.pool(), guest.listener));
    }
    subscription.change(
        channels,
        () -> {
          ready.run();
          resume(System.nanoTime());
        });
  }

  private void pin(List<Hazards.Key> reasons) {
    guest.proxy().hazards().pin(reasons, 1);
    guest.proxy().hazards().pin(pins, -1);
    pins = reasons;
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
    if (greeting == null && (state == State.WAITING || state == State.PREPARING)) {
      refusal = new Refusal(session, duplex.inbox().readableBytes());
      if (state == State.WAITING) {
        lane.abandon(this);
        state = State.IDLE;
        resume(System.nanoTime());
      }
    }
    return CompletableFuture.completedFuture(null);
  }

  /** Work that ends in Terminate was meant to run, and a direct connection would run it. */
  @Override
  public boolean outlivesSocket() {
    ByteBuf in = duplex.inbox();
    boolean polite =
        greeting == null
            && in.readableBytes() >= Frames.HEADER
            && in.getByte(in.writerIndex() - Frames.HEADER) == Frontend.TERMINATE
            && in.getInt(in.writerIndex() - 4) == 4;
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
    pin(List.of());
    if (subscription != null) {
      subscription.end();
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
    if (subscription != null && subscription.pendingFor(now) >= 0) {
      return subscription.pendingFor(now) > timeouts.waiting()
          ? () -> giveUp("query_wait_timeout")
          : null;
    }
    if (state == State.LINKED && duplex.channel.isActive()) {
      return requireNonNull(server).overdue(timeouts, now);
    } else if (state == State.LINKED) {
      // What looked like a Terminate was the middle of a message, whose end will never come.
      return duplex.inbox().isReadable() && !requireNonNull(server).talk().isQuiet()
          ? null
          : () -> guest.dismiss("client unexpected eof", null);
    } else if (state == State.IDLE) {
      return now - requestAt > timeouts.idle() || !duplex.channel.isActive()
          ? () -> guest.dismiss("client_idle_timeout")
          : null;
    }
    long waited = now - waitingSince();
    if (greeting != null && now - guest.connectedAt > timeouts.login()) {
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
