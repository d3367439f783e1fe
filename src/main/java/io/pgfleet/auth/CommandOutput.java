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

/** What one login's command last printed, and the one run of it that may be under way. */
final class CommandOutput {
  private static final Logger LOG = LoggerFactory.getLogger(CommandOutput.class);

  /** After a run that failed, or that a refusal asked for, the next waits this long. */
  private static final long PAUSE_NANOS = TimeUnit.SECONDS.toNanos(1);

  private final PasswordCommand command;
  private final ScheduledExecutorService workers;

  // Guarded by this.
  private @Nullable CompletableFuture<Optional<Secret>> running;
  private boolean known;
  private boolean failing;
  private @Nullable Secret password;
  private @Nullable Secret previous;
  private long printedAt;
  private long replacedAt;
  private long notBefore = System.nanoTime();

  CommandOutput(PasswordCommand command, ScheduledExecutorService workers) {
    this.command = command;
    this.workers = workers;
  }

  /** Empty if the command has no password for this login. */
  synchronized CompletableFuture<Optional<Secret>> get(Duration ttl) {
    if (known && System.nanoTime() - printedAt < ttl.toNanos()) {
      return last();
    }
    CompletableFuture<Optional<Secret>> fresh = run(false);
    // A command that is known to fail, and may hang, holds up no login.
    return known && failing ? last() : fresh;
  }

  /** Runs the command again, unless it has printed another since. */
  synchronized CompletableFuture<Optional<Secret>> instead(@Nullable Secret refused) {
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
    failing = false;
    printedAt = System.nanoTime();
    notBefore = printedAt + (forRefusal ? PAUSE_NANOS : 0);
    // An equal one is kept, with the SCRAM keys that were derived from it.
    if (!Objects.equals(output, password)) {
      previous = password;
      replacedAt = printedAt;
      password = output;
    }
    return Optional.ofNullable(password);
  }

  private synchronized Optional<Secret> failed(RuntimeException failure) {
    running = null;
    failing = true;
    notBefore = System.nanoTime() + PAUSE_NANOS;
    LOG.warn("{} {}{}", command, Causes.of(failure), known ? "; its last output is used" : "");
    if (!known) {
      throw failure;
    }
    return Optional.ofNullable(password);
  }
}
