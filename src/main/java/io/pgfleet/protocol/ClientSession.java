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

/** What a client carries from one server connection to the next. */
public final class ClientSession {
  final SessionData state;

  public ClientSession(Parameters parameters, Parameters startup) {
    this(parameters, startup, new MemoryHolder(MemoryAccount.NODE, null));
  }

  /** One that counts what it holds as its client's. */
  public ClientSession(Parameters parameters, Parameters startup, MemoryHolder memory) {
    state = new SessionData(parameters, startup, memory);
    state.updateMemoryCharge();
  }

  public Parameters parameters() {
    return state.parameters;
  }

  /** What it asked for at startup. */
  public Parameters startup() {
    return state.startup;
  }

  /** Says where its statements are counted. */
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

  /** Why it must keep its server. */
  public Set<SessionStateKind> pins() {
    return state.pins;
  }

  /** The channels that it listens to. */
  public Set<String> channels() {
    return state.channels;
  }

  /** The channels that its present transaction may add. */
  public Set<String> expectedChannels() {
    return state.expected;
  }

  /** Forgets those; with {@code late}, its next LISTEN does not wait for the pool's listener. */
  public void expectNoChannels(boolean late) {
    state.expectNoChannels(late);
  }

  /** The gate is asked before each DROP DATABASE and its like, and again while it says no. */
  public void admitDatabaseCommandsBy(Predicate<DatabaseCommand> gate) {
    state.databaseCommandGate = gate;
  }

  /** Notes what it was told at its login. */
  public void welcomed(Map<String, String> reported) {
    state.toldHotStandby = "on".equals(reported.get(ServerParameters.HOT_STANDBY));
  }

  /** Drops what it is unlikely to need again. Only for a client that has no server. */
  public void shed() {
    state.unnamed.shed();
    state.updateMemoryCharge();
  }

  /** The client has left: no reply reaches it, and the node has its memory back. */
  public void end() {
    state.end();
  }
}
