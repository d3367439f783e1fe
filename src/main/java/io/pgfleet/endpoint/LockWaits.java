package io.pgfleet.endpoint;

import io.vertx.core.Context;
import io.vertx.sqlclient.Row;
import io.vertx.sqlclient.RowSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.BooleanSupplier;
import java.util.function.IntPredicate;

/**
 * Tracks which backends of one standby are waiting for a lock. The standby is queried only on
 * demand, and any thread may call {@link #mayInclude}.
 */
public final class LockWaits {
  private static final String QUERY =
      "SELECT ARRAY(SELECT pid FROM pg_locks WHERE NOT granted AND pid IS NOT NULL)";

  private static final long ASK_NANOS = TimeUnit.MILLISECONDS.toNanos(50);

  /** An answer expires after this long, since it may describe the backend's previous read. */
  private static final long VALID_NANOS = TimeUnit.SECONDS.toNanos(1);

  private record Answer(IntPredicate waits, long at) {}

  private final HealthConnection.Lease lease;
  private final Context control;
  private final BooleanSupplier retired;
  private final AtomicBoolean asking = new AtomicBoolean();
  private volatile Answer last = new Answer(pid -> false, System.nanoTime() - VALID_NANOS);

  LockWaits(HealthConnection.Lease lease, Context control, BooleanSupplier retired) {
    this.lease = lease;
    this.control = control;
    this.retired = retired;
  }

  /**
   * Whether the last answer showed the backend waiting for a lock; also schedules a refresh if one
   * is due. If the standby withholds its locks or the query fails, every backend counts as waiting.
   */
  public boolean mayInclude(int pid, long now) {
    Answer answer = last;
    if (now - answer.at > ASK_NANOS && asking.compareAndSet(false, true)) {
      control.runOnContext(soon -> ask());
    }
    return now - answer.at < VALID_NANOS && answer.waits.test(pid);
  }

  private void ask() {
    if (retired.getAsBoolean()) {
      return;
    }
    lease
        .attempt(missing -> missing.contains(Capability.LOCKS) ? "SELECT NULL::int[]" : QUERY)
        .map(LockWaits::waiters)
        .onComplete(
            answer -> {
              last =
                  new Answer(answer.succeeded() ? answer.result() : pid -> true, System.nanoTime());
              asking.set(false);
            });
  }

  private static IntPredicate waiters(RowSet<Row> rows) {
    Integer[] pids = rows.iterator().next().getArrayOfIntegers(0);
    return pids == null ? pid -> true : Set.copyOf(List.of(pids))::contains;
  }
}
