package io.pgfleet.protocol;

import io.pgfleet.memory.Area;
import io.pgfleet.memory.Charge;
import io.pgfleet.memory.MemoryAccount;
import io.pgfleet.memory.MemoryHolder;
import io.pgfleet.parameters.Parameters;
import io.pgfleet.sql.DatabaseCommand;
import io.pgfleet.sql.SessionStateKind;
import io.pgfleet.sql.StatementName;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/** The session state that a client carries from one server connection to the next. */
public final class ClientSession {
  private static final AtomicLong SERIAL = new AtomicLong();

  /** Each connection's fixed charge covers a session of up to this size. */
  private static final int UNCOUNTED_BYTES = 2048;

  /** About what a channel takes, here and in the pool's listener. */
  private static final int CHANNEL_BYTES = 500;

  final long id = SERIAL.incrementAndGet();
  final ClientStatements statements;
  final ClientSink recipient = new ClientSink();
  final UnnamedStatement unnamed = new UnnamedStatement();
  final ClientSettings settings;
  public final LazyTransactions lazy = new LazyTransactions(this);
  public final QueryPermits permits = new QueryPermits();

  private @Nullable ShapeSource shapes;

  Set<String> channels = Set.of();

  /** The channels of a LISTEN whose outcome is not yet known. */
  Set<String> expected = Set.of();

  /** Whether the client's next LISTEN goes ahead without waiting for the pool's listener. */
  boolean listensLate;

  /** The kinds of state that make the client keep its server connection. */
  Set<SessionStateKind> pins = Set.of();

  /** Whether the client had temporary objects when a server was last asked. */
  boolean hasTemporaries;

  /** The transaction that the client has been told of, if no server has it. */
  @Nullable ServerlessTransaction serverless;

  /**
   * Counts the client's links, so that a server connection can tell whether the client has used
   * another since.
   */
  long links;

  /** The size of the client's unnamed statements that the server has not yet answered. */
  long bytesInFlight;

  /** The size of what the node keeps about the portals of the client's present transaction. */
  long bytesInPortals;

  /** Decides whether a command such as DROP DATABASE may go to the server now. */
  Predicate<DatabaseCommand> databaseCommandGate = command -> true;

  /** The commands such as DROP DATABASE that the client has prepared, or null if there is none. */
  @Nullable Map<StatementName, DatabaseCommand> databaseCommands;

  private final Charge charge;
  private boolean ended;

  /** Makes a session whose memory is charged to its client. */
  public ClientSession(Parameters parameters, Parameters startup, MemoryHolder memory) {
    settings = new ClientSettings(parameters, startup);
    statements = new ClientStatements(memory);
    charge = new Charge(memory, Area.HEAP);
    updateMemoryCharge();
  }

  /** Makes a session that has only parameters. It belongs to no client, and is charged to none. */
  public static ClientSession ofNobody(Parameters parameters) {
    ClientSession session =
        new ClientSession(parameters, Parameters.NONE, new MemoryHolder(MemoryAccount.NODE, null));
    session.end();
    return session;
  }

  public Parameters parameters() {
    return settings.current();
  }

  public Parameters startup() {
    return settings.startup();
  }

  public int statementCount() {
    return statements.size();
  }

  public Set<SessionStateKind> pins() {
    return pins;
  }

  /** Whether the client has no pin, and no channel whose notifications it could miss. */
  boolean canChangeServer() {
    return pins.isEmpty() && channels.isEmpty() && expected.isEmpty();
  }

  public Set<String> channels() {
    return channels;
  }

  public Set<String> expectedChannels() {
    return expected;
  }

  /** Sets the gate for commands such as DROP DATABASE. A refused command is offered again. */
  public void admitDatabaseCommandsBy(Predicate<DatabaseCommand> gate) {
    databaseCommandGate = gate;
  }

  /** Records the parameters that the client was told at its login. */
  public void toldAtLogin(Map<String, String> reported) {
    settings.toldAtLogin(reported);
  }

  /** Frees memory that an unlinked client is unlikely to need again. */
  public void shed() {
    unnamed.shed();
    updateMemoryCharge();
  }

  /**
   * Forgets the expected channels. With {@code late}, the client's next LISTEN does not wait for
   * the pool's listener.
   */
  public void expectNoChannels(boolean late) {
    expected = Set.of();
    listensLate = late;
  }

  /** Returns the raw name that the client last gave itself with SET, or null if it has not. */
  public @Nullable String nameInSql() {
    return shapes().applicationName();
  }

  /** Sets the table in which the client's statements are counted. */
  public void countIn(ShapeSource source) {
    shapes = source;
  }

  /**
   * Returns where the client's statements are counted. A session without an event loop has a table
   * of its own.
   */
  ShapeSource shapes() {
    if (shapes == null) {
      shapes = new ShapeSource(new ShapeScanner(), "");
    }
    return shapes;
  }

  /** Brings the session's charge in the node's memory account up to date. */
  void updateMemoryCharge() {
    long bytes =
        parameters().bytes()
            + startup().bytes()
            + unnamed.bytes()
            + bytesInFlight
            + bytesInPortals
            + (long) CHANNEL_BYTES * (channels.size() + expected.size());
    charge.set(ended || bytes <= UNCOUNTED_BYTES ? 0 : bytes);
  }

  /** Ends the session of a client that has left. Later replies are dropped. */
  public void end() {
    ended = true;
    permits.release();
    recipient.reachBy(null);
    statements.close();
    updateMemoryCharge();
  }
}
