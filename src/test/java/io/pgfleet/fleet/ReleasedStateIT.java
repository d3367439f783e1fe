package io.pgfleet.fleet;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.pgfleet.fixture.Pooler;
import io.pgfleet.fixture.Scratch;
import io.pgfleet.fixture.Script;
import io.pgfleet.fixture.Wire;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.stream.Stream;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** A node starts from each {@code state_dir} that release 0.2.0 wrote, and finds all of it. */
class ReleasedStateIT {
  private static final Path SAMPLES = Path.of("src/test/resources/state-0.2.0");

  /** The salt that the release gave an unknown user, with the samples' {@code scram-salt.key}. */
  private static final String SALT = "kfp9LkSgAZsEW0Vl7bC1xA==";

  @ParameterizedTest
  @CsvSource({"format-1, 2, 7", "format-2, 3, 20"})
  void itOpensWhole(String sample, int generations, int poolSize) throws IOException {
    Path folder = Scratch.folder();
    try (Stream<Path> files = Files.list(SAMPLES.resolve(sample))) {
      for (Path file : files.toList()) {
        Files.copy(file, folder.resolve(file.getFileName()));
      }
    }
    StateDir state = StateDir.at(folder);
    assertThat(state.history().carriesUsers()).isEqualTo(sample.equals("format-2"));
    assertThat(state.timelines()).containsEntry("127.0.0.1:15999/7725396453462919483", 1L);
    assertThat(state.members().json().encode()).contains("127.0.0.1:15972");

    try (Pooler node = Pooler.start("[pgfleet]\nstate_dir = " + folder);
        Wire stranger = new Wire(node)) {
      assertThat(node.console("SHOW FLEET HISTORY")).hasSize(generations);
      assertThat(node.console("SHOW DATABASES"))
          .filteredOn(row -> row.get("name").equals("app"))
          .map(row -> row.get("pool_size"))
          .containsExactly("" + poolSize);
      byte[] first = "n,,n=,r=nonce".getBytes(UTF_8);
      stranger
          .write(Wire.startup(Wire.V3_0, "app", "nobody"))
          .send(new Script().message('p', "SCRAM-SHA-256", first.length, first))
          .until("R", 2);
      assertThat(stranger.lastBody()).contains(",s=" + SALT + ",");
    }
  }
}
