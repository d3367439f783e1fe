package io.pgfleet.pool;

import static java.util.Objects.requireNonNull;

import org.jspecify.annotations.Nullable;

/** Something that wants a server connection. All calls come on its lane's loop. */
public abstract class Waiter {
  long since;

  /** The queue of the waiter's application, or null if it has no application. */
  @Nullable ApplicationQueue line;

  /** Its place while it is in a {@link WaitQueue}. */
  @Nullable ApplicationQueue queuedIn;

  @Nullable Waiter older;
  @Nullable Waiter younger;

  /** Whether it has come out of the queue by {@link ApplicationQueue#isOverdue}. */
  boolean overdue;

  final ApplicationQueue line() {
    return requireNonNull(line);
  }

  final @Nullable Application application() {
    return line == null ? null : line.application;
  }

  /** Whether the waiter is waiting because of its application's cap. */
  public final boolean isCapped() {
    return line != null && queuedIn == null;
  }

  /** When it began to wait, in {@code System.nanoTime}. */
  public final long waitingSince() {
    return since;
  }

  /** Gives the waiter a connection, which it keeps until it releases or closes it. */
  protected abstract void serve(Slot slot, long now);

  /** Tells the waiter that it has been taken out of the queue, and will get no connection. */
  protected abstract void refuse(CloseCause why);

  /** Whether it waits for the server while logins are failing, instead of being refused. */
  protected boolean waitsOutFailures() {
    return false;
  }

  /** Whether it would rather have this connection than any other. */
  protected boolean prefers(Slot slot) {
    return true;
  }
}
