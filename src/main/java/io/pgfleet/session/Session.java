package io.pgfleet.session;

import java.util.concurrent.atomic.AtomicLong;

/** What a client carries from one server connection to the next. */
public final class Session {
  private static final AtomicLong SERIAL = new AtomicLong();

  final long id = SERIAL.incrementAndGet();
  final Catalog catalog = new Catalog();
  final Unnamed unnamed = new Unnamed();
  Parameters parameters;

  public Session(Parameters parameters) {
    this.parameters = parameters;
  }

  public Parameters parameters() {
    return parameters;
  }

  public int statementCount() {
    return catalog.size();
  }
}
