package io.pgfleet.pool;

import io.pgfleet.budget.Account;
import io.pgfleet.budget.Borrower;
import io.pgfleet.budget.Permit;
import io.pgfleet.budget.Want;
import io.pgfleet.config.Settings;
import io.pgfleet.endpoint.Address;

/**
 * One pool's connections to one address: what it asks of that server's budget, and its failures.
 */
public final class Berth implements Borrower {
  final Quota quota = new Quota();
  final Account account;
  volatile boolean budgeted;
  Address address;
  int held;
  int demand;
  int minimum;
  int toOpen;
  long starvedSince = Want.FED;
  long retryAt;
  boolean failing;

  private final Pool pool;
  private final String name;

  Berth(Pool pool, Address address, Account account, long now) {
    this.pool = pool;
    this.address = address;
    this.account = account;
    name =
        pool.key().database() + "\0" + pool.key().user() + (pool.isOfStandby() ? "\0standby" : "");
    retryAt = now;
    account.join(this);
  }

  @Override
  public Want want() {
    Rules rules = pool.rules();
    int cap = rules.config().get(Settings.FLEET_POOL_SIZE, rules.database(), pool.key().user());
    return new Want(name, demand, held, minimum, cap, held == 0 ? starvedSince : Want.FED);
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
  public void open(Permit permit) {
    toOpen--;
    budgeted = account.isLimited();
    pool.scheduler.open(this, permit);
  }
}
