package io.pgfleet.fleet;

import static org.assertj.core.api.Assertions.assertThat;

import io.pgfleet.fixture.Nodes;
import io.pgfleet.fixture.Pooler;
import io.pgfleet.fixture.Slow;
import io.pgfleet.fixture.Sql;
import java.io.IOException;
import java.nio.file.Files;
import java.util.concurrent.TimeUnit;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

/**
 * A fleet with many pushed users takes any number of pushes on small heaps. The property {@code
 * users} sets their number.
 */
@Timeout(value = 20, unit = TimeUnit.MINUTES)
@Slow
class LargeHistoryIT {
  private static final String SECRET =
      "SCRAM-SHA-256$4096:%s$%s:%2$s".formatted("A".repeat(22) + "==", "A".repeat(43) + "=");

  @Test
  void everyNodeOutlastsAFullHistoryAndALateOneFetchesIt() throws IOException {
    try (Nodes fleet = new Nodes(3, Pooler.app("postgres"))) {
      fleet.all().forEach(node -> node.java("-XX:TieredStopAtLevel=1 -Xmx128m"));
      Pooler first = fleet.get(0);
      String usual = Files.readString(first.folder().resolve("users"));
      first.write(
          "users",
          IntStream.range(0, Integer.getInteger("users", 1000))
              .mapToObj(n -> "\"u" + n + "\" \"" + SECRET + "\"\n")
              .collect(Collectors.joining("", usual, "")));
      first.launch();
      fleet.get(1).start();
      first.ready();
      fleet.awaitWhole();
      first.console("FLEET PUSH WITH USERS");
      for (int push = 1; push <= History.KEPT + 2; push++) {
        assertThat(
                Sql.column(
                    fleet.get(push % 2).console("FLEET SET query_timeout = " + (100 + push)),
                    "result"))
            .containsExactly("applied", "applied");
      }
      fleet.get(2).start();
      first.kill();
      first.start();
      fleet.awaitWhole();
      assertThat(Sql.column(first.console("SHOW FLEET NODES"), "generation"))
          .containsExactly("23", "23", "23");
      assertThat(Sql.column(first.console("SHOW FLEET HISTORY"), "node"))
          .hasSize(History.KEPT)
          .containsOnly("all");
    }
  }
}
