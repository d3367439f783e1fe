package io.pgfleet.protocol;

import io.pgfleet.memory.MemoryAccount;
import io.pgfleet.memory.MemoryHolder;
import io.pgfleet.parameters.Parameters;
import io.pgfleet.parameters.ServerParameters;
import io.pgfleet.sql.DatabaseCommand;
import io.pgfleet.sql.SessionStateKind;
import java.util.Map;
import java.util.Set;
import java.util.function.Predicate;

/** The session state that a client carries from one server connection to the next. */
public final class ClientSession {
  final SessionData state;

  public ClientSession(Parameters parameters, Parameters startup) {
    this(parameters, startup, new MemoryHolder(MemoryAccount.NODE, null));
  }

  /** Makes a session whose memory is charged to its client. */
  public ClientSession(Parameters parameters, Parameters startup, MemoryHolder memory) {
    state = new SessionData(parameters, startup, memory);
    state.updateMemoryCharge();
  }

  public Parameters parameters() {
    return state.parameters;
  }

  /** Returns the parameters that the client asked for at startup. */
  public Parameters startup() {
    return state.startup;
  }

  /** Sets the table in which the client's statements are counted. */
  public void countIn(ShapeSource shapes) {
    state.countIn(shapes);
  }

  /** Makes the object through which its requests are examined for plain reads. */
  public PlainRead newPlainRead() {
    return new PlainRead(state);
  }

  public int statementCount() {
    return state.statements.size();
  }

  /** Returns the kinds of state that make the client keep its server connection. */
  public Set<SessionStateKind> pins() {
    return state.pins;
  }

  /** Returns the channels that the client listens to. */
  public Set<String> channels() {
    return state.channels;
  }

  /** Returns the channels that the client's present transaction may begin to listen to. */
  public Set<String> expectedChannels() {
    return state.expected;
  }

  /**
   * Forgets the expected channels. With {@code late}, the client's next LISTEN does not wait for
   * the pool's listener.
   */
  public void expectNoChannels(boolean late) {
    state.expectNoChannels(late);
  }

  /**
   * Sets the gate that must allow each command such as DROP DATABASE. A refused command is offered
   * again.
   */
  public void admitDatabaseCommandsBy(Predicate<DatabaseCommand> gate) {
    state.databaseCommandGate = gate;
  }

  /** Records the parameters that the client was told at its login. */
  public void welcomed(Map<String, String> reported) {
    state.toldHotStandby = "on".equals(reported.get(ServerParameters.HOT_STANDBY));
  }

  /**
   * Frees memory that the client is unlikely to need again. The client must have no server
   * connection.
   */
  public void shed() {
    state.unnamed.shed();
    state.updateMemoryCharge();
  }

  /**
   * Ends the session of a client that has left. Later replies are dropped, and its memory is
   * released.
   */
  public void end() {
    state.end();
  }
}
