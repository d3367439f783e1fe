package io.pgfleet.auth;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.pgfleet.fixture.Pooler;
import io.pgfleet.fixture.Scratch;
import io.pgfleet.fixture.Script;
import io.pgfleet.fixture.Wire;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;

class MockSaltIT {
  /** A node whose only lasting place outside {@code state_dir} is this folder. */
  private static Pooler launch(Path machine, String ini) {
    return new Pooler(ini).environment("STATE_DIRECTORY", machine.toString()).launch();
  }

  private static String salt(Pooler node, String user) {
    try (Wire client = new Wire(node.ready())) {
      byte[] first = "n,,n=,r=nonce".getBytes(UTF_8);
      client
          .write(Wire.startup(Wire.V3_0, "app", user))
          .send(new Script().message('p', "SCRAM-SHA-256", first.length, first))
          .until("R", 2);
      return client.lastBody().replaceAll("(?s).*,s=", "");
    }
  }

  @Test
  void aUserWithoutAnAccountKeepsItsSaltsAcrossARestart() {
    try (Pooler node = new Pooler("").withoutAccount()) {
      node.environment("JAVA_TOOL_OPTIONS", "-Djava.io.tmpdir=" + node.folder());
      String unknown = salt(node.launch(), "nobody");
      node.kill();
      assertThat(salt(node.launch(), "nobody")).isEqualTo(unknown);
    }
  }

  @Test
  void withoutAClusterSecretSaltsOutliveTheProcessAndEvenTheContainer() {
    Path machine = Scratch.folder();
    String volume = "[pgfleet]\nstate_dir = " + Scratch.folder();
    try (Pooler one = launch(machine, "");
        Pooler two = launch(machine, volume);
        Pooler moved = launch(Scratch.folder(), volume)) {
      String unknown = salt(one, "nobody");
      assertThat(salt(two, "nobody")).isEqualTo(unknown);
      assertThat(salt(two, "alice")).isEqualTo(salt(one, "alice")).isNotEqualTo(unknown);
      assertThat(salt(moved, "nobody")).isEqualTo(unknown);
      one.write("users", "\"admin\" \"admin-secret\"\n\"new\" \"x\"");
      one.console("RELOAD");
      assertThat(salt(one, "nobody")).isEqualTo(unknown);
    }
  }
}
