package io.pgfleet.endpoint;

import static io.pgfleet.node.OneLoop.on;
import static org.assertj.core.api.Assertions.assertThat;

import io.pgfleet.auth.PasswordAttempts;
import io.pgfleet.fixture.Scratch;
import io.pgfleet.node.OneLoop;
import io.vertx.core.Vertx;
import io.vertx.junit5.ProvidedBy;
import io.vertx.junit5.VertxExtension;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;
import java.util.function.Function;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;

@ExtendWith(VertxExtension.class)
class HealthTest {
  private static final Address SERVER = new Address(Scratch.folder().toString(), null, 5432, false);

  private final List<HealthConnection> made = new ArrayList<>();

  /** Runs a story in one turn of the loop, so that no login that it begins can end meanwhile. */
  private void withHealth(Vertx vertx, Consumer<Health> story) {
    HealthConnection.Login login =
        new HealthConnection.Login(OneLoop.config("host=" + SERVER.host()), "health", null);
    Function<Address, HealthConnection> connect =
        address -> {
          made.add(
              new HealthConnection(
                  vertx,
                  address,
                  () -> login,
                  same -> new PasswordAttempts(() -> null, () -> null)));
          return made.get(made.size() - 1);
        };
    on(
        vertx,
        () -> {
          story.accept(new Health(connect, System::nanoTime, changed -> {}));
          return true;
        });
  }

  private static void watch(Health health, Address... servers) {
    health.watch(List.of(servers), Duration.ofMinutes(1), false);
  }

  @Test
  void aServerThatIsNoLongerWatchedIsForgotten(@ProvidedBy(OneLoop.Provider.class) Vertx vertx) {
    withHealth(
        vertx,
        health -> {
          watch(health, SERVER);
          watch(health);
          watch(health, SERVER);
          assertThat(made).hasSize(2);
          assertThat(made.get(0).hasSession()).isFalse();
          assertThat(made.get(1).sessionNumber()).isGreaterThan(made.get(0).sessionNumber());
        });
  }

  @Test
  void anOlderLeaseUsesTheServersNewConnection(@ProvidedBy(OneLoop.Provider.class) Vertx vertx) {
    withHealth(
        vertx,
        health -> {
          HealthConnection.Lease fence = health.lease(SERVER);
          watch(health);
          watch(health, SERVER);
          fence.attempt("SELECT 1");
          assertThat(made).map(HealthConnection::hasSession).containsExactly(false, true);
        });
  }

  @Test
  void aLeasesSessionIsKeptAndSharedWhileTheServerIsNotWatched(
      @ProvidedBy(OneLoop.Provider.class) Vertx vertx) {
    withHealth(
        vertx,
        health -> {
          HealthConnection.Lease fence = health.lease(SERVER);
          watch(health);
          fence.attempt("SELECT 1");
          watch(health);
          watch(health, SERVER);
          assertThat(made).map(HealthConnection::hasSession).containsExactly(true);
        });
  }
}
