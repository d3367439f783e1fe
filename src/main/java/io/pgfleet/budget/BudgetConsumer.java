package io.pgfleet.budget;

/** A pool, as the account of one server sees it. */
public interface BudgetConsumer {
  PoolDemand want();

  /** How many connections it would open now. */
  int toOpen();

  /** Connections beyond this many must close: idle ones at once, and busy ones at release. */
  void keep(int share);

  /** It may open one connection, and must release the permit if it does not. */
  void open(ConnectionPermit permit);
}
