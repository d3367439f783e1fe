package io.pgfleet;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/**
 * Plays each fuzz target its seeds, and the inputs with which {@code cluster/fuzz} has found
 * faults.
 */
class FuzzTest {
  static List<Path> inputs() throws IOException {
    try (Stream<Path> files = Files.walk(Path.of("src/test/resources/fuzz"))) {
      return files.filter(Files::isRegularFile).sorted().toList();
    }
  }

  @ParameterizedTest
  @MethodSource("inputs")
  void theTargetsChecksHold(Path input) throws Exception {
    java.lang.reflect.Method target =
        Class.forName("io.pgfleet." + input.getParent().getFileName())
            .getMethod("fuzzerTestOneInput", byte[].class);
    org.assertj.core.api.Assertions.assertThatCode(
            () -> target.invoke(null, (Object) Files.readAllBytes(input)))
        .doesNotThrowAnyException();
  }
}
