package io.pgfleet.cli;

import static org.assertj.core.api.Assertions.assertThat;

import io.pgfleet.fixture.Pooler;
import io.pgfleet.fixture.Postgres;
import io.pgfleet.fixture.Shell;
import io.pgfleet.fixture.Wire;
import io.pgfleet.fleet.JsonViews;
import io.vertx.core.json.JsonObject;
import org.junit.jupiter.api.Test;

/** {@code pgfleet console}. */
class ConsoleCommandIT {
  @Test
  void itPrintsATableOrFailsWithTheConsolesError() {
    try (Pooler node = Pooler.serving(Postgres.shared().newDatabase(), "");
        Wire client = Wire.open(node, "app", "application_name", "red\u001b[31m")) {
      client.query("select 1");
      assertThat(node.tool("console", "SHOW CLIENTS").ok())
          .startsWith("TYPE")
          .contains("alice")
          .doesNotContain("\u001b");
      assertThat(node.tool("console", "SHOW LIMITS").ok()).startsWith("QUERY_ID").hasLineCount(1);
      assertThat(node.tool("console", "SET query_wait_timeout = 7").ok()).isEmpty();
      assertThat(node.tool("console", "SHOW HELP").ok()).contains("FLEET PUSH");
      assertThat(
              JsonViews.objects(
                  new JsonObject(node.tool("console", "--json", "SHOW CONFIG").ok())
                      .getJsonArray("rows")))
          .anyMatch(
              row ->
                  row.getString("key").equals("query_wait_timeout")
                      && row.getString("value").equals("7"));
      Shell.Result wrong = node.tool("console", "SHOW NOTHING");
      assertThat(wrong.status()).isOne();
      assertThat(wrong.output()).contains("invalid command");
      assertThat(node.tool("console").status()).isEqualTo(2);
    }
  }
}
