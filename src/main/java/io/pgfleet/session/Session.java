package io.pgfleet.session;

import io.pgfleet.memory.Area;
import io.pgfleet.memory.Charge;
import io.pgfleet.memory.MemoryAccount;
import io.pgfleet.memory.MemoryHolder;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.atomic.AtomicLong;

/** What a client carries from one server connection to the next. */
public final class Session {
  private static final AtomicLong SERIAL = new AtomicLong();

  /** What an ordinary session takes is in each connection's fixed charge. */
  private static final int UNCOUNTED_BYTES = 2048;

  /** About what a channel takes, here and in the pool's listener. */
  private static final int CHANNEL_BYTES = 500;

  final long id = SERIAL.incrementAndGet();
  final Catalog catalog;
  final Unnamed unnamed = new Unnamed();

  /** What it asked for at startup, to which RESET returns. */
  final Parameters startup;

  Parameters parameters;
  Set<String> channels = Set.of();

  /** The channels of a LISTEN whose outcome is not yet known. */
  Set<String> expected = Set.of();

  /** Whether its next LISTEN goes ahead without the pool's listener. */
  boolean listensLate;

  /** Why it must keep its server. */
  Set<Hazard> pins = Set.of();

  /** Whether it has been told that its transaction has failed, and no server knows of that yet. */
  boolean aborted;

  boolean toldHotStandby;

  /** Names its latest link, so that a server can tell whether it has been elsewhere since. */
  long links;

  /** Unnamed statements that it has sent, and the server has yet to answer. */
  long bytesInFlight;

  private final Charge charge;
  private boolean ended;

  public Session(Parameters parameters, Parameters startup) {
    this(parameters, startup, new MemoryHolder(MemoryAccount.NODE, null));
  }

  /** One that counts what it holds as its client's. */
  public Session(Parameters parameters, Parameters startup, MemoryHolder memory) {
    this.startup = startup;
    this.parameters = parameters;
    catalog = new Catalog(memory);
    charge = new Charge(memory, Area.HEAP);
  }

  public Parameters parameters() {
    return parameters;
  }

  public int statementCount() {
    return catalog.size();
  }

  public Set<Hazard> pins() {
    return pins;
  }

  /** Lets it go of its server, which keeps whatever would have pinned it. */
  public void unpin() {
    pins = Set.of();
  }

  /** The channels that it listens to. */
  public Set<String> channels() {
    return channels;
  }

  /** The channels that its present transaction may add. */
  public Set<String> expectedChannels() {
    return expected;
  }

  /** Forgets those; with {@code late}, its next LISTEN does not wait for the pool's listener. */
  public void expectNoChannels(boolean late) {
    expected = Set.of();
    listensLate = late;
  }

  /** Notes what it was told at its login. */
  public void welcomed(Map<String, String> reported) {
    toldHotStandby = "on".equals(reported.get(ServerParameters.HOT_STANDBY));
  }

  /** Brings its part of the node's memory account up to date. */
  public void weigh() {
    long bytes =
        parameters.bytes()
            + startup.bytes()
            + unnamed.bytes()
            + bytesInFlight
            + (long) CHANNEL_BYTES * (channels.size() + expected.size());
    charge.set(ended || bytes <= UNCOUNTED_BYTES ? 0 : bytes);
  }

  /** Drops what it is unlikely to need again. Only for a client that has no server. */
  public void shed() {
    unnamed.shed();
    weigh();
  }

  /** Gives back what it took of the node's memory. */
  public void end() {
    ended = true;
    catalog.close();
    weigh();
  }
}
