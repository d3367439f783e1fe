package io.pgfleet.console;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.pgfleet.node.OneLoop;
import io.pgfleet.proxy.client.ConsoleHandler;
import io.vertx.core.Vertx;
import io.vertx.junit5.ProvidedBy;
import io.vertx.junit5.VertxExtension;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;

@ExtendWith(VertxExtension.class)
class ConsoleVerticleTest {
  @AutoClose private final IdleNode node = new IdleNode();
  private final ConsoleVerticle console = new ConsoleVerticle(node.parts);

  private CompletableFuture<String> ask(String sql) {
    return console
        .answer(sql, "admin", ConsoleHandler.Role.ADMIN, "test")
        .thenApply(messages -> new String(messages, UTF_8))
        .toCompletableFuture();
  }

  @Test
  void itParsesWithoutTheControlLoopAndAsksThatForTablesAndCommands(
      @ProvidedBy(OneLoop.Provider.class) Vertx vertx) {
    vertx.deployVerticle(console).await();
    CompletableFuture<Void> blocked = node.block();
    CompletableFuture<String> databases = ask("SHOW FLEET DATABASES");
    CompletableFuture<String> disabled = ask("DISABLE app");
    try {
      assertThat(ask("SHOW NONSENSE").join()).contains("invalid command");
      assertThat(List.of(databases, disabled)).noneMatch(CompletableFuture::isDone);
    } finally {
      blocked.complete(null);
    }

    assertThat(databases.join()).contains("alone", "app", "127.0.0.1");
    assertThat(disabled.join()).contains("DISABLE");
    assertThat(node.parts.pools().flags().isDisabled("app")).isTrue();
  }

  @Test
  void itLeavesNoQueryUnansweredWhenUndeployed(@ProvidedBy(OneLoop.Provider.class) Vertx vertx) {
    String id = vertx.deployVerticle(console).await();
    CompletableFuture<String> reload = ask("RELOAD");
    node.reloading.join();

    vertx.undeploy(id).await();

    assertThat(reload.join()).contains("shutting down");
    assertThat(ask("SHOW HELP").join()).contains("shutting down");
  }
}
