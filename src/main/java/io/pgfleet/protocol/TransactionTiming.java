package io.pgfleet.protocol;

import io.pgfleet.stats.Counters;

/** When the linked client's query and transaction began, in {@code System.nanoTime}. */
public final class TransactionTiming {
  private boolean inQuery;
  private boolean inTransaction;
  private long queryAt;
  private long transactionAt;
  private long readyAt;

  private long transactions;
  private long idleNanos;

  void reset() {
    transactions = 0;
    idleNanos = 0;
    inQuery = false;
    inTransaction = false;
  }

  public void request(long now) {
    if (!inQuery) {
      idleNanos += idleInTransaction(now);
      inQuery = true;
      queryAt = now;
    }
    if (!inTransaction) {
      inTransaction = true;
      transactionAt = now;
    }
  }

  public void ready(boolean idle, boolean moreOwed, Counters counters, long now) {
    counters.countQuery(now - queryAt);
    inQuery = moreOwed;
    queryAt = now;
    readyAt = now;
    if (idle) {
      transactions++;
      counters.countTransaction(now - transactionAt, now);
      inTransaction = moreOwed;
      transactionAt = now;
    }
  }

  /** Returns how long the present query has run, or 0 between queries. */
  public long query(long now) {
    return inQuery ? now - queryAt : 0;
  }

  /** Returns how many transactions have ended since the link began. */
  public long transactions() {
    return transactions;
  }

  /** Returns how long the client has been idle in transactions since the link began. */
  public long allIdleInTransaction(long now) {
    return idleNanos + idleInTransaction(now);
  }

  public long transaction(long now) {
    return inTransaction ? now - transactionAt : 0;
  }

  public long idleInTransaction(long now) {
    return inTransaction && !inQuery ? now - readyAt : 0;
  }
}
