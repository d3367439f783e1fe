package io.pgfleet.proxy;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;
import static java.util.Objects.requireNonNullElseGet;

import io.netty.buffer.ByteBuf;
import io.pgfleet.config.PoolMode;
import io.pgfleet.config.Settings;
import io.pgfleet.config.Target;
import io.pgfleet.pool.Pool;
import io.pgfleet.pool.Rules;
import io.pgfleet.pool.Slot;
import io.pgfleet.session.Conversation;
import io.pgfleet.session.Errand;
import io.pgfleet.session.LinkTerms;
import io.pgfleet.session.Pace;
import io.pgfleet.session.Parameters;
import io.pgfleet.session.ServerParameters;
import io.pgfleet.session.Session;
import io.pgfleet.session.Timing;
import io.pgfleet.wire.Report;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** A server connection: opened, lent to one client or errand at a time, and closed. */
final class Server extends Slot implements Duplex.Party {
  private enum State {
    OPENING,
    FREE,
    /** Running a query of ours. */
    ERRAND,
    LINKED,
    /** Wanted by nobody, and kept until a cancel request for it has landed. */
    CANCELLING,
    CLOSING
  }

  final long id;
  final Chores chores;
  final Leftovers leftovers = new Leftovers();

  private final Proxy proxy;
  private final Order order;
  private final long connectedAtMillis = System.currentTimeMillis();
  private State state = State.OPENING;
  private @Nullable ServerOpening opening;
  private @Nullable Duplex duplex;
  private @Nullable Conversation talk;
  private @Nullable Client client;
  private @Nullable Session session;

  /** Told of the close, while this is its pool's listening connection. */
  private @Nullable Runnable deafened;

  /** What it last said to a session that had set nothing. */
  private WelcomeCache.Welcome baseline = new WelcomeCache.Welcome(Map.of(), Parameters.NONE);

  /** Cancel requests that wait until the server has got to the client's own request. */
  private @Nullable CompletableFuture<Void> postponedCancel;

  /** Whether it is between two loops, where neither may act on what happens to it. */
  private volatile boolean inTransit;

  private PoolMode mode = PoolMode.SESSION;
  private byte[] key = new byte[8];
  private boolean admitted;
  private boolean proven;
  private boolean wasStandby;

  private boolean needsReset;

  /** Whether a pinned client has left its state on it. */
  private boolean dirty;

  private int cancels;

  Server(Proxy proxy, Order order) {
    super(order);
    this.proxy = proxy;
    this.order = order;
    id = proxy.serial.incrementAndGet();
    chores = new Chores(this, order);
  }

  Listener listener() {
    return proxy.listeners().get(lane().index());
  }

  Duplex duplex() {
    return requireNonNull(duplex);
  }

  Conversation talk() {
    return requireNonNull(talk);
  }

  private WelcomeCache welcomes() {
    return Upstream.of(lane().pool()).welcomes;
  }

  boolean has(Parameters parameters) {
    return talk().parameters().tracked().equals(parameters);
  }

  @Override
  protected void connect() {
    opening = new ServerOpening(this, order, listener(), isBudgeted());
    opening.start();
  }

  void loggedIn(Duplex socket, ServerParameters parameters, byte[] cancelKey) {
    opening = null;
    duplex = socket;
    key = cancelKey;
    talk = new Conversation(socket, Upstream.of(lane().pool()).terms(order.rules()), parameters);
    socket.handTo(this);
    chores.runConnectQuery(this::admit, () -> {});
  }

  private void admit() {
    Map<String, String> reported = talk().parameters().reported();
    Target target = order.rules().target();
    // The last health check may be from before a restart in another role.
    if (target.writes()
        && !target.fits(
            "on".equals(reported.get("in_hot_standby")),
            "on".equals(reported.get("default_transaction_read_only")))) {
      close("the server is read-only");
      return;
    }
    baseline = WelcomeCache.Welcome.of(talk().parameters());
    wasStandby = talk().parameters().isHotStandby();
    if (order.owner() == null && closeReason() == null) {
      welcomes().loggedIn(baseline);
    }
    admitted = true;
    state = State.FREE;
    opened(pid());
  }

  void loginFailed(@Nullable Duplex socket, Report report, boolean refused) {
    opening = null;
    duplex = socket;
    state = State.CLOSING;
    if (!report.code().equals(Report.PROTOCOL_VIOLATION)) {
      Journal.LOG.warn(
          "{} server login failed: {} {}", label(), report.severity(), report.message());
    }
    Journal.closing(
        proxy.config(),
        this::label,
        order.owner() != null && refused ? "login failed" : report.message(),
        connectedAtMillis);
    proxy.incidents().count("server", report.message(), true, false);
    failed(report, refused);
    withdraw();
    if (socket == null || !socket.channel.isActive()) {
      ended();
    } else {
      socket.handTo(this);
      Parting.idle(socket, listener(), false);
    }
  }

  /** As {@link #prepareFor}, after finding out what a new session would be told now. */
  void prepareForLogin(Client borrower, long now) {
    WelcomeCache welcomes = welcomes();
    if (!proven || !welcomes.isInDoubt(now)) {
      prepareFor(borrower, borrower.sessionWith(defaults()), now);
      return;
    }
    client = borrower;
    // A RESET would undo what connect_query has set.
    boolean resets = order.rules().database().values().get(Settings.CONNECT_QUERY).isEmpty();
    Parameters plain = resets ? Parameters.NONE : baseline.defaults();
    Session blank = new Session(plain, Parameters.NONE);
    welcomes.checks.incrementAndGet();
    chores.run(
        talk().align(blank),
        errand -> {
          welcomes.checks.decrementAndGet();
          if (errand != null && errand.error() != null) {
            close("another client's settings cannot be undone");
          } else if (errand != null) {
            talk().parameters().assume(plain);
            WelcomeCache.Welcome latest = WelcomeCache.Welcome.of(talk().parameters());
            welcomes.checked(baseline, latest);
            baseline = latest;
            if (client == null) {
              free(System.nanoTime());
            } else {
              session = borrower.sessionWith(defaults());
              align(session, System.nanoTime());
            }
          }
        });
  }

  private Parameters defaults() {
    WelcomeCache.Welcome known = order.owner() == null ? welcomes().get() : null;
    return requireNonNullElse(known, baseline).defaults();
  }

  /** Tests the connection if it has long been idle, and gives it the client's parameters. */
  void prepareFor(Client borrower, Session its, long now) {
    client = borrower;
    session = its;
    Rules rules = lane().pool().rules();
    if (now - idleSince() <= rules.checkDelay() || order.owner() != null) {
      align(its, now);
      return;
    }
    String query = rules.config().get(Settings.SERVER_CHECK_QUERY);
    chores.run(
        talk().ask(query.equals("<empty>") ? "\n" : query),
        errand -> {
          if (errand != null && errand.error() != null) {
            close("test query failed");
          } else if (errand != null) {
            align(its, System.nanoTime());
          }
        });
  }

  private void align(Session its, long now) {
    Parameters asked = its.parameters();
    if (has(asked) || client == null) {
      prepared(asked, now);
      return;
    }
    chores.soil();
    if (client.corrections() != null && talk().differsOnlyInName(its)) {
      // That goes with the client's first message, if it comes to a link.
      prepared(asked, now);
      return;
    }
    chores.run(
        talk().align(its),
        errand -> {
          Report error = errand == null ? null : errand.error();
          if (error != null
              && proven
              && (error.code().equals("57014") || error.message().contains("temp_buffers"))) {
            close("another client's settings cannot be undone");
            return;
          }
          if (error != null && client != null) {
            // The query is one transaction, so the server is as it was, and only the client is at
            // fault.
            Client faulty = client;
            client = null;
            faulty.unlinked(System.nanoTime());
            faulty.guest().dismiss(error.message(), error);
          } else if (errand != null && error == null) {
            talk().aligned(its, asked, client == null ? null : client.corrections());
          }
          if (errand != null) {
            prepared(asked, System.nanoTime());
          }
        });
  }

  private void prepared(Parameters asked, long now) {
    if (client == null) {
      free(now);
    } else {
      client.prepared(this, asked, now);
    }
  }

  void link(Guest guest, LinkTerms terms) {
    duplex().chargeTo(guest.memory);
    state = State.LINKED;
    mode = terms.mode();
    chores.soil();
    needsReset = mode == PoolMode.SESSION || lane().pool().rules().alwaysResets();
    talk().link(requireNonNull(session), guest.duplex, terms, lane().counters());
    guest.duplex.flush();
  }

  /** Runs {@code auth_query}, and goes back to the pool. */
  void lookUp(String query, String user, Consumer<@Nullable Errand> result) {
    Runnable ask =
        () ->
            chores.run(
                talk().ask(query, user),
                errand -> {
                  if (errand != null) {
                    free(System.nanoTime());
                  }
                  result.accept(errand);
                });
    chores.cleanse(ask, () -> result.accept(null));
  }

  /** Becomes its pool's listening connection, which hears everything in UTF-8. */
  void listenFor(Consumer<ByteBuf> notifications, Runnable lost, Runnable ready) {
    deafened = lost;
    chores.cleanse(
        () -> {
          chores.soil();
          talk().listen(notifications);
          chores.runOrClose(talk().ask("SET client_encoding = 'UTF8'"), "LISTEN failed", ready);
        },
        () -> {});
  }

  void stopListening() {
    deafened = null;
    talk().listen(null);
    free(System.nanoTime());
  }

  void beginErrand() {
    state = State.ERRAND;
    duplex().flush();
  }

  /**
   * Passes on what the client has sent; {@code hadItsTurn} lets the pool have the server back soon.
   */
  Pace fromClient(ByteBuf in, boolean hadItsTurn, long now) {
    try {
      return talk()
          .fromClient(
              in, lane().pool().isSwitching() || (hadItsTurn && !isKept() && isWantedBack()), now);
    } finally {
      duplex().flush();
    }
  }

  @Override
  public void readable() {
    ByteBuf in = duplex().inbox();
    if (inTransit) {
      return;
    }
    if (state == State.CLOSING) {
      in.skipBytes(in.readableBytes());
      return;
    }
    long now = System.nanoTime();
    Client linked = state == State.LINKED ? client : null;
    try {
      talk().fromServer(in, now);
    } finally {
      if (linked != null) {
        linked.guest().duplex.flush();
      }
    }
    Report farewell = talk().farewell();
    if (farewell != null) {
      end("server conn crashed? " + farewell.message(), null, true);
    } else if (linked != null) {
      readIfClientCanTake();
      if (postponedCancel != null && !talk().isCatchingUpWithClient()) {
        sendPostponedCancel();
      }
      linked.resume(now);
    } else if (state == State.ERRAND && talk().isQuiet()) {
      if (talk().isSettled()) {
        chores.end(true);
      } else {
        close("a query of the pooler's own left a transaction open");
      }
    }
  }

  void readIfClientCanTake() {
    duplex()
        .read(
            state != State.LINKED
                || (requireNonNull(client).guest().duplex.isWritable()
                    && !talk().awaitsThemBeforeReady()));
  }

  @Override
  public void memoryIsShort() {
    if (!inTransit) {
      listener().memory.relieve();
    }
  }

  @Override
  public void writable() {
    if (state == State.LINKED) {
      requireNonNull(client).resume(System.nanoTime());
    }
  }

  /** Whether its client keeps it between transactions. */
  private boolean isKept() {
    return mode == PoolMode.SESSION || !requireNonNull(session).pins().isEmpty();
  }

  /** Whether its client could as well start again on another. */
  boolean canBeReturned() {
    return state == State.LINKED && !isKept() && talk().isUntouched();
  }

  void releaseIfOver(long now) {
    if (state != State.LINKED || !talk().isOver()) {
      return;
    }
    if (talk().isSuspect()) {
      // A cancel request that is still on its way could hit our question.
      if (cancels == 0) {
        inquire(requireNonNull(client).guest());
      }
    } else if (!isKept()) {
      releaseUnused(now);
    }
  }

  private void inquire(Guest guest) {
    new Aftermath(
            this,
            guest,
            requireNonNull(session),
            (verdict, asked) -> {
              long now = System.nanoTime();
              Client linked = client;
              state = State.LINKED;
              talk().endInquest();
              if (linked == null) {
                free(now);
                return;
              }
              linked.inquired(verdict, asked);
              if (isKept()) {
                linked.resume(now);
              } else {
                releaseUnused(now);
              }
            })
        .begin();
  }

  void releaseAfterLogin(long now) {
    unused();
    releaseUnused(now);
  }

  /** Goes back to the pool, after which the client goes on without a server. */
  void releaseUnused(long now) {
    Client last = requireNonNull(client);
    client = null;
    last.unlinked(now);
    free(now);
    last.resume(now);
  }

  /** The client is gone; {@code terminated} says that it took its leave first. */
  void clientLeft(Guest guest, boolean terminated) {
    client = null;
    talk().detach();
    duplex().chargeTo(null);
    if (state == State.CLOSING || state == State.ERRAND) {
      return;
    }
    if (order.owner() != null) {
      end("replication client was closed", null, true);
    } else if (talk().isSettled() && talk().isSuspect() && mode != PoolMode.SESSION) {
      inquire(guest);
    } else if (talk().isSettled()) {
      free(System.nanoTime());
    } else {
      end("client disconnect while server was not ready", null, !terminated);
    }
  }

  private void free(long now) {
    dirty |= session != null && !session.pins().isEmpty();
    if (talk().isMuddled()) {
      closeAtRelease("a client sent a query in the middle of a pipeline");
    }
    talk().unlink();
    session = null;
    duplex().chargeTo(null);
    duplex().read(true);
    if (wasStandby && !talk().parameters().isHotStandby()) {
      wasStandby = false;
      welcomes().promoted();
    }
    if (cancels > 0) {
      state = State.CANCELLING;
      return;
    }
    if (dirty) {
      dirty = false;
      chores.cleanse(() -> free(System.nanoTime()), () -> {});
      return;
    }
    if (talk().takeListens()) {
      chores.runOrClose(talk().ask("UNLISTEN *"), "UNLISTEN failed", () -> free(System.nanoTime()));
      return;
    }
    String reset =
        needsReset && closeReason() == null
            ? lane().pool().rules().config().get(Settings.SERVER_RESET_QUERY)
            : "";
    needsReset = false;
    if (reset.isEmpty()) {
      proven = true;
      state = State.FREE;
      lane().release(this, now);
      return;
    }
    chores.runOrClose(talk().ask(reset), "reset query failed", () -> free(System.nanoTime()));
  }

  /** Cancels the running query. Until that has landed, the connection goes to no other client. */
  CompletionStage<Void> cancel() {
    if (state != State.LINKED) {
      return CompletableFuture.completedFuture(null);
    }
    if (talk().isCatchingUpWithClient()) {
      // It would stop a query of ours, and the client's would then run under the wrong settings.
      postponedCancel = requireNonNullElseGet(postponedCancel, CompletableFuture::new);
      return postponedCancel;
    }
    cancels++;
    return CancelCall.send(listener(), address(), key)
        .thenAccept(
            landed -> {
              cancels--;
              if (!landed) {
                closeAtRelease("a cancel request for it may still arrive");
              }
              if (state == State.CANCELLING) {
                free(System.nanoTime());
              } else if (state == State.LINKED) {
                requireNonNull(client).resume(System.nanoTime());
              }
            });
  }

  private void sendPostponedCancel() {
    CompletableFuture<Void> postponed = postponedCancel;
    postponedCancel = null;
    if (postponed != null) {
      cancel().whenComplete((landed, failure) -> postponed.complete(null));
    }
  }

  /** What to do about a timeout of the linked client's; null if none has passed. */
  @Nullable Runnable overdue(Timeouts timeouts, long now) {
    Timing timing = talk().timing();
    String marked = closeReason();
    String reason = null;
    if (timing.query(now) > timeouts.query()) {
      reason = "query timeout";
    } else if (timing.idleInTransaction(now) > timeouts.idleInTransaction()) {
      reason = "idle transaction timeout";
    } else if (timing.transaction(now) > timeouts.transaction()) {
      reason = "transaction timeout";
    } else if (marked != null
        && (order.owner() != null
            || (talk().isAtRest() && proxy.config().get(Settings.SERVER_FAST_CLOSE)))) {
      reason = marked;
    }
    String due = reason;
    Client linked = client;
    return due == null
        ? null
        : () -> {
          if (Objects.equals(client, linked)) {
            close(due);
          }
        };
  }

  @Override
  protected void moveTo(int loop, Runnable arrived) {
    inTransit = true;
    ChannelMove.start(
        duplex().channel,
        proxy.listeners().get(loop).loop(),
        open -> {
          inTransit = false;
          // What happened on the way is this loop's to deal with.
          if (duplex().inbox().isReadable()) {
            duplex().deliver();
          }
          if (!open) {
            closed(null);
          }
          arrived.run();
        });
  }

  @Override
  protected void close(String reason) {
    end(reason, Report.fatal(reason), true);
  }

  @Override
  public void broke(String reason) {
    close(reason);
  }

  @Override
  protected void sever(String reason) {
    end(reason, Report.of("FATAL", "57P01", "terminating connection because " + reason), false);
    if (duplex != null) {
      duplex.channel.close();
    }
  }

  /** Whether it is still doing the work of a client that has left. */
  boolean isFinishing() {
    return state == State.CLOSING && talk != null && talk.isWorking();
  }

  /** The one way out. With {@code cancel}, a running query is stopped; otherwise it may finish. */
  private void end(String reason, @Nullable Report report, boolean cancel) {
    if (state == State.CLOSING) {
      return;
    }
    if (opening != null) {
      opening.abort(reason);
      return;
    }
    // A new connection that fails its test would only be replaced by another that does.
    boolean retry = state == State.ERRAND && proven;
    state = State.CLOSING;
    Journal.closing(proxy.config(), this::label, reason, connectedAtMillis);
    proxy.incidents().count("server", reason, !admitted, false);
    if (!admitted) {
      failed(Report.fatal(reason), false);
    }
    withdraw();
    Client last = client;
    client = null;
    if (last != null) {
      last.serverLost(reason, report, retry);
    }
    talk().unlink();
    duplex().chargeTo(null);
    leftovers.clear();
    sendPostponedCancel();
    chores.end(false);
    if (deafened != null) {
      deafened.run();
    }
    if (talk().isWorking() && talk().farewell() == null) {
      Parting.working(
          duplex(),
          listener(),
          talk().canTellServer(),
          cancel ? () -> CancelCall.send(listener(), address(), key) : null);
    } else {
      Parting.idle(duplex(), listener(), talk().canTellServer());
    }
  }

  @Override
  public void closed(@Nullable Throwable cause) {
    if (inTransit) {
      return;
    }
    if (!listener().loop().inEventLoop()) {
      listener().execute(() -> closed(cause));
      return;
    }
    close(Journal.lossOfServer(cause));
    ended();
  }

  /** How long its client's transaction has run. Another thread may be a moment behind. */
  long transactionNanos(long now) {
    return state == State.LINKED ? talk().timing().transaction(now) : 0;
  }

  int cancelsInFlight() {
    return cancels + (postponedCancel == null ? 0 : 1);
  }

  private int pid() {
    return ByteBuffer.wrap(key).getInt();
  }

  String label() {
    Pool.Key pool = lane().pool().key();
    return Journal.label(
        'S',
        id,
        pool.database(),
        pool.user(),
        address().ip() == null ? "unix:" + address().port() : address().toString());
  }

  SocketView view() {
    Pool pool = lane().pool();
    Client linked = client;
    Duplex socket = duplex;
    Conversation conversation = talk;
    InetAddress ip = address().ip();
    long now = System.nanoTime();
    String name =
        switch (state) {
          case OPENING -> "new";
          case FREE -> now - idleSince() > pool.rules().checkDelay() ? "used" : "idle";
          case ERRAND ->
              admitted ? (linked == null && deafened == null ? "tested" : "active") : "new";
          case LINKED -> "active";
          case CANCELLING -> "being_canceled";
          case CLOSING -> "closing";
        };
    return new SocketView(
        true,
        id,
        pool.key().user(),
        pool.key().database(),
        order.owner() instanceof Client owner ? owner.guest().replication : "none",
        name,
        ip == null ? null : new InetSocketAddress(ip, address().port()),
        socket == null ? null : socket.local(),
        address().port(),
        connectedAtMillis,
        SocketView.epochMillis(state == State.FREE ? idleSince() : now),
        0,
        closeReason() != null,
        linked == null ? 0 : linked.guest().id,
        pid(),
        SocketView.tls(socket),
        conversation == null ? "" : SocketView.application(conversation.parameters().tracked()),
        conversation == null ? 0 : conversation.statementCount(),
        0);
  }
}
