package io.pgfleet.endpoint;

import static io.pgfleet.node.OneLoop.on;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.netty.util.NetUtil;
import io.pgfleet.config.Config;
import io.pgfleet.node.OneLoop;
import io.vertx.core.Vertx;
import io.vertx.junit5.ProvidedBy;
import io.vertx.junit5.VertxExtension;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicReference;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;

@ExtendWith(VertxExtension.class)
class DnsVerticleTest {
  @Test
  void itLooksAnExpiredNameUpAgainUnasked(@ProvidedBy(OneLoop.Provider.class) Vertx vertx) {
    Config config = OneLoop.config("host=db.test", "dns_max_ttl=0.1");
    AtomicReference<String> answer = new AtomicReference<>("127.0.0.1");
    List<Boolean> changes = new CopyOnWriteArrayList<>();
    DnsVerticle dns =
        new DnsVerticle(
            () -> config,
            name ->
                CompletableFuture.completedFuture(
                    List.of(NetUtil.createInetAddressFromIpAddressString(answer.get()))),
            changes::add);
    vertx.deployVerticle(dns).await();
    on(vertx, () -> dns.cache().addresses(config, config.database("app").values()));
    await().until(() -> changes.equals(List.of(false)));

    answer.set("127.0.0.2");
    await().until(() -> changes.equals(List.of(false, true)));
    assertThat(on(vertx, () -> dns.cache().addresses(config, config.database("app").values())))
        .map(Address::toString)
        .containsExactly("127.0.0.2:5432");
  }
}
