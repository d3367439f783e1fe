package io.pgfleet.web;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.pgfleet.console.ConsoleWiring;
import io.pgfleet.console.IdleNode;
import io.pgfleet.console.Tables;
import io.pgfleet.fixture.Scratch;
import io.pgfleet.node.OneLoop;
import io.vertx.core.Vertx;
import io.vertx.junit5.ProvidedBy;
import io.vertx.junit5.VertxExtension;
import java.net.ConnectException;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;

@ExtendWith(VertxExtension.class)
class HttpVerticleTest {
  @AutoClose private final IdleNode node = new IdleNode();
  private final HttpClient http =
      HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();
  private final int port = Scratch.port();

  private CompletableFuture<String> get(String path) {
    return http.sendAsync(
            HttpRequest.newBuilder(URI.create("http://127.0.0.1:" + port + path)).build(),
            HttpResponse.BodyHandlers.ofString())
        .thenApply(HttpResponse::body);
  }

  @Test
  void itAnswersProbesWhileAScrapeWaitsAndFreesItsPortWhenUndeployed(
      @ProvidedBy(OneLoop.Provider.class) Vertx vertx) {
    Tables tables = node.tables(vertx.getOrCreateContext());
    InetSocketAddress address = new InetSocketAddress("127.0.0.1", port);
    ConsoleWiring parts = node.parts;
    String id =
        vertx
            .deployVerticle(
                new HttpVerticle(
                    parts.control(),
                    parts.proxy(),
                    parts.budget(),
                    parts.fleet(),
                    () -> null,
                    tables,
                    new Metrics(),
                    address))
            .await();
    CompletableFuture<Void> blocked = node.block();
    CompletableFuture<String> scrape = get("/metrics");
    try {
      assertThat(get("/healthz").join()).isEqualTo("ok\n");
      assertThat(get("/readyz").join()).isEqualTo("ready\n");
      assertThat(scrape).isNotDone();
    } finally {
      blocked.complete(null);
    }
    assertThat(scrape.join()).contains("pgbouncer_up 1.0", "pgbouncer_databases_pool_size{");
    assertThat(get("/api/v1/databases").join()).contains("\"name\":\"app\"");

    vertx.undeploy(id).await();
    assertThatThrownBy(() -> new Socket("127.0.0.1", port).close())
        .isInstanceOf(ConnectException.class);
  }
}
