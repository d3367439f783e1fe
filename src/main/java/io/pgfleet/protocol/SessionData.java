package io.pgfleet.protocol;

import io.pgfleet.memory.Area;
import io.pgfleet.memory.Charge;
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

/** What is inside a client's {@link io.pgfleet.protocol.ClientSession}. */
final class SessionData {
  private static final AtomicLong SERIAL = new AtomicLong();

  /** What an ordinary session takes is in each connection's fixed charge. */
  private static final int UNCOUNTED_BYTES = 2048;

  /** About what a channel takes, here and in the pool's listener. */
  private static final int CHANNEL_BYTES = 500;

  final long id = SERIAL.incrementAndGet();
  final ClientStatements statements;
  final ClientSink recipient = new ClientSink();
  final UnnamedStatement unnamed = new UnnamedStatement();

  /** What it asked for at startup, to which RESET returns. */
  final Parameters startup;

  private @Nullable ShapeSource shapes;

  Parameters parameters;
  Set<String> channels = Set.of();

  /** The channels of a LISTEN whose outcome is not yet known. */
  Set<String> expected = Set.of();

  /** Whether its next LISTEN goes ahead without the pool's listener. */
  boolean listensLate;

  /** Why it must keep its server. */
  Set<SessionStateKind> pins = Set.of();

  /** Whether it may have changed a setting whose name or value the node could not find out. */
  boolean hasUnknownSettings;

  /** Whether it had temporary objects when a server was last asked. */
  boolean hasTemporaries;

  /** Whether it has been told that its transaction has failed, and no server knows of that yet. */
  boolean aborted;

  boolean toldHotStandby;

  /** Names its latest link, so that a server can tell whether it has been elsewhere since. */
  long links;

  /** Unnamed statements that it has sent, and the server has yet to answer. */
  long bytesInFlight;

  /** What is known of the portals of its present transaction. */
  long bytesInPortals;

  /** Says whether one of them may go to the server now. */
  Predicate<DatabaseCommand> databaseCommandGate = command -> true;

  /** Those that it has prepared; null while there is none. */
  @Nullable Map<StatementName, DatabaseCommand> databaseCommands;

  private final Charge charge;
  private boolean ended;

  SessionData(Parameters parameters, Parameters startup, MemoryHolder memory) {
    this.startup = startup;
    this.parameters = parameters;
    statements = new ClientStatements(memory);
    charge = new Charge(memory, Area.HEAP);
  }

  /** With {@code late}, its next LISTEN does not wait for the pool's listener. */
  void expectNoChannels(boolean late) {
    expected = Set.of();
    listensLate = late;
  }

  void countIn(ShapeSource source) {
    shapes = source;
  }

  /** A session that no event loop serves has a table of its own. */
  ShapeSource shapes() {
    if (shapes == null) {
      shapes = new ShapeSource(new ShapeScanner(), "");
    }
    return shapes;
  }

  /** Brings its part of the node's memory account up to date. */
  void updateMemoryCharge() {
    long bytes =
        parameters.bytes()
            + startup.bytes()
            + unnamed.bytes()
            + bytesInFlight
            + bytesInPortals
            + (long) CHANNEL_BYTES * (channels.size() + expected.size());
    charge.set(ended || bytes <= UNCOUNTED_BYTES ? 0 : bytes);
  }

  /** Gives back what it took of the node's memory. */
  void end() {
    ended = true;
    recipient.reachBy(null);
    statements.close();
    updateMemoryCharge();
  }
}
