package io.pgfleet.session;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.pgfleet.stats.Counters;
import io.pgfleet.wire.Backend;
import io.pgfleet.wire.Frames;
import io.pgfleet.wire.Frontend;
import io.pgfleet.wire.Outbox;
import io.pgfleet.wire.ProtocolException;
import io.pgfleet.wire.Report;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * One server connection's side of the protocol, from its login to its close: what it holds, what it
 * owes, and to whom. {@link Requests} and {@link Replies} do the reading in each direction.
 */
public final class Conversation {
  /** A server that nobody is linked to keeps no more of its last client's settings in our heap. */
  private static final int MOST_IDLE_SETTING_BYTES = 64 << 10;

  private static final Outbox NOWHERE =
      new Outbox() {
        @Override
        public ByteBuf buffer() {
          return Unpooled.buffer();
        }

        @Override
        public void forward(ByteBuf source, int index, int length) {}
      };

  final Ledger ledger = new Ledger();
  final Outbox toServer;
  final ServerParameters parameters;
  final StatementCache cache = new StatementCache(this);
  final RealNames realNames = new RealNames(this);
  final UnnamedKeeper unnamed = new UnnamedKeeper(this);
  final Timing timing = new Timing();
  final Suspicion suspicion = new Suspicion(this);
  final Prelude prelude = new Prelude(this);
  final DialectTracker dialects = new DialectTracker(this);
  final SequenceGuard sequences = new SequenceGuard(this);
  final ChannelWatch channels = new ChannelWatch(this);
  final ResetWatch resets = new ResetWatch(this);
  final ParameterReports reports = new ParameterReports(this);
  LinkTerms terms;
  Session session;
  Outbox toClient = NOWHERE;
  Counters counters = new Counters();
  byte status = Backend.IDLE;

  /** Counts Syncs, which end the groups of messages that one error can void. */
  long group;

  /** Whether extended messages have been sent that no Sync or query has yet followed. */
  boolean open;

  /** Whether the server is ignoring everything until a Sync that the client has yet to send. */
  boolean skipping;

  /** Requests in flight whose outcome decides how the client's next ones must be translated. */
  int barriers;

  /** Whether anything has been sent since the server was last asked to flush its replies. */
  boolean unflushed;

  /** Whether the linked client has had a ReadyForQuery from this server. */
  boolean answered;

  /** Whether a client that keeps its pipeline full must pause between transactions. */
  boolean yielding;

  /** Whether the client's ReadyForQuery is kept back for an inquest, and whether that has begun. */
  boolean owesReady;

  boolean inquiring;

  /** Whether the server may have settings whose names are unknown. */
  boolean tainted;

  /**
   * Whether it has had a query in the middle of a pipeline, which can leave PostgreSQL 18 in
   * disorder.
   */
  boolean muddled;

  /** Whether it listens to a client's channels. */
  boolean listens;

  /** Takes the notifications, if this is a pool's listening connection. */
  @Nullable Consumer<ByteBuf> ear;

  private final Session nobody = new Session(Parameters.NONE, Parameters.NONE);
  private final Replies replies = new Replies(this);
  private final Requests requests = new Requests(this, replies);

  public Conversation(Outbox toServer, LinkTerms terms, ServerParameters parameters) {
    this.toServer = toServer;
    this.terms = terms;
    this.parameters = parameters;
    session = nobody;
  }

  /** Starts relaying for a client, whose parameters the server must have, but for its name. */
  public void link(Session client, Outbox outbox, LinkTerms linkTerms, Counters counts) {
    session = client;
    toClient = outbox;
    terms = linkTerms;
    counters = counts;
    group++;
    answered = false;
    timing.reset();
    suspicion.clear();
    requests.link();
    channels.link();
    resets.link();
    sequences.link(client);
    realNames.keepOnlyThoseOf(client);
    if (!client.parameters.equals(parameters.tracked())) {
      align(client);
    }
    if (!client.channels.isEmpty()) {
      // Only a server that has the client's channels can say what an UNLISTEN did to them.
      listens = true;
      Frontend.query(toServer.buffer(), Inquest.commands("LISTEN", client.channels));
      sent(
          Frontend.QUERY,
          Audience.NOBODY,
          new Witness() {
            @Override
            public Report explain(Report error) {
              throw new ProtocolException("cannot LISTEN for the client: " + error.message());
            }
          });
      unnamed.lostOnServer();
    }
    if (client.aborted) {
      client.aborted = false;
      ask("BEGIN; EXECUTE \"pgfleet: cancelled while it waited for a connection\"");
    }
  }

  boolean isLinked() {
    return !session.equals(nobody);
  }

  /** The client has left. Its session stays, so that what it left behind can be looked into. */
  public void detach() {
    toClient = NOWHERE;
  }

  /** From here on, what the server says reaches nobody. */
  public void unlink() {
    if (!terms.shared() || parameters.tracked().bytes() > MOST_IDLE_SETTING_BYTES) {
      parameters.doubt();
    }
    if (tainted) {
      tainted = false;
      parameters.assume(parameters.tracked().with(Map.of(Alignment.UNKNOWN, "")));
    }
    detach();
    inquiring = false;
    owesReady = false;
    reports.clear();
    channels.link();
    session = nobody;
  }

  /**
   * Takes as much as it can of what the client has sent.
   *
   * @param wanted whether the server is wanted back at the end of the present transaction
   */
  public Pace fromClient(ByteBuf in, boolean wanted, long now) {
    yielding = wanted;
    return (owesReady && requests.atBoundary()) || inquiring ? Pace.HELD : requests.take(in, now);
  }

  /** Takes as much as it can of what the server has sent. */
  public void fromServer(ByteBuf in, long now) {
    replies.take(in, now);
  }

  /** Whether nothing is owed or half sent, in either direction. */
  public boolean isQuiet() {
    return ledger.isEmpty()
        && !open
        && !skipping
        && requests.atBoundary()
        && replies.atBoundary()
        && !replies.isProbing();
  }

  /** Whether another client could take over now. */
  public boolean isSettled() {
    return status == Backend.IDLE && isQuiet() && replies.farewell() == null;
  }

  /** Whether the client has had its answers, and has no more need of this very server. */
  public boolean isOver() {
    return isBetweenTransactions() && !unnamed.isPinned();
  }

  /** Whether the client has been answered, and has begun nothing since. */
  public boolean isBetweenTransactions() {
    return answered && isSettled();
  }

  /** As {@link #isBetweenTransactions}, and nothing is being asked about the last one. */
  public boolean isAtRest() {
    return isBetweenTransactions() && !owesReady && !inquiring;
  }

  /** Whether the last transactions may have left state behind. */
  public boolean isSuspect() {
    return suspicion.isRaised();
  }

  /** Asks what they left. The client's requests wait until {@link #endInquest}. */
  public Inquest inquire() {
    inquiring = true;
    return new Inquest(this);
  }

  public void endInquest() {
    reports.tell();
    inquiring = false;
    owesReady = false;
  }

  /** Gives the settings that some SQL of ours, which has run, has left on this unlinked server. */
  public Inquest inquireAfter(String sql) {
    byte[] text = sql.getBytes(UTF_8);
    suspicion.suspects.add(Hazard.SET);
    suspicion.settings.addAll(
        new SqlScan().scan(Unpooled.wrappedBuffer(text), 0, text.length, false).settings());
    return new Inquest(this);
  }

  /** Says once that the server still listens for a client that it has served. */
  public boolean takeListens() {
    boolean did = listens;
    listens = false;
    return did;
  }

  /** Gives the body of each notification to the ear; null stops that. */
  public void listen(@Nullable Consumer<ByteBuf> notifications) {
    ear = notifications;
  }

  /** Whether the conversation stands still until {@link #notificationsCaughtUp}. */
  public boolean awaitsNotifications() {
    return channels.isWaiting();
  }

  /** Whether it does so with a ReadyForQuery unread, before which they are due. */
  public boolean awaitsThemBeforeReady() {
    return channels.isAtEndOfTransaction();
  }

  /** Whether the client's expected channels are surely not yet its own. */
  public boolean isListenUncommitted() {
    return channels.isUncommitted();
  }

  /** The pool's listener has the client's channels, and has brought all that was sent to them. */
  public void notificationsCaughtUp() {
    channels.caughtUp();
  }

  /** Whether the client could still go to another server, as nothing of its own has been sent. */
  public boolean isUntouched() {
    return !answered && isSettled() && !isSuspect();
  }

  /** Whether the server is still at what we sent ahead of the client's first request. */
  public boolean isCatchingUpWithClient() {
    return !answered && ledger.audience() == Audience.NOBODY;
  }

  public boolean isMuddled() {
    return muddled;
  }

  /** Whether the server may be working for the client. */
  public boolean isWorking() {
    return !ledger.isEmpty();
  }

  /** Whether a message of ours may be written to the server. */
  public boolean canTellServer() {
    return requests.atBoundary();
  }

  /** Whether a message of ours may be written to the client. */
  public boolean canTellClient() {
    return replies.atBoundary();
  }

  /** The error with which the server said that it is closing. */
  public @Nullable Report farewell() {
    return replies.farewell();
  }

  public ServerParameters parameters() {
    return parameters;
  }

  public Timing timing() {
    return timing;
  }

  public int statementCount() {
    return cache.size();
  }

  /** Sends a simple query of our own. It has ended when the conversation is quiet again. */
  public Errand ask(String sql) {
    Errand errand = new Errand();
    Frontend.query(toServer.buffer(), sql);
    sent(Frontend.QUERY, Audience.NOBODY, errand);
    unnamed.lostOnServer();
    return errand;
  }

  /**
   * As {@link #ask(String)}. In session mode it spares the unnamed statement, which is not kept.
   */
  Errand ask(List<String> statements) {
    if (terms.shared() || !inquiring) {
      return ask(String.join("; ", statements));
    }
    Errand errand = new Errand();
    statements.forEach(sql -> sendStatement(planOf(sql), Audience.NOBODY, errand, errand));
    sendSync(Audience.NOBODY, errand);
    return errand;
  }

  /** As {@link #ask(String)}, with a value for {@code $1}. */
  public Errand ask(String sql, String parameter) {
    Errand errand = new Errand();
    ByteBuf out = toServer.buffer();
    Frontend.parse(out, "", sql);
    Frontend.bind(out, parameter);
    Frontend.execute(out, "");
    Frames.empty(out, Frontend.SYNC);
    for (byte type : new byte[] {Frontend.PARSE, Frontend.BIND, Frontend.EXECUTE, Frontend.SYNC}) {
      sent(type, Audience.NOBODY, errand);
    }
    unnamed.lostOnServer();
    return errand;
  }

  /** Asks the server to take on a client's parameters; {@link #aligned} must follow a success. */
  public Errand align(Session client) {
    return ask(Alignment.statements(parameters.tracked(), client.parameters));
  }

  /** Whether aligning can go with the client's first message: a failure would change no result. */
  public boolean differsOnlyInName(Session client) {
    String name = client.parameters.get("application_name");
    return name != null
        && client.parameters.equals(parameters.tracked().with(Map.of("application_name", name)));
  }

  /** Tells the client of each value that the server spells otherwise than it was told. */
  public void aligned(Session client, Parameters asked, @Nullable Outbox outbox) {
    parameters.assume(asked);
    if (outbox != null) {
      parameters.correct(asked, outbox.buffer());
    }
    client.parameters = parameters.tracked();
    client.weigh();
  }

  /** Enters a request that has been, or is about to be, written. */
  void sent(byte type, Audience audience, @Nullable Witness witness) {
    ledger.add(type, audience, witness);
    open = type != Frontend.SYNC && type != Frontend.QUERY && type != Frontend.FUNCTION_CALL;
    unflushed = open;
    group += type == Frontend.SYNC ? 1 : 0;
  }

  void sendParse(Plan plan, String rawName, Audience audience, @Nullable Witness witness) {
    plan.writeParse(toServer.buffer(), rawName);
    sent(Frontend.PARSE, audience, witness);
  }

  void sendStatement(String sql, Witness each, Witness last) {
    sendStatement(planOf(sql), Audience.ERRORS, each, last);
  }

  /** Runs a statement without touching the client's unnamed statement or portal. */
  void sendStatement(Plan plan, Audience audience, Witness each, Witness last) {
    String name = cache.newName();
    sendParse(plan, name, audience, each);
    Frontend.bindNothing(toServer.buffer(), name);
    sent(Frontend.BIND, audience, each);
    Frontend.execute(toServer.buffer(), name);
    sent(Frontend.EXECUTE, audience, last);
    Frontend.closePortal(toServer.buffer(), name);
    sent(Frontend.CLOSE, audience, null);
    cache.close(name, audience);
  }

  private static Plan planOf(String sql) {
    return Plan.of(sql.getBytes(UTF_8), new byte[2], null, null);
  }

  void sendDescribe(String rawName, Audience audience, @Nullable Witness witness) {
    Frontend.aboutStatement(toServer.buffer(), Frontend.DESCRIBE, rawName);
    sent(Frontend.DESCRIBE, audience, witness);
  }

  void sendClose(String rawName, @Nullable Witness witness) {
    sendClose(rawName, Audience.ERRORS, witness);
  }

  void sendClose(String rawName, Audience audience, @Nullable Witness witness) {
    Frontend.aboutStatement(toServer.buffer(), Frontend.CLOSE, rawName);
    sent(Frontend.CLOSE, audience, witness);
  }

  void sendSync(Audience audience, @Nullable Witness witness) {
    Frames.empty(toServer.buffer(), Frontend.SYNC);
    sent(Frontend.SYNC, audience, witness);
  }

  /**
   * Gives the client an error of ours in its turn. A request that must fail takes its place, so
   * that the server aborts the transaction and skips to the Sync, as for any error.
   */
  void sendFailure(Supplier<Report> error) {
    sendDescribe(
        "pgfleet: refused a request, for the reason that its client was given",
        Audience.ERRORS,
        new Witness() {
          @Override
          public Report explain(Report unknownStatement) {
            return error.get();
          }
        });
  }

  /** Waits for the replies so far, which the server sends only when asked to. */
  Pace hold() {
    if (unflushed) {
      unflushed = false;
      Frames.empty(toServer.buffer(), Frontend.FLUSH);
    }
    return Pace.HELD;
  }

  /** The parameters under which the server reads a statement now; null if they may be changing. */
  @Nullable Parameters planParameters() {
    return replies.parametersMayDiffer()
            || suspicion.suspects.contains(Hazard.SET)
            || tainted
            || dialects.isChanging()
        ? null
        : parameters.tracked().forPlans();
  }

  /** Whether backslashes escape in ordinary string literals. */
  boolean backslashEscapes() {
    return "off".equals(session.parameters.get("standard_conforming_strings"));
  }
}
