package io.pgfleet.protocol;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.netty.buffer.ByteBuf;
import io.pgfleet.catalog.CatalogWatch;
import io.pgfleet.parameters.Parameters;
import io.pgfleet.parameters.ServerParameters;
import io.pgfleet.parameters.SettingsSql;
import io.pgfleet.sql.SessionStateKind;
import io.pgfleet.stats.Counters;
import io.pgfleet.wire.Backend;
import io.pgfleet.wire.ErrorOrNotice;
import io.pgfleet.wire.Frames;
import io.pgfleet.wire.Frontend;
import io.pgfleet.wire.MessageSink;
import java.util.EnumSet;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.function.Supplier;
import org.apache.commons.lang3.StringUtils;
import org.jspecify.annotations.Nullable;

/**
 * What the parts of one server connection's protocol share: the ledger, where the protocol stands,
 * and each other. Every request is entered through it.
 */
final class ProtocolState {
  /**
   * Begins a transaction of the node's own. It names its isolation level, because a client's
   * default of SERIALIZABLE could make it wait.
   */
  static final String BEGIN = "BEGIN ISOLATION LEVEL READ COMMITTED";

  /** The name of a statement that does not exist, which explains its error in the server's log. */
  private static final String REFUSED =
      "pgfleet: refused a request, for the reason that its client was given";

  private final Ledger ledger = new Ledger();
  private final MessageSink toServer;
  private final ServerParameters parameters;
  private final CatalogWatch catalog;
  private final Scrub scrub;
  private final UserCodeTracker userCode = new UserCodeTracker(this);
  private final StartupValues startupValues = new StartupValues(this);
  private final StatementCache cache = new StatementCache(this);
  private final StatementPlacer placer = new StatementPlacer(this);
  private final UnnamedStatementTracker unnamed = new UnnamedStatementTracker(this);
  private final TransactionTiming timing = new TransactionTiming();
  private final QueryTracker queryTracker = new QueryTracker(this);
  private final PossibleStateChanges possibleChanges = new PossibleStateChanges(this);
  private final RequestPrelude prelude = new RequestPrelude(this);
  private final LiteralSettingsTracker literalSettings = new LiteralSettingsTracker(this);
  private final SequenceGuard sequences = new SequenceGuard(this);
  private final ChannelWatch channels = new ChannelWatch(this);

  private final ReplyReader replies = new ReplyReader(this);
  private final RequestReader requests = new RequestReader(this, replies);
  private final TransactionTracker transaction = new TransactionTracker(this);
  private final RequestCopy requestCopy = new RequestCopy(this);
  private final TransactionOpener opener = new TransactionOpener(this);
  private final Set<LeftoverState> leftovers = EnumSet.noneOf(LeftoverState.class);

  /** The locks, statements and other objects that {@code connect_query} made, which pin nobody. */
  private final Set<String> connectQueryState = new HashSet<>();

  private RelaySettings settings;
  private Counters counters = new Counters();
  private byte status = Backend.IDLE;

  /** Counts Syncs, which end the groups of messages that one error can void. */
  private long group;

  private final ClientSession nobody = ClientSession.ofNobody(Parameters.NONE);
  private ClientSession session = nobody;
  private SyncGroup syncGroup = SyncGroup.CLOSED;
  private LinkProgress progress = LinkProgress.UNANSWERED;

  /** Whether anything has been sent since the server was last asked to flush its replies. */
  private boolean unflushed;

  ProtocolState(
      MessageSink toServer,
      RelaySettings settings,
      ServerParameters parameters,
      CatalogWatch catalog) {
    this.catalog = catalog;
    scrub = new Scrub(this, parameters.tracked());
    this.toServer = toServer;
    this.settings = settings;
    this.parameters = parameters;
  }

  ClientSession session() {
    return session;
  }

  Ledger ledger() {
    return ledger;
  }

  MessageSink toServer() {
    return toServer;
  }

  ServerParameters parameters() {
    return parameters;
  }

  CatalogWatch catalog() {
    return catalog;
  }

  Scrub scrub() {
    return scrub;
  }

  UserCodeTracker userCode() {
    return userCode;
  }

  StartupValues startupValues() {
    return startupValues;
  }

  StatementCache cache() {
    return cache;
  }

  StatementPlacer placer() {
    return placer;
  }

  UnnamedStatementTracker unnamed() {
    return unnamed;
  }

  TransactionTiming timing() {
    return timing;
  }

  QueryTracker queryTracker() {
    return queryTracker;
  }

  PossibleStateChanges possibleChanges() {
    return possibleChanges;
  }

  RequestPrelude prelude() {
    return prelude;
  }

  LiteralSettingsTracker literalSettings() {
    return literalSettings;
  }

  SequenceGuard sequences() {
    return sequences;
  }

  ChannelWatch channels() {
    return channels;
  }

  ReplyReader replies() {
    return replies;
  }

  RequestReader requests() {
    return requests;
  }

  TransactionTracker transaction() {
    return transaction;
  }

  RequestCopy requestCopy() {
    return requestCopy;
  }

  TransactionOpener opener() {
    return opener;
  }

  /** Whether a scrub or a BEGIN that was sent ahead has failed, so that the request has not run. */
  boolean hasFailedAhead() {
    return scrub.hasFailed() || opener.wasInterrupted();
  }

  Set<LeftoverState> leftovers() {
    return leftovers;
  }

  Set<String> connectQueryState() {
    return connectQueryState;
  }

  RelaySettings settings() {
    return settings;
  }

  Counters counters() {
    return counters;
  }

  byte status() {
    return status;
  }

  long group() {
    return group;
  }

  /** Links the connection to a client's session. */
  void link(ClientSession client, RelaySettings relay, Counters counts) {
    settings = relay;
    countIn(counts);
    switchTo(client);
    possibleChanges.clear();
    checkpoint();
  }

  /**
   * Marks the point to which the client returns if the server is lost. All of its session is known.
   */
  void checkpoint() {
    transaction.restart();
    requestCopy.restart();
    session.settings.commit();
    possibleChanges.wasAskedAbout = false;
  }

  void unlink() {
    switchTo(nobody);
  }

  /** Starts the statistics of a link or of a batch of plain reads. */
  void countIn(Counters counts) {
    counters = counts;
    timing.reset();
  }

  private void switchTo(ClientSession client) {
    session = client;
    group++;
    advance(LinkProgress.UNANSWERED);
    requests.link();
    channels.link();
    queryTracker.link();
    userCode.link();
    startupValues.link();
    session.settings.forgetWithheld();
  }

  void setStatus(byte reported) {
    status = reported;
  }

  /**
   * Takes a ParameterStatus, and returns whether the client gets it now. After a RESET it does not,
   * because the server's default may be about to give way to the client's startup value. A probe
   * after a COPY holds it back together with the client's ReadyForQuery.
   */
  boolean parameterStatus(ByteBuf body, boolean forClient) {
    boolean withhold =
        progress.isQueryingState()
            || replies.isProbing()
            || (forClient && possibleChanges.hasResets());
    return session.settings.reported(parameters, body, forClient, withhold);
  }

  void tellParameters() {
    session.settings.tell(parameters, session.recipient);
  }

  boolean isLinked() {
    return !session.equals(nobody);
  }

  LinkProgress progress() {
    return progress;
  }

  void advance(LinkProgress next) {
    progress = next;
  }

  SyncGroup syncGroup() {
    return syncGroup;
  }

  boolean isGroupClosed() {
    return syncGroup == SyncGroup.CLOSED;
  }

  /**
   * Records an error in the Sync group. With {@code skipping}, the client has not yet sent the Sync
   * that ends the group.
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

  /**
   * Returns the client that gets the reply being read. A message that no request asked for goes to
   * the linked client.
   */
  MessageSink toClient() {
    ClientSink named = ledger.recipient();
    return named != null ? named : session.recipient;
  }

  /** Adds a request to the ledger. The caller writes the request just before or after this. */
  void sent(byte type, ReplyVisibility visibility, @Nullable ReplyObserver observer) {
    ledger.add(
        type,
        session.recipient,
        visibility,
        observer,
        visibility == ReplyVisibility.NOBODY ? null : queryTracker.entering());
    if (visibility == ReplyVisibility.CLIENT) {
      transaction.sent(type, queryTracker.entering());
    }
    unflushed = !Frontend.isAnsweredByReady(type);
    syncGroup = unflushed ? SyncGroup.OPEN : SyncGroup.CLOSED;
    group += type == Frontend.SYNC ? 1 : 0;
  }

  /** Adds a marker to the ledger, for the end of a COPY or for the probe after one. */
  void mark(byte marker) {
    ledger.add(marker, session.recipient, ReplyVisibility.NOBODY, null, null);
    unflushed |= marker == Ledger.COPY_END;
  }

  /** Sends a simple query whose replies no client sees. */
  <T extends ReplyObserver> T sendQuery(String sql, T observer) {
    Frontend.query(toServer.buffer(), sql);
    sent(Frontend.QUERY, ReplyVisibility.NOBODY, observer);
    unnamed.lostOnServer();
    return observer;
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
    sent(Frontend.PARSE, ReplyVisibility.NOBODY, observer);
    sent(Frontend.BIND, ReplyVisibility.NOBODY, observer);
    sent(Frontend.EXECUTE, ReplyVisibility.NOBODY, observer);
    unnamed.lostOnServer();
  }

  /**
   * Sends statements of ours as one READ COMMITTED transaction. In session mode that spares the
   * client's unnamed statement, which the node does not keep there.
   */
  void sendTransaction(List<String> statements, ReplyObserver observer) {
    if (settings.shared() || !progress.isQueryingState()) {
      boolean reads = statements.stream().anyMatch(sql -> !sql.startsWith("SET "));
      sendQuery(
          (reads ? "SET TRANSACTION ISOLATION LEVEL READ COMMITTED; " : "")
              + String.join("; ", statements),
          observer);
      return;
    }
    // The COMMIT has a Sync of its own, so that it ends a transaction that has failed too.
    for (List<String> part : List.of(List.of(BEGIN), statements, List.of("COMMIT"))) {
      part.forEach(sql -> sendStatement(keyOf(sql), ReplyVisibility.NOBODY, observer, observer));
      sendSync(ReplyVisibility.NOBODY, observer);
    }
  }

  /** Sends what must precede a client's first request: its application's name, and a scrub. */
  void prepareAhead(ClientSession client) {
    if (!client.parameters().equals(parameters.tracked())) {
      sendTransaction(
          SettingsSql.statements(parameters.tracked(), client.parameters(), parameters, false),
          new ReplyObserver() {});
    }
    if (scrub.isDueFor(client)) {
      scrub.sendAhead(client.parameters());
    }
  }

  /**
   * Records that the node's BEGIN or COMMIT needs no Sync, so that the next request stands alone.
   */
  void endOwnMessages() {
    syncGroup = SyncGroup.CLOSED;
  }

  /** Marks every unanswered request as skipped, since the closing server will answer none. */
  void voidRequests() {
    while (!ledger.isEmpty()) {
      ledger.end(ReplyObserver.Outcome.SKIPPED);
    }
  }

  void sendParse(
      StatementKey key,
      String rawName,
      ReplyVisibility visibility,
      @Nullable ReplyObserver observer) {
    key.writeParse(toServer.buffer(), rawName);
    sent(Frontend.PARSE, visibility, observer);
  }

  void sendStatement(String sql, ReplyObserver each, ReplyObserver last) {
    sendStatement(keyOf(sql), ReplyVisibility.ERRORS, each, last);
  }

  /** Runs a statement without touching the client's unnamed statement or portal. */
  void sendStatement(
      StatementKey key, ReplyVisibility visibility, ReplyObserver each, ReplyObserver last) {
    String name = cache.newName();
    sendParse(key, name, visibility, each);
    Frontend.bindNothing(toServer.buffer(), name, name);
    sent(Frontend.BIND, visibility, each);
    Frontend.execute(toServer.buffer(), name);
    sent(Frontend.EXECUTE, visibility, last);
    Frontend.closePortal(toServer.buffer(), name);
    sent(Frontend.CLOSE, visibility, null);
    cache.close(name, visibility);
  }

  private static StatementKey keyOf(String sql) {
    return StatementKey.of(sql.getBytes(UTF_8), new byte[2], null, null);
  }

  void sendDescribe(String rawName, ReplyVisibility visibility, @Nullable ReplyObserver observer) {
    Frontend.describeOrClose(toServer.buffer(), Frontend.DESCRIBE, rawName);
    sent(Frontend.DESCRIBE, visibility, observer);
  }

  void sendClose(String rawName, @Nullable ReplyObserver observer) {
    sendClose(rawName, ReplyVisibility.ERRORS, observer);
  }

  void sendClose(String rawName, ReplyVisibility visibility, @Nullable ReplyObserver observer) {
    Frontend.describeOrClose(toServer.buffer(), Frontend.CLOSE, rawName);
    sent(Frontend.CLOSE, visibility, observer);
  }

  void sendSync(ReplyVisibility visibility, @Nullable ReplyObserver observer) {
    Frames.empty(toServer.buffer(), Frontend.SYNC);
    sent(Frontend.SYNC, visibility, observer);
  }

  /**
   * Gives the client an error of ours in its turn. A request that must fail takes its place, so
   * that the server aborts the transaction and skips to the Sync, as for any error.
   */
  void sendFailure(Supplier<ErrorOrNotice> error) {
    sendDescribe(
        REFUSED, ReplyVisibility.ERRORS, ReplyObserver.onError(unknownStatement -> error.get()));
  }

  /**
   * Makes the client's next message wait for the replies so far, and sends a Flush if the server
   * would otherwise keep them back.
   */
  RequestProgress waitForServer() {
    sendFlush();
    return RequestProgress.WAIT_FOR_SERVER;
  }

  /** Does as {@link #sendFailure} for a simple query, which also gets its ReadyForQuery. */
  void sendFailingQuery(ErrorOrNotice error) {
    ReplyObserver drop = settings.shared() ? unnamed.drop() : null;
    Frontend.query(
        toServer.buffer(), "EXECUTE \"" + StringUtils.substringBefore(REFUSED, ',') + '"');
    sent(
        Frontend.QUERY,
        ReplyVisibility.CLIENT,
        new ReplyObserver() {
          @Override
          public ErrorOrNotice explain(ErrorOrNotice unknownStatement) {
            return error;
          }

          @Override
          public void ended(Outcome outcome) {
            if (drop != null) {
              drop.ended(outcome);
            }
          }
        });
  }

  void sendFlush() {
    if (unflushed) {
      unflushed = false;
      Frames.empty(toServer.buffer(), Frontend.FLUSH);
    }
  }

  /** The parameters under which the server reads a statement now; null if they may be changing. */
  @Nullable Parameters planParameters() {
    return replies.parametersMayDiffer()
            || possibleChanges.suspects.contains(SessionStateKind.SET)
            || session.settings.isIncomplete()
            || userCode.hasDeferred()
            || literalSettings.isChanging()
        ? null
        : parameters.tracked().forPlans();
  }

  /** Whether backslashes escape in ordinary string literals. */
  boolean backslashEscapes() {
    return session.parameters().backslashEscapes();
  }
}
