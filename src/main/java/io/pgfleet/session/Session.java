package io.pgfleet.session;

import java.util.Set;
import java.util.concurrent.atomic.AtomicLong;

/** What a client carries from one server connection to the next. */
public final class Session {
  private static final AtomicLong SERIAL = new AtomicLong();

  final long id = SERIAL.incrementAndGet();
  final Catalog catalog = new Catalog();
  final Unnamed unnamed = new Unnamed();

  /** What it asked for at startup, to which RESET returns. */
  final Parameters startup;

  Parameters parameters;
  Set<String> channels = Set.of();

  /** Why it must keep its server. */
  Set<Hazard> pins = Set.of();

  public Session(Parameters parameters, Parameters startup) {
    this.startup = startup;
    this.parameters = parameters;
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

  /** Gives back what its statements took of the node's memory. */
  public void end() {
    catalog.close();
  }
}
