package io.pgfleet.auth;

import io.pgfleet.config.Config;
import io.pgfleet.config.Settings;
import java.time.Duration;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/**
 * The secrets that one login to a server tries, one after another: the one at hand; a newer one, if
 * there is one by then; the one that it replaced; and the newest again, since the server may have
 * changed over between those two.
 */
public final class PasswordAttempts {
  private enum Stage {
    FIRST,
    NEWER,
    PREVIOUS,
    LAST
  }

  /** A secret as the configuration has it now; null if there is none. */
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

  /** Puts a command, if there is one, before the configuration. */
  public PasswordAttempts asking(
      CommandOutputs outputs, @Nullable PasswordCommand command, Config config) {
    output = command == null ? null : outputs.of(command);
    ttl = config.get(Settings.SERVER_PASSWORD_TTL);
    grace = config.get(Settings.SERVER_PASSWORD_GRACE);
    return this;
  }

  /** The one to show now. */
  public @Nullable Secret secret() {
    return secret;
  }

  /** Starts from the beginning. It fails if the command does, and has never worked. */
  public CompletableFuture<Boolean> first() {
    stage = Stage.FIRST;
    return (output == null ? none() : output.get(ttl)).thenApply(this::take);
  }

  /** After a refusal; false if nothing is left to try. */
  public CompletableFuture<Boolean> next() {
    if (stage != Stage.FIRST) {
      return CompletableFuture.completedFuture(fallBack());
    }
    stage = Stage.NEWER;
    return renew().thenApply(changed -> changed || fallBack());
  }

  /** Looks for a newer secret, and says whether there is one. */
  public CompletableFuture<Boolean> renew() {
    return (output == null ? none() : output.instead(newest)).thenApply(this::take);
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
