package io.pgfleet.console;

import static org.assertj.core.api.Assertions.assertThat;

import io.pgfleet.fixture.Endpoint;
import io.pgfleet.fixture.Pooler;
import io.pgfleet.fixture.Wire;
import io.vertx.core.json.JsonArray;
import io.vertx.core.json.JsonObject;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

/** Megabytes of console query get a short error, and the node serves on. */
class LongQueriesIT {
  /** The JDK copies a string for each of these that it puts in lower case. */
  private static final String DOTTED_I = "İ";

  private static Pooler node;

  @BeforeAll
  static void start() {
    node = new Pooler(Pooler.app("postgres")).java("-Xmx128m -XX:TieredStopAtLevel=1").start();
  }

  @AfterAll
  static void stop() {
    node.close();
  }

  static Stream<Arguments> queries() {
    return Stream.of(
        Arguments.of("open comments", "watcher", "/* ".repeat(300_000), "not closed"),
        Arguments.of("many words", "watcher", "a ".repeat(4_000_000), "too many words"),
        Arguments.of("a long table", "watcher", "SHOW " + DOTTED_I.repeat(2_000_000), "too long"),
        Arguments.of("an echo", "watcher", "SHOW " + DOTTED_I.repeat(60_000), "use SHOW HELP"),
        Arguments.of(
            "a long key", "watcher", "SET " + DOTTED_I.repeat(2_000_000) + " = 1", "too long"),
        Arguments.of(
            "a long number",
            "admin",
            "FLEET SET query_timeout = " + "7".repeat(7_000_000),
            "too long"),
        Arguments.of("a pushed key", "admin", push("k".repeat(2_000_000), "1"), "too long"),
        Arguments.of(
            "a pushed value",
            "admin",
            push("pool_mode", ";".repeat(1_000_000) + "\n"),
            "too long"));
  }

  private static String push(String key, String value) {
    JsonArray line = JsonArray.of("PGBOUNCER", key, value, "new.ini:1");
    return "FLEET PUSH "
        + CommandTokenizer.quote(
            JsonObject.of("whole", true, "assignments", JsonArray.of(line)).encode());
  }

  @ParameterizedTest(name = "{0}")
  @MethodSource("queries")
  void itIsRefusedInFewWords(String name, String user, String query, String cause) {
    try (Wire console = new Wire(node)) {
      console.write(Wire.startup(Wire.V3_0, "pgbouncer", user)).logIn(Endpoint.password(user));
      assertThat(console.query(query)).containsExactly("E 08P01", "Z I");
      assertThat(console.lastError().length()).isLessThan(1000);
      assertThat(console.lastError()).contains(cause);
    }
    assertThat(node.ask("select 1", "alice")).isEqualTo("1");
  }
}
