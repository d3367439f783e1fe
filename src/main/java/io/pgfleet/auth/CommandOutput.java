package io.pgfleet.auth;

import io.pgfleet.common.Causes;
import java.time.Duration;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Caches the password command's output for one login, and allows only one run at a time. */
final class CommandOutput {
  private static final Logger LOG = LoggerFactory.getLogger(CommandOutput.class);

  /** The minimum pause after a run that failed, or that a refused password triggered. */
  private static final long PAUSE_NANOS = TimeUnit.SECONDS.toNanos(1);

  private final PasswordCommand command;
  private final ScheduledExecutorService workers;

  // The fields below are guarded by this object's lock.
  private @Nullable CompletableFuture<Optional<Secret>> running;
  private boolean known;

  private @Nullable Secret password;
  private @Nullable Secret previous;
  private long printedAt;
  private long replacedAt;
  private long notBefore = System.nanoTime();

  CommandOutput(PasswordCommand command, ScheduledExecutorService workers) {
    this.command = command;
    this.workers = workers;
  }

  /** Returns the password, rerunning the command after {@code ttl}; empty if it printed none. */
  synchronized CompletableFuture<Optional<Secret>> get(Duration ttl) {
    if (known && System.nanoTime() - printedAt < ttl.toNanos()) {
      return last();
    }
    CompletableFuture<Optional<Secret>> fresh = run(false);
    // The command may hang, so a login uses the last output while it is refreshed.
    return known ? last() : fresh;
  }

  /** Reruns the command after a refusal, unless it has already printed a different password. */
  synchronized CompletableFuture<Optional<Secret>> refreshAfterRefusal(@Nullable Secret refused) {
    return password == null || password.equals(refused) ? run(true) : last();
  }

  synchronized @Nullable Secret previous(Duration grace) {
    return System.nanoTime() - replacedAt < grace.toNanos() ? previous : null;
  }

  private CompletableFuture<Optional<Secret>> last() {
    return CompletableFuture.completedFuture(Optional.ofNullable(password));
  }

  private CompletableFuture<Optional<Secret>> run(boolean forRefusal) {
    if (running == null) {
      running =
          CompletableFuture.supplyAsync(
              () -> runNow(forRefusal),
              task -> {
                workers.schedule(task, notBefore - System.nanoTime(), TimeUnit.NANOSECONDS);
              });
    }
    return running;
  }

  private Optional<Secret> runNow(boolean forRefusal) {
    try {
      return printed(command.run(), forRefusal);
    } catch (RuntimeException e) {
      return failed(e);
    }
  }

  private synchronized Optional<Secret> printed(@Nullable Secret output, boolean forRefusal) {
    running = null;
    known = true;

    printedAt = System.nanoTime();
    notBefore = printedAt + (forRefusal ? PAUSE_NANOS : 0);
    // If the password is unchanged, keep the old object, which caches its SCRAM keys.
    if (!Objects.equals(output, password)) {
      previous = password;
      replacedAt = printedAt;
      password = output;
    }
    return Optional.ofNullable(password);
  }

  private synchronized Optional<Secret> failed(RuntimeException failure) {
    running = null;

    notBefore = System.nanoTime() + PAUSE_NANOS;
    LOG.warn("{} {}{}", command, Causes.of(failure), known ? "; its last output is used" : "");
    if (!known) {
      throw failure;
    }
    return Optional.ofNullable(password);
  }
}
