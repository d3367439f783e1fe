package io.pgfleet.auth;

import io.pgfleet.config.Config;
import io.pgfleet.config.Settings;
import java.time.Duration;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/**
 * Yields the secrets that one server login tries, in order: the current one, a newer one if there
 * is one by then, the previous one, and the newest again. The last attempt covers a server whose
 * password changed between the two attempts before it.
 */
public final class PasswordAttempts {
  private enum Stage {
    FIRST,
    NEWER,
    PREVIOUS,
    LAST
  }

  /** Looks up a secret in the current configuration, and returns null if there is none. */
  public interface Lookup {
    @Nullable Secret get();
  }

  private final Lookup configured;
  private final Lookup replaced;
  private @Nullable CommandOutput output;
  private Duration ttl = Duration.ZERO;
  private Duration grace = Duration.ZERO;
  private Stage stage = Stage.FIRST;
  private @Nullable Secret secret;
  private @Nullable Secret newest;

  public PasswordAttempts(Lookup configured, Lookup replaced) {
    this.configured = configured;
    this.replaced = replaced;
  }

  /** Makes the password command, if there is one, take precedence over the configured secret. */
  public PasswordAttempts withCommand(
      CommandOutputs outputs, @Nullable PasswordCommand command, Config config) {
    output = command == null ? null : outputs.of(command);
    ttl = config.get(Settings.SERVER_PASSWORD_TTL);
    grace = config.get(Settings.SERVER_PASSWORD_GRACE);
    return this;
  }

  /** Returns the secret for the current attempt. */
  public @Nullable Secret secret() {
    return secret;
  }

  /** Selects the first secret. The future fails if the command fails and has never succeeded. */
  public CompletableFuture<Boolean> first() {
    stage = Stage.FIRST;
    return (output == null ? none() : output.get(ttl)).thenApply(this::take);
  }

  /** Selects the next secret after a refusal. The result is false if none is left to try. */
  public CompletableFuture<Boolean> next() {
    if (stage != Stage.FIRST) {
      return CompletableFuture.completedFuture(fallBack());
    }
    stage = Stage.NEWER;
    return renew().thenApply(changed -> changed || fallBack());
  }

  /** Selects the newest secret. The result is true if it differs from the newest seen before. */
  public CompletableFuture<Boolean> renew() {
    return (output == null ? none() : output.refreshAfterRefusal(newest)).thenApply(this::take);
  }

  private static CompletableFuture<Optional<Secret>> none() {
    return CompletableFuture.completedFuture(Optional.empty());
  }

  private boolean take(Optional<Secret> printed) {
    Secret before = newest;
    newest = printed.orElseGet(configured::get);
    secret = newest;
    return !Credentials.areAlike(before, newest);
  }

  private boolean fallBack() {
    if (stage == Stage.PREVIOUS) {
      stage = Stage.LAST;
      secret = newest;
      return true;
    }
    Secret printed = output == null ? null : output.previous(grace);
    Secret previous = printed != null ? printed : replaced.get();
    if (stage == Stage.LAST || previous == null || previous.equals(newest)) {
      return false;
    }
    stage = Stage.PREVIOUS;
    secret = previous;
    return true;
  }
}
