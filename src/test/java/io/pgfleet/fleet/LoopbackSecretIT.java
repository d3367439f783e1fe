package io.pgfleet.fleet;

import static org.assertj.core.api.Assertions.assertThat;

import io.pgfleet.fixture.Nodes;
import io.pgfleet.fixture.Pooler;
import io.pgfleet.fixture.Scratch;
import io.pgfleet.fixture.Shell;
import io.pgfleet.fixture.Slow;
import io.pgfleet.fixture.Sql;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Fleets on loopback that have no {@code cluster_secret}. */
@Slow
class LoopbackSecretIT {
  private static final String FILE = Pooler.app("postgres");

  private final Path home = Scratch.folder();
  private final Path secretFile = home.resolve(".local/state/pgfleet/loopback.secret");

  @Test
  void oneUsersNodesThatStartTogetherShareASecretThatNobodyElseSees() throws IOException {
    try (Nodes fleet = new Nodes(3, FILE).withoutSecret()) {
      fleet
          .all()
          .forEach(
              node -> node.home(home).environment("STATE_DIRECTORY", node.folder().toString()));
      fleet.start();
      assertThat(PosixFilePermissions.toString(Files.getPosixFilePermissions(secretFile)))
          .isEqualTo("rw-------");
      String secret = Files.readString(secretFile).strip();
      assertThat(secret).hasSize(64);
      for (String table : List.of("SHOW CONFIG", "SHOW FLEET CONFIG", "SHOW FLEET NODES")) {
        assertThat(fleet.get(0).console(table).toString()).doesNotContain(secret);
      }

      fleet.get(2).kill();
      fleet.get(2).environment("PGFLEET_CLUSTER_SECRET_FILE", secretFile.toString()).start();
      fleet.awaitWhole();
    }
  }

  @Test
  void theLogNamesTheFileAndNeverTheSecret() throws IOException {
    try (Nodes fleet = new Nodes(1, FILE + "verbose = 2").withoutSecret()) {
      assertThat(fleet.get(0).home(home).start().log())
          .contains(secretFile.toString())
          .doesNotContain(Files.readString(secretFile).strip());
    }
  }

  @Test
  void aUserWithoutAnAccountTrustsItsOwnFile() {
    try (Nodes fleet = new Nodes(1, FILE).withoutSecret()) {
      Pooler node = fleet.get(0).withoutAccount();
      node.home(node.folder())
          .environment("JAVA_TOOL_OPTIONS", "-Djava.io.tmpdir=" + node.folder());
      node.start();
      assertThat(node.folder().resolve(home.relativize(secretFile))).isRegularFile();
    }
  }

  @Test
  void aNodeThatCannotReadTheSecretCanNeitherJoinNorPush() {
    try (Nodes fleet = new Nodes(2, FILE).withoutSecret()) {
      Pooler ours = fleet.get(0).home(home).start();
      Pooler stranger = fleet.get(1).home(Scratch.folder()).start();
      stranger.push(Pooler.app("template1"), "--force").ok();
      assertThat(ours.ask("select current_database()", "alice")).isEqualTo("postgres");
      assertThat(Sql.column(ours.console("SHOW FLEET NODES"), "state")).containsOnlyOnce("up");
    }
  }

  @Test
  void nodesWithoutAHomeMeetInTheTemporaryFolder() {
    Path noHome = Scratch.file("not a folder");
    try (Nodes fleet = new Nodes(2, FILE).withoutSecret()) {
      fleet
          .all()
          .forEach(
              node ->
                  node.home(noHome).environment("JAVA_TOOL_OPTIONS", "-Djava.io.tmpdir=" + home));
      fleet.start();
      assertThat(home).isDirectoryContaining("glob:**/pgfleet-*-loopback.secret");
    }
  }

  @ParameterizedTest
  @CsvSource({
    "chmod 640 loopback.secret, other users can read or change it",
    "chown nobody loopback.secret, another user owns it",
    "chmod 777 ., other users can replace it",
    "mv loopback.secret real && ln -s real loopback.secret, it is not a regular file",
    "echo short >loopback.secret, it does not hold a generated secret"
  })
  void aFileThatOthersMayKnowIsRefused(String change, String cause) throws IOException {
    Shell.assume(
        !change.startsWith("chown") || System.getProperty("user.name").equals("root"),
        "only root can give a file away");
    String secret = "5e".repeat(32);
    Files.createDirectories(secretFile.getParent());
    Files.writeString(secretFile, secret + "\n");
    Shell.run("sh", "-c", "cd \"$0\" && chmod 600 * && " + change, secretFile.getParent()).ok();
    try (Nodes fleet = new Nodes(1, FILE).withoutSecret()) {
      Pooler node = fleet.get(0).home(home).launch();
      assertThat(node.exitStatus()).isOne();
      assertThat(node.log()).contains(secretFile.toString(), cause).doesNotContain(secret);
    }
  }
}
