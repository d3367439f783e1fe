package io.pgfleet.endpoint;

import static java.util.Objects.requireNonNull;

import io.pgfleet.auth.PasswordAttempts;
import io.pgfleet.common.AlignedTimers;
import io.vertx.core.Future;
import io.vertx.core.VerticleBase;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** Owns the health connections, and asks each watched server for its role when that is due. */
public final class HealthVerticle extends VerticleBase {
  private static final long CHECK_MILLIS = 100;

  private final Supplier<HealthConnection.Login> login;
  private final Function<Address, PasswordAttempts> passwords;
  private final Consumer<Boolean> changed;
  private @Nullable Health health;

  /** {@code changed} is told of each new finding, and whether it overturns an earlier one. */
  public HealthVerticle(
      Supplier<HealthConnection.Login> login,
      Function<Address, PasswordAttempts> passwords,
      Consumer<Boolean> changed) {
    this.passwords = passwords;
    this.login = login;
    this.changed = changed;
  }

  @Override
  public Future<?> start() {
    health =
        new Health(
            address -> new HealthConnection(vertx, address, login, passwords),
            System::nanoTime,
            changed);
    AlignedTimers.every(vertx, CHECK_MILLIS, () -> health().checkDue());
    return Future.succeededFuture();
  }

  @Override
  public Future<?> stop() {
    health().close();
    return Future.succeededFuture();
  }

  /** For the control loop, once the verticle has started. */
  public Health health() {
    return requireNonNull(health);
  }
}
