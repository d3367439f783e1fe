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

/** The mutable state of a {@link ClientSession}, which only this package may touch. */
final class SessionData {
  private static final AtomicLong SERIAL = new AtomicLong();

  /**
   * A session is not charged for this much, which each connection's fixed charge already covers.
   */
  private static final int UNCOUNTED_BYTES = 2048;

  /** About what a channel takes, here and in the pool's listener. */
  private static final int CHANNEL_BYTES = 500;

  final long id = SERIAL.incrementAndGet();
  final ClientStatements statements;
  final ClientSink recipient = new ClientSink();
  final UnnamedStatement unnamed = new UnnamedStatement();

  /** The parameters that the client asked for at startup, to which RESET returns. */
  final Parameters startup;

  private @Nullable ShapeSource shapes;

  Parameters parameters;
  Set<String> channels = Set.of();

  /** The channels of a LISTEN whose outcome is not yet known. */
  Set<String> expected = Set.of();

  /** Whether the client's next LISTEN goes ahead without waiting for the pool's listener. */
  boolean listensLate;

  /** The kinds of state that make the client keep its server connection. */
  Set<SessionStateKind> pins = Set.of();

  /**
   * Whether the client may have changed a setting whose name or value the node could not find out.
   */
  boolean hasUnknownSettings;

  /** Whether the client had temporary objects when a server was last asked. */
  boolean hasTemporaries;

  /**
   * Whether the client has been told that its transaction failed, while no server knows of that
   * yet.
   */
  boolean aborted;

  boolean toldHotStandby;

  /**
   * Counts the client's links, so that a server connection can tell whether the client has used
   * another since.
   */
  long links;

  /**
   * The size of the unnamed statements that the client has sent and the server has not yet
   * answered.
   */
  long bytesInFlight;

  /** The size of what the node keeps about the portals of the client's present transaction. */
  long bytesInPortals;

  /** Decides whether a command such as DROP DATABASE may go to the server now. */
  Predicate<DatabaseCommand> databaseCommandGate = command -> true;

  /** The commands such as DROP DATABASE that the client has prepared, or null if there is none. */
  @Nullable Map<StatementName, DatabaseCommand> databaseCommands;

  private final Charge charge;
  private boolean ended;

  SessionData(Parameters parameters, Parameters startup, MemoryHolder memory) {
    this.startup = startup;
    this.parameters = parameters;
    statements = new ClientStatements(memory);
    charge = new Charge(memory, Area.HEAP);
  }

  /**
   * Forgets the expected channels. With {@code late}, the client's next LISTEN does not wait for
   * the pool's listener.
   */
  void expectNoChannels(boolean late) {
    expected = Set.of();
    listensLate = late;
  }

  void countIn(ShapeSource source) {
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
        parameters.bytes()
            + startup.bytes()
            + unnamed.bytes()
            + bytesInFlight
            + bytesInPortals
            + (long) CHANNEL_BYTES * (channels.size() + expected.size());
    charge.set(ended || bytes <= UNCOUNTED_BYTES ? 0 : bytes);
  }

  /** Releases the session's charge in the node's memory account. */
  void end() {
    ended = true;
    recipient.reachBy(null);
    statements.close();
    updateMemoryCharge();
  }
}
