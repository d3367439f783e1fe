package io.pgfleet.pool;

import io.pgfleet.budget.BudgetConsumer;
import io.pgfleet.budget.ConnectionPermit;
import io.pgfleet.budget.PoolDemand;
import io.pgfleet.budget.ServerBudget;
import io.pgfleet.config.Settings;
import io.pgfleet.endpoint.Address;

/**
 * One pool's connections to one address: what it asks of that server's budget, and its failures.
 */
public final class PoolEndpoint implements BudgetConsumer {
  final Quota quota = new Quota();
  final ServerBudget account;
  volatile boolean budgeted;
  Address address;
  int held;
  int demand;
  int minimum;
  int toOpen;
  long starvedSince = PoolDemand.NOT_STARVED;
  long retryAt;
  boolean failing;

  private final Pool pool;
  private final String name;

  PoolEndpoint(Pool pool, Address address, ServerBudget account, long now) {
    this.pool = pool;
    this.address = address;
    this.account = account;
    name =
        pool.key().database() + "\0" + pool.key().user() + (pool.isOfStandby() ? "\0standby" : "");
    retryAt = now;
    account.join(this);
  }

  @Override
  public PoolDemand want() {
    PoolSettings poolSettings = pool.settings();
    int cap =
        poolSettings
            .config()
            .get(Settings.FLEET_POOL_SIZE, poolSettings.database(), pool.key().user());
    return new PoolDemand(
        name, demand, held, minimum, cap, held == 0 ? starvedSince : PoolDemand.NOT_STARVED);
  }

  @Override
  public int toOpen() {
    return toOpen;
  }

  @Override
  public void keep(int share) {
    quota.keep(share, CloseReason.BUDGET_WANTED_ELSEWHERE);
    if (quota.isOver()) {
      pool.scheduler.sweep();
    }
  }

  @Override
  public void open(ConnectionPermit permit) {
    toOpen--;
    budgeted = account.isLimited();
    pool.scheduler.open(this, permit);
  }
}
