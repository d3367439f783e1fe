package io.pgfleet.protocol;

import io.netty.buffer.ByteBuf;
import io.pgfleet.catalog.Catalog;
import io.pgfleet.catalog.CatalogWatch;
import io.pgfleet.parameters.Parameters;
import io.pgfleet.parameters.ServerParameters;
import io.pgfleet.parameters.SettingsSql;
import io.pgfleet.sql.SessionStateKind;
import io.pgfleet.stats.Counters;
import io.pgfleet.stats.Shape;
import io.pgfleet.stats.Stat;
import io.pgfleet.wire.Backend;
import io.pgfleet.wire.ErrorOrNotice;
import io.pgfleet.wire.Frontend;
import io.pgfleet.wire.MessageSink;
import io.pgfleet.wire.ProtocolException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * One server connection's side of the protocol, from its login to its close: what it holds, what it
 * owes, and to whom. {@link RequestReader} and {@link ReplyReader} do the reading in each
 * direction.
 */
public final class ServerProtocol {
  /** An unlinked connection keeps at most this much of its last client's settings on the heap. */
  private static final int MAX_IDLE_SETTING_BYTES = 64 << 10;

  /**
   * A request behind a scrub must fit in the {@link RequestCopy}, since it may need another server.
   */
  private static final int MAX_BYTES_BEHIND_SCRUB = 16 << 10;

  private final ProtocolState state;
  private final ServerParameters parameters;
  private @Nullable ReadPipeline<?> reads;

  public ServerProtocol(
      MessageSink toServer,
      RelaySettings settings,
      ServerParameters parameters,
      CatalogWatch catalog) {
    state = new ProtocolState(toServer, settings, parameters, catalog);
    this.parameters = parameters;
  }

  /**
   * Starts relaying for a client. The server must have its parameters, but for its name, and must
   * need no scrub unless {@link #canScrubAhead}.
   */
  public void link(
      ClientSession session, MessageSink sink, RelaySettings settings, Counters counts) {
    session.recipient.reachBy(sink);
    state.link(session, settings, counts);
    state.prepareAhead(session);
    state.sequences().link(session);
    state.scrub().linked(session);
    state.placer().keepOnlyThoseOf(session);
    if (!session.channels.isEmpty()) {
      listenTo(session.channels);
    }
    if (session.serverless != null) {
      counts.add(Stat.TRANSACTION_NANOS, session.lazy.takeServedNanos());
      state.opener().open(session.serverless);
      session.serverless = null;
    }
  }

  /** Makes the pipeline that runs plain reads on this connection while no client is linked. */
  public <R extends PlainReadClient> ReadPipeline<R> newPipeline(ReadPipeline.Events<R> events) {
    ReadPipeline<R> pipeline = new ReadPipeline<>(state, events);
    reads = pipeline;
    return pipeline;
  }

  /**
   * Makes the server listen to the client's channels, so that it can later say which of them an
   * UNLISTEN removed.
   */
  private void listenTo(Set<String> channels) {
    state.leftovers().add(LeftoverState.CHANNELS);
    state.sendQuery(
        SessionStateQuery.commands("LISTEN", channels),
        ReplyObserver.onError(
            error -> {
              throw new ProtocolException("cannot LISTEN for the client: " + error.message());
            }));
  }

  /** Unlinks the client. Messages that the server then sends unasked are dropped. */
  public void unlink(long now) {
    if (!state.settings().shared() || parameters.tracked().bytes() > MAX_IDLE_SETTING_BYTES) {
      parameters.markUnknown();
    }

    if (!state.ledger().isEmpty()) {
      state.queryTracker().cutShort(now);
    }
    state.placer().forgetPortals();
    state.session().recipient.reachBy(null);
    state.unlink();
  }

  /**
   * Takes as much as it can of what the client has sent.
   *
   * @param wanted whether the server is wanted back at the end of the present transaction
   */
  public RequestProgress fromClient(ByteBuf in, boolean wanted, long now) {
    LinkProgress progress = state.progress();
    return (progress.holdsReady() && state.requests().atBoundary()) || progress.isQueryingState()
        ? RequestProgress.WAIT_FOR_SERVER
        : state.requests().take(in, wanted, now);
  }

  /** Whether the client has yet to get a ReadyForQuery that needs nothing more from it. */
  public boolean owesReady() {
    return state.progress().holdsReady()
        || (state.ledger().readiesOwed() > 0 && !state.replies().isCopyingIn());
  }

  /** Takes as much as it can of what the server has sent. */
  public void fromServer(ByteBuf in, long now) {
    state.replies().take(in, now);
  }

  /** Whether nothing is owed or half sent, in either direction. */
  public boolean isQuiet() {
    return state.isQuiet();
  }

  /** Whether the connection is quiet and outside a transaction, and has had no fatal error. */
  public boolean isQuietOutsideTransaction() {
    return state.status() == Backend.IDLE && isQuiet() && fatalError() == null;
  }

  /**
   * Whether the server has answered everything and the transaction has ended. The client's
   * ReadyForQuery may still be held back for a state query.
   */
  public boolean isTransactionOver() {
    return state.progress().isAnswered() && isQuietOutsideTransaction() && !hasUnboundStatement();
  }

  /** Whether the client has yet to bind an unnamed statement that is too long to keep. */
  public boolean hasUnboundStatement() {
    return state.unnamed().isPinned();
  }

  /** Whether the client is between transactions, and no state query is running. */
  public boolean isBetweenTransactions() {
    return state.progress() == LinkProgress.ANSWERED && isQuietOutsideTransaction();
  }

  /** Whether the client could still go to another server, as nothing of its own has been sent. */
  public boolean isUntouched() {
    return !state.progress().isAnswered() && isQuietOutsideTransaction() && !mayHaveLeftState();
  }

  /**
   * Whether the server is still at what we sent ahead of the client's first request. A scrub or a
   * BEGIN in the same write does not count, since its replies come only with that request's.
   */
  public boolean isCatchingUpWithClient() {
    return (!(isScrubbing() || state.opener().isPending())
            || state.ledger().type() == Frontend.QUERY)
        && !state.progress().isAnswered()
        && state.ledger().visibility() == ReplyVisibility.NOBODY;
  }

  /** Whether the last transactions may have left state behind. */
  public boolean mayHaveLeftState() {
    return state.possibleChanges().isRaised();
  }

  /** From here on the client's requests wait, until {@link #endStateQuery}. */
  public void beginStateQuery() {
    state.advance(
        state.progress().holdsReady()
            ? LinkProgress.QUERYING_STATE_READY_HELD
            : LinkProgress.QUERYING_STATE);
  }

  /** Whether some of the statements can only be judged by a catalog that has just been checked. */
  public boolean needsCatalog() {
    return state.userCode().hasDeferred();
  }

  /** Asks what the transactions left. The catalog is null if it is not needed or cannot be read. */
  public SessionStateQuery querySessionState(@Nullable Catalog catalog) {
    state.userCode().judgeDeferred(catalog);
    state.possibleChanges().wasAskedAbout = true;
    return new SessionStateQuery(state);
  }

  public void endStateQuery() {
    state.tellParameters();
    state.advance(LinkProgress.ANSWERED);
    state.checkpoint();
  }

  /** Asks what {@code connect_query}, which has just run, has left on this unlinked server. */
  public SessionStateQuery querySessionStateAfter(ConnectQuery query) {
    state.connectQueryState().clear();
    state.possibleChanges().suspects.add(SessionStateKind.SET);
    if (!query.onlySets()) {
      SessionStateKind.DETECTABLE.stream()
          .filter(kind -> kind != SessionStateKind.LISTEN)
          .forEach(state.possibleChanges().suspects::add);
    }
    state.possibleChanges().settings.addAll(query.settings());
    return new SessionStateQuery(state);
  }

  /** Returns whether a former client has left this state, which the caller must then deal with. */
  public boolean take(LeftoverState leftover) {
    return state.leftovers().remove(leftover);
  }

  /** Whether the linked client is in transaction or statement mode. */
  public boolean isShared() {
    return state.settings().shared();
  }

  public ChannelWatch channels() {
    return state.channels();
  }

  /** Whether the server may be working for the client. */
  public boolean isWorking() {
    return !state.ledger().isEmpty() || (reads != null && reads.size() > 0);
  }

  /** Whether the client's last round trip ran a command, which an empty query does not. */
  public boolean hasRunCommand() {
    return state.replies().hasRunCommand();
  }

  /** Whether a message of ours may be written to the server. */
  public boolean canTellServer() {
    return state.requests().atBoundary();
  }

  /** Whether a message of ours may be written to the client. */
  public boolean canTellClient() {
    return state.replies().atBoundary();
  }

  /**
   * Returns the error with which the server said that it is closing or demoted. No client has it
   * yet.
   */
  public @Nullable ErrorOrNotice fatalError() {
    return state.replies().fatalError();
  }

  public ServerParameters parameters() {
    return parameters;
  }

  /** Returns the shape of the client's running or last statement, or null if it has none. */
  public @Nullable Shape statement() {
    return reads != null && reads.size() > 0 ? reads.running() : state.queryTracker().current();
  }

  /** Returns the shape of the linked client's running statement, or null if none is running. */
  public @Nullable Shape runningStatement() {
    return state.queryTracker().running();
  }

  /** Whether the client's transaction has failed, and waits for its end. */
  public boolean isAborted() {
    return state.status() == Backend.FAILED;
  }

  public TransactionTiming timing() {
    return state.timing();
  }

  public int statementCount() {
    return state.cache().size();
  }

  /** Sends a simple query of our own. It has ended when no reply is owed any more. */
  public InternalQuery ask(String sql) {
    return state.sendQuery(sql, new InternalQuery());
  }

  /** Sends a query with a value for {@code $1}. */
  public InternalQuery ask(String sql, String parameter) {
    InternalQuery internalQuery = new InternalQuery();
    state.sendUnnamed(sql, parameter, internalQuery);
    state.sendSync(ReplyVisibility.NOBODY, internalQuery);
    return internalQuery;
  }

  /** Sends a query whose rows go to a reader as they come. */
  public InternalQuery askStreaming(String sql, Consumer<List<@Nullable String>> reader) {
    return state.sendQuery(sql, new InternalQuery(reader));
  }

  /** Sends statements as one transaction, which no client's isolation level can hold up. */
  public InternalQuery askInTransaction(List<String> statements) {
    InternalQuery internalQuery = new InternalQuery();
    state.sendTransaction(statements, internalQuery);
    return internalQuery;
  }

  /**
   * Asks the server to take on a client's parameters; {@link #aligned} must follow a success.
   *
   * @param asRole whether the client's own role makes the changes, and not the login role
   */
  public InternalQuery align(ClientSession client, boolean asRole) {
    return askInTransaction(
        SettingsSql.statements(parameters.tracked(), client.parameters(), parameters, asRole));
  }

  /** Tests whether {@link #align} would work on a new connection, and changes nothing. */
  public InternalQuery tryAlignment(ClientSession client, boolean asRole) {
    List<String> statements = new ArrayList<>(List.of(ProtocolState.BEGIN, "RESET ALL"));
    Map<String, String> identity = new HashMap<>(parameters.tracked().values());
    identity.keySet().removeIf(name -> !SettingsSql.isIdentity(name));
    statements.addAll(
        SettingsSql.statements(Parameters.of(identity), client.parameters(), parameters, asRole));
    return state.sendQuery("ROLLBACK", ask(String.join("; ", statements)));
  }

  /**
   * Whether only {@code application_name} differs. Setting it cannot fail, so the SET can go in one
   * write with the client's first message.
   */
  public boolean differsOnlyInName(ClientSession client) {
    Parameters asked = client.parameters();
    String name = asked.get("application_name");
    return name != null
        && asked.equals(parameters.tracked().with(Map.of("application_name", name)));
  }

  /** Whether the server may hold state that this client must not meet. */
  public boolean needsScrub(ClientSession client) {
    state.scrub().followCatalog();
    return state.scrub().isDueFor(client);
  }

  /** Whether the scrub can go in one write with the request in the client's buffer. */
  public boolean canScrubAhead(ClientSession session, ByteBuf buffered) {
    if (!session.channels.isEmpty()
        || !session.expected.isEmpty()
        || buffered.readableBytes() > MAX_BYTES_BEHIND_SCRUB
        || !(session.parameters().equals(parameters.tracked()) || differsOnlyInName(session))
        || SettingsSql.hasIdentity(session.parameters())
        || !parameters.loginUser().equals(parameters.reported().get(SettingsSql.AUTHORIZATION))) {
      return false;
    }
    return QueuedRequest.isAlone(buffered);
  }

  /** Asks the server to drop what its last client left; {@link #scrubbed} must follow a success. */
  public InternalQuery scrub() {
    InternalQuery internalQuery = new InternalQuery();
    state.scrub().send(internalQuery);
    return internalQuery;
  }

  public void scrubbed() {
    state.scrub().done();
    parameters.assume(Parameters.NONE);
  }

  /** Whether a scrub that was sent ahead of the client's request is still unanswered. */
  public boolean isScrubbing() {
    return state.scrub().isPending();
  }

  /** Whether a scrub that was sent ahead has failed, so that the request has not run. */
  public boolean hasFailedScrub() {
    return state.scrub().hasFailed();
  }

  /** Whether a scrub or a BEGIN that was sent ahead has failed, so that the request has not run. */
  public boolean hasFailedAhead() {
    return state.hasFailedAhead();
  }

  /**
   * Whether the client's next messages must wait, because its request is behind a pending scrub.
   */
  public boolean hasRequestBehindScrub() {
    return isScrubbing() && !state.requestCopy().isEmpty();
  }

  /** Whether an unanswered request of the client's may have committed. */
  public boolean isInDoubt() {
    return state.settings().shared()
        && state.transaction().isBusy()
        && state.transaction().mayHaveCommitted();
  }

  /** Sends a ReadyForQuery that was held back, since the state query will never end. */
  public void releaseHeldReady() {
    if (state.progress().holdsReady() && canTellClient()) {
      state.tellParameters();
      Backend.ready(state.session().recipient.buffer(), Backend.IDLE);
      state.advance(LinkProgress.ANSWERED);
    }
  }

  /** Gives up the linked client's work on this connection, which will answer nothing more. */
  public LostWork loseWork(long now) {
    return new LostWork(state, now);
  }

  /**
   * Records that the server has the client's parameters, and tells the client of each value that
   * the server spells differently.
   */
  public void aligned(ClientSession client, Parameters asked, @Nullable MessageSink sink) {
    client.settings.applied(parameters, asked);
    if (sink != null) {
      parameters.writeCorrections(asked, sink.buffer());
    }

    client.updateMemoryCharge();
  }
}
