package io.pgfleet.web;

import static org.assertj.core.api.Assertions.assertThat;

import io.vertx.core.json.JsonObject;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class ClientCountsTest {
  @Test
  void namesThatClientsChooseAreBoundedAndNoClientIsLost() {
    List<JsonObject> rows =
        ClientCountRows.count(
            IntStream.range(0, 6000)
                .mapToObj(n -> JsonObject.of("application_name", "a" + n % 3000))
                .toList());
    assertThat(rows).hasSize(2000);
    assertThat(rows.get(0).getLong("count")).isEqualTo(2);
    assertThat(rows.get(1999).getString("application_name")).isEqualTo("(other)");
    assertThat(rows.stream().mapToLong(row -> row.getLong("count")).sum()).isEqualTo(6000);
  }
}
