package io.pgfleet.stats;

import static org.assertj.core.api.Assertions.assertThat;

import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.Metrics;
import io.micrometer.core.instrument.simple.SimpleMeterRegistry;
import io.vertx.core.Vertx;
import io.vertx.core.VertxOptions;
import org.junit.jupiter.api.Test;

class VertxMetersTest {
  /** A member that Hazelcast ends is replaced, and its Vert.x with it. */
  @Test
  void theEventBusIsCountedAcrossRestartsAndNotByAddress() {
    MeterRegistry registry = new SimpleMeterRegistry();
    Metrics.addRegistry(registry);
    try {
      for (int start = 1; start <= 2; start++) {
        Vertx vertx = VertxMeters.forCluster(new VertxOptions()).build();
        try {
          vertx.eventBus().consumer("node" + start, message -> message.reply("answer"));
          vertx.eventBus().request("node" + start, "question").await();
        } finally {
          vertx.close().await();
        }
        assertThat(registry.get("vertx.eventbus.sent").counters())
            .singleElement()
            .satisfies(sent -> assertThat(sent.getId().getTag("address")).isNull());
        assertThat(registry.get("vertx.eventbus.sent").counter().count()).isEqualTo(start);
      }
    } finally {
      Metrics.removeRegistry(registry);
    }
  }
}
