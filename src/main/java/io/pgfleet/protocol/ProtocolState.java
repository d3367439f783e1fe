package io.pgfleet.protocol;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.netty.buffer.ByteBuf;
import io.pgfleet.catalog.CatalogWatch;
import io.pgfleet.memory.MemoryAccount;
import io.pgfleet.memory.MemoryHolder;
import io.pgfleet.parameters.Parameters;
import io.pgfleet.parameters.ServerParameters;
import io.pgfleet.parameters.SettingsSql;
import io.pgfleet.sql.Hazard;
import io.pgfleet.stats.Counters;
import io.pgfleet.wire.Backend;
import io.pgfleet.wire.Frames;
import io.pgfleet.wire.Frontend;
import io.pgfleet.wire.Outbox;
import io.pgfleet.wire.Report;
import java.util.EnumSet;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * What the parts of one server connection's conversation share: the ledger, where the protocol
 * stands, and each other. Every request is entered through it.
 */
final class ProtocolState {
  /** Begins a transaction of ours, which a client's default of SERIALIZABLE must not make wait. */
  static final String BEGIN = "BEGIN ISOLATION LEVEL READ COMMITTED";

  final Ledger ledger = new Ledger();
  final Outbox toServer;
  final ServerParameters parameters;
  final CatalogWatch catalog;
  final Scrub scrub;
  final UserCodeTracker userCode = new UserCodeTracker(this);
  final StartupValues startupValues = new StartupValues(this);
  final StatementCache cache = new StatementCache(this);
  final StatementPlacer placer = new StatementPlacer(this);
  final UnnamedStatementTracker unnamed = new UnnamedStatementTracker(this);
  final Timing timing = new Timing();
  final QueryTracker queries = new QueryTracker(this);
  final Suspicion suspicion = new Suspicion(this);
  final RequestPrelude prelude = new RequestPrelude(this);
  final DialectTracker dialects = new DialectTracker(this);
  final SequenceGuard sequences = new SequenceGuard(this);
  final ChannelWatch channels = new ChannelWatch(this);
  final SessionModeScan sessionMode = new SessionModeScan(this);
  final ParameterReports reports = new ParameterReports(this);
  final ReplyReader replies = new ReplyReader(this);
  final RequestReader requests = new RequestReader(this, replies);
  final Set<Residue> residue = EnumSet.noneOf(Residue.class);

  /** The locks, statements and other objects that {@code connect_query} made, which pin nobody. */
  final Set<String> connectQueryState = new HashSet<>();

  LinkTerms terms;
  ClientState session;
  Counters counters = new Counters();
  byte status = Backend.IDLE;

  /** Counts Syncs, which end the groups of messages that one error can void. */
  long group;

  /** Requests in flight whose outcome decides how the client's next ones must be translated. */
  int barriers;

  /** Takes the notifications, if this is a pool's listening connection. */
  @Nullable Consumer<ByteBuf> notificationSink;

  private final ClientState nobody =
      new ClientState(Parameters.NONE, Parameters.NONE, new MemoryHolder(MemoryAccount.NODE, null));
  private SyncGroup syncGroup = SyncGroup.CLOSED;
  private Turn turn = Turn.UNANSWERED;

  /** Whether anything has been sent since the server was last asked to flush its replies. */
  private boolean unflushed;

  ProtocolState(
      Outbox toServer, LinkTerms terms, ServerParameters parameters, CatalogWatch catalog) {
    this.catalog = catalog;
    scrub = new Scrub(this, parameters.tracked());
    this.toServer = toServer;
    this.terms = terms;
    this.parameters = parameters;
    // It belongs to no client, and so is not to be counted in anyone's memory.
    nobody.end();
    session = nobody;
  }

  /** Starts a client's stay, or with null ends it. */
  void link(@Nullable ClientState client) {
    session = client == null ? nobody : client;
    group++;
    advance(Turn.Event.LINKED);
    requests.link();
    channels.link();
    queries.link();
    userCode.link();
    startupValues.link();
    reports.clear();
  }

  boolean isLinked() {
    return !session.equals(nobody);
  }

  Turn turn() {
    return turn;
  }

  void advance(Turn.Event event) {
    turn = turn.after(event);
  }

  SyncGroup syncGroup() {
    return syncGroup;
  }

  boolean isGroupClosed() {
    return syncGroup == SyncGroup.CLOSED;
  }

  /**
   * An error has ended the group, or with {@code skipping} will have at a Sync still to be sent.
   */
  void groupFailed(boolean skipping) {
    syncGroup = skipping ? SyncGroup.SKIPPING : SyncGroup.CLOSED;
  }

  /** Whether nothing is owed or half sent, in either direction. */
  boolean isQuiet() {
    return ledger.isEmpty()
        && isGroupClosed()
        && requests.atBoundary()
        && replies.atBoundary()
        && !replies.isProbing();
  }

  /** Who gets the reply that is being read. What no request asked for is the linked client's. */
  Outbox toClient() {
    Recipient named = ledger.recipient();
    return named != null ? named : session.recipient;
  }

  /** Enters a request that has been, or is about to be, written. */
  void sent(byte type, Audience audience, @Nullable ReplyObserver observer) {
    ledger.add(
        type,
        session.recipient,
        audience,
        observer,
        audience == Audience.NOBODY ? null : queries.entering());
    unflushed = type != Frontend.SYNC && type != Frontend.QUERY && type != Frontend.FUNCTION_CALL;
    syncGroup = unflushed ? SyncGroup.OPEN : SyncGroup.CLOSED;
    group += type == Frontend.SYNC ? 1 : 0;
  }

  /** Enters the end of a COPY, or our probe after one. */
  void mark(byte marker) {
    ledger.add(marker, session.recipient, Audience.NOBODY, null, null);
    unflushed |= marker == Ledger.COPY_END;
  }

  /** Sends a simple query whose replies no client sees. */
  void sendQuery(String sql, ReplyObserver observer) {
    Frontend.query(toServer.buffer(), sql);
    sent(Frontend.QUERY, Audience.NOBODY, observer);
    unnamed.lostOnServer();
  }

  /** Sends a statement of ours as the unnamed one, with no Sync; its parameter is {@code $1}. */
  void sendUnnamed(String sql, @Nullable String parameter, ReplyObserver observer) {
    ByteBuf out = toServer.buffer();
    Frontend.parse(out, "", sql);
    if (parameter == null) {
      Frontend.bindNothing(out, "", "");
    } else {
      Frontend.bind(out, parameter);
    }
    Frontend.execute(out, "");
    sent(Frontend.PARSE, Audience.NOBODY, observer);
    sent(Frontend.BIND, Audience.NOBODY, observer);
    sent(Frontend.EXECUTE, Audience.NOBODY, observer);
    unnamed.lostOnServer();
  }

  /**
   * Sends statements of ours as one READ COMMITTED transaction. In session mode that spares the
   * client's unnamed statement, which the node does not keep there.
   */
  void sendTransaction(List<String> statements, ReplyObserver observer) {
    if (terms.shared() || !turn.isInquiring()) {
      boolean reads = statements.stream().anyMatch(sql -> !sql.startsWith("SET "));
      sendQuery(
          (reads ? "SET TRANSACTION ISOLATION LEVEL READ COMMITTED; " : "")
              + String.join("; ", statements),
          observer);
      return;
    }
    // The COMMIT has a Sync of its own, so that it ends a transaction that has failed too.
    for (List<String> part : List.of(List.of(BEGIN), statements, List.of("COMMIT"))) {
      part.forEach(sql -> sendStatement(keyOf(sql), Audience.NOBODY, observer, observer));
      sendSync(Audience.NOBODY, observer);
    }
  }

  /** Sends what must precede a client's first request: its application's name, and a scrub. */
  void prepareAhead(ClientState client) {
    if (!client.parameters.equals(parameters.tracked())) {
      sendTransaction(
          SettingsSql.statements(parameters.tracked(), client.parameters, parameters, false),
          new ReplyObserver() {});
    }
    if (scrub.isDueFor(client)) {
      scrub.sendAhead(client.parameters);
    }
  }

  /** Our extended messages have ended in a COMMIT, so the next request begins a transaction. */
  void endedOwnTransaction() {
    syncGroup = SyncGroup.CLOSED;
  }

  /** The server is about to close, and has run none of the requests that it still owes. */
  void voidRequests() {
    while (!ledger.isEmpty()) {
      ledger.end(ReplyObserver.Outcome.SKIPPED);
    }
  }

  void sendParse(
      StatementKey key, String rawName, Audience audience, @Nullable ReplyObserver observer) {
    key.writeParse(toServer.buffer(), rawName);
    sent(Frontend.PARSE, audience, observer);
  }

  void sendStatement(String sql, ReplyObserver each, ReplyObserver last) {
    sendStatement(keyOf(sql), Audience.ERRORS, each, last);
  }

  /** Runs a statement without touching the client's unnamed statement or portal. */
  void sendStatement(StatementKey key, Audience audience, ReplyObserver each, ReplyObserver last) {
    String name = cache.newName();
    sendParse(key, name, audience, each);
    Frontend.bindNothing(toServer.buffer(), name, name);
    sent(Frontend.BIND, audience, each);
    Frontend.execute(toServer.buffer(), name);
    sent(Frontend.EXECUTE, audience, last);
    Frontend.closePortal(toServer.buffer(), name);
    sent(Frontend.CLOSE, audience, null);
    cache.close(name, audience);
  }

  private static StatementKey keyOf(String sql) {
    return StatementKey.of(sql.getBytes(UTF_8), new byte[2], null, null);
  }

  void sendDescribe(String rawName, Audience audience, @Nullable ReplyObserver observer) {
    Frontend.aboutStatement(toServer.buffer(), Frontend.DESCRIBE, rawName);
    sent(Frontend.DESCRIBE, audience, observer);
  }

  void sendClose(String rawName, @Nullable ReplyObserver observer) {
    sendClose(rawName, Audience.ERRORS, observer);
  }

  void sendClose(String rawName, Audience audience, @Nullable ReplyObserver observer) {
    Frontend.aboutStatement(toServer.buffer(), Frontend.CLOSE, rawName);
    sent(Frontend.CLOSE, audience, observer);
  }

  void sendSync(Audience audience, @Nullable ReplyObserver observer) {
    Frames.empty(toServer.buffer(), Frontend.SYNC);
    sent(Frontend.SYNC, audience, observer);
  }

  /**
   * Gives the client an error of ours in its turn. A request that must fail takes its place, so
   * that the server aborts the transaction and skips to the Sync, as for any error.
   */
  void sendFailure(Supplier<Report> error) {
    sendDescribe(
        "pgfleet: refused a request, for the reason that its client was given",
        Audience.ERRORS,
        new ReplyObserver() {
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
            || session.hasUnknownSettings
            || userCode.hasDeferred()
            || dialects.isChanging()
        ? null
        : parameters.tracked().forPlans();
  }

  /** Whether backslashes escape in ordinary string literals. */
  boolean backslashEscapes() {
    return session.parameters.backslashEscapes();
  }
}
