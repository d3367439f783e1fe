package io.pgfleet.node;

import static org.assertj.core.api.Assertions.assertThat;

import io.pgfleet.fixture.Pooler;
import io.pgfleet.fixture.Slow;
import java.io.IOException;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** A reload of a long user list succeeds or is refused, and never ends the node. */
@Slow
class LargeReloadIT {
  private static final String SECRET =
      "SCRAM-SHA-256$4096:%s$%s:%2$s".formatted("A".repeat(22) + "==", "A".repeat(43) + "=");

  @ParameterizedTest
  @CsvSource({
    "true, 20000 60000 100000 100000 150000 200000 330000",
    "false, 50000 200000 400000 800000 3000000"
  })
  void theNodeGoesOnServing(boolean scram, String counts) throws IOException {
    try (Pooler node =
        new Pooler(Pooler.app("postgres")).java("-XX:TieredStopAtLevel=1 -Xmx256m").start()) {
      String usual = Files.readString(node.folder().resolve("users"));
      List<String> outcomes = new ArrayList<>();
      for (String count : counts.split(" ", -1)) {
        node.write(
            "users",
            IntStream.range(0, Integer.parseInt(count))
                .mapToObj(n -> "\"u" + n + "\" \"" + (scram ? SECRET : "p") + "\"\n")
                .collect(Collectors.joining("", usual, "")));
        try {
          node.console("RELOAD");
          outcomes.add("reloaded");
        } catch (Exception e) {
          assertThat(e).hasMessageContaining("raise -Xmx");
          outcomes.add("refused");
        }
        assertThat(node.ask("select 1", "alice")).isEqualTo("1");
      }

      assertThat(outcomes).startsWith("reloaded").endsWith("refused");
    }
  }
}
