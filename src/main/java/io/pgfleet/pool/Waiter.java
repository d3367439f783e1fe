package io.pgfleet.pool;

import io.pgfleet.pool.internal.Closure;
import io.pgfleet.wire.Report;

/** Something that wants a server connection. All calls come on its lane's loop. */
public abstract class Waiter {
  long since;

  /** When it began to wait, in {@code System.nanoTime}. */
  public final long waitingSince() {
    return since;
  }

  /** It now has the connection, until it releases or closes it. */
  protected abstract void serve(Slot slot, long now);

  /** It is out of the queue, and will get no connection. */
  protected abstract void refuse(Report report);

  /** What the pool calls; a waiter that counts its refusals overrides it. */
  protected void refuse(Closure why) {
    refuse(why.error());
  }

  /** Whether it would rather have this connection than any other. */
  protected boolean prefers(Slot slot) {
    return true;
  }
}
