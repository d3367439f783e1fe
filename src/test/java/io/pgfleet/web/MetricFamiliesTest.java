package io.pgfleet.web;

import static org.assertj.core.api.Assertions.assertThat;

import io.pgfleet.stats.LatencyKind;
import io.vertx.core.json.JsonArray;
import io.vertx.core.json.JsonObject;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class MetricFamiliesTest {
  @Test
  void theLongTablesGiveTheLinesThatPrometheusOwnWriterGives() throws IOException {
    JsonObject shortTables = JsonObject.of("VERSION", JsonArray.of(JsonObject.of("version", "1")));
    JsonObject all = shortTables.copy();
    StringBuilder pieces = new StringBuilder(new Metrics().local(shortTables));
    for (String table : Scrape.LONG_TABLES) {
      List<JsonObject> rows =
          IntStream.range(0, table.equals("DATABASES") ? 2100 : 60).mapToObj(this::row).toList();
      all.put(table, new JsonArray(rows));
      new MetricFamilies(table, rows).pieces().forEach(piece -> piece.accept(pieces));
    }

    assertThat(pieces.toString().lines().sorted().toList())
        .isEqualTo(new Metrics().local(all).lines().sorted().toList());
    assertThat(pieces).contains("(other)");
  }

  @Test
  void soDoThoseOfAFleetWithASilentNode() throws IOException {
    JsonObject all = JsonObject.of("VERSION", JsonArray.of(JsonObject.of("version", "1")));
    for (String table : Scrape.LONG_TABLES) {
      all.put(
          table,
          new JsonArray(
              IntStream.range(0, table.equals("DATABASES") ? 2100 : 60)
                  .mapToObj(this::row)
                  .toList()));
    }
    Map<String, JsonObject> nodes = Map.of("a", all, "b\"", all, "silent", new JsonObject());
    StringBuilder pieces = new StringBuilder(Metrics.fleet(Scrape.withoutLongTables(nodes)));
    for (String table : Scrape.LONG_TABLES) {
      MetricFamilies.ofFleet(table, nodes).pieces().forEach(piece -> piece.accept(pieces));
    }

    assertThat(pieces.toString().lines().sorted().toList())
        .isEqualTo(Metrics.fleet(nodes).lines().sorted().toList());
    assertThat(pieces).contains("(other)", "pgbouncer_up{node=\"silent\"} 0");
  }

  private JsonObject row(int n) {
    String name = n == 0 ? "pgbouncer" : "d\"\\\né" + n;
    JsonObject row = JsonObject.of("database", name, "name", name, "user", "alice", "port", 5432L);
    for (String column :
        List.of("maxwait", "maxwait_us", "wait_time", "xact_time", "pool_size", "plan_errors")) {
      row.put(column, n * 12_345_678L);
    }
    return row.put("healthy", n % 2 == 0 ? null : 1L)
        .put(LatencyKind.WAIT.name() + n % LatencyKind.BUCKETS, 3L);
  }
}
