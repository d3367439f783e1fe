package io.pgfleet.stats;

import static org.assertj.core.api.Assertions.assertThat;

import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.Metrics;
import io.micrometer.core.instrument.simple.SimpleMeterRegistry;
import io.vertx.core.Vertx;
import io.vertx.core.VertxOptions;
import java.util.List;
import org.junit.jupiter.api.Test;

class VertxMetersTest {

  @Test
  void theEventBusIsCountedAndNotByAddress() {
    MeterRegistry registry = new SimpleMeterRegistry();
    Metrics.addRegistry(registry);
    try {
      Vertx vertx = VertxMeters.forCluster(new VertxOptions()).build();
      try {
        for (String node : List.of("one", "two")) {
          vertx.eventBus().consumer(node, message -> message.reply("answer"));
          vertx.eventBus().request(node, "question").await();
        }
      } finally {
        vertx.close().await();
      }
      assertThat(registry.get("vertx.eventbus.sent").counters())
          .singleElement()
          .satisfies(sent -> assertThat(sent.getId().getTag("address")).isNull());
      assertThat(registry.get("vertx.eventbus.sent").counter().count()).isEqualTo(2);
    } finally {
      Metrics.removeRegistry(registry);
    }
  }
}
