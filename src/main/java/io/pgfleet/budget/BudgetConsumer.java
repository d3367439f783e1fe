package io.pgfleet.budget;

/** A pool, as seen by the {@link ServerBudget} of one server. */
public interface BudgetConsumer {
  PoolDemand want();

  /** Returns how many connections the pool would like to open now. */
  int toOpen();

  /** Sets the pool's share. Excess connections must close: at once if idle, else at release. */
  void keep(int share);

  /** Lets the pool open one connection. If it opens none, the pool must release the permit. */
  void open(ConnectionPermit permit);
}
