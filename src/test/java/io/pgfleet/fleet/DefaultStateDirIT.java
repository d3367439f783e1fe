package io.pgfleet.fleet;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.pgfleet.fixture.Nodes;
import io.pgfleet.fixture.Pooler;
import io.pgfleet.fixture.Postgres;
import io.pgfleet.fixture.Scratch;
import io.pgfleet.fixture.Shell;
import io.pgfleet.fixture.Slow;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Nodes that have no {@code state_dir} setting. */
@Slow
class DefaultStateDirIT {
  private static final String FILE = Pooler.app("postgres");
  private static final String MOVED = Pooler.app("template1");
  private static final String SHARED_PORT = "so_reuseport = 1\nunix_socket_dir =\n";

  private final Path home = Scratch.folder();

  private static String database(Pooler node) {
    return node.ask("select current_database()", "alice");
  }

  private static String stateDir(Pooler node) {
    return node.console("SHOW CONFIG").stream()
        .filter(row -> row.get("key").equals("state_dir"))
        .findAny()
        .orElseThrow()
        .get("value");
  }

  private static Pooler restart(Pooler node) {
    node.kill();
    return node.start();
  }

  /** A node that starts from the file of another, and not from its own. */
  private Pooler fromFileOf(Pooler other) {
    return new Pooler("")
        .home(home)
        .command("sh", "-c", "exec \"$0\" \"$1\"", Pooler.LAUNCHER, other.ini().toString());
  }

  @ParameterizedTest
  @CsvSource({"HOME, .local/state/pgfleet", "XDG_STATE_HOME, pgfleet", "STATE_DIRECTORY, ''"})
  void aPushOutlivesARestart(String variable, String below) {
    Path place = Scratch.folder();
    try (Pooler node =
        new Pooler(FILE).home(home).environment(variable, place.toString()).start()) {
      assertThat(node.push(MOVED).ok()).doesNotContain("state_dir");
      assertThat(database(restart(node))).isEqualTo("template1");
      assertThat(Path.of(stateDir(node), "generations.json")).startsWith(place.resolve(below));
      assertThat(node.warnings("RELOAD")).noneMatch(warning -> warning.contains("state_dir"));
    }
  }

  @Test
  void withoutHomeTheAccountsFolderIsUsedAndEditingTheFileLosesNothing() {
    try (Pooler node = new Pooler(FILE).home(home).environment("HOME", "").start()) {
      node.push(MOVED).ok();
      node.configure(FILE + "listen_addr = 127.0.0.1, 127.0.0.2\nunix_socket_dir =");
      assertThat(database(restart(node))).isEqualTo("template1");
      assertThat(Path.of(stateDir(node))).startsWith(home);
    }
  }

  @Test
  void aPushOutlivesARestartOfEveryNode() {
    try (Nodes fleet = new Nodes(2, FILE).withDefaultStateDir()) {
      fleet.all().forEach(node -> node.home(home));
      fleet.start().get(0).push(MOVED).ok();
      fleet.all().forEach(Pooler::kill);
      assertThat(database(fleet.get(1).start())).isEqualTo("template1");
      assertThat(stateDir(fleet.get(0).start())).isNotEqualTo(stateDir(fleet.get(1)));
    }
  }

  @Test
  void anotherFileAtTheSameAddressIsAnotherNode() {
    try (Pooler first = new Pooler(FILE).home(home).start();
        Pooler second = new Pooler(FILE + "listen_port = " + first.port()).home(home)) {
      first.push(MOVED).ok();
      first.kill();
      second.start();
      assertThat(database(first)).as("served by the second node").isEqualTo("postgres");
      second.kill();
      assertThat(database(first.start())).isEqualTo("template1");
    }
  }

  @ParameterizedTest
  @CsvSource({"PGFLEET_LISTEN_ADDR, '127.0.0.1,127.0.0.2'", "PGFLEET_PEER_ID, 2"})
  void theEnvironmentTellsTheNodesOfOneFileApart(String variable, String value) {
    try (Pooler first = new Pooler(FILE + SHARED_PORT).home(home).start();
        Pooler second = fromFileOf(first).environment(variable, value)) {
      first.push(MOVED).ok();
      String folder = stateDir(first);
      first.kill();
      second.start();
      assertThat(database(first)).as("served by the second node").isEqualTo("postgres");
      assertThat(second.log()).contains(folder + " holds a configuration");
      second.kill();
      assertThat(database(first.start())).isEqualTo("template1");
    }
  }

  @Test
  void aReplacementOnTheSamePortServesThePushAndKeepsItsOwnOnceTheOldProcessHasGone() {
    try (Pooler old = new Pooler(FILE + SHARED_PORT).home(home).start();
        Pooler young = fromFileOf(old)) {
      old.push(MOVED).ok();
      young.start();
      old.kill();
      assertThat(database(old)).as("served by the new process").isEqualTo("template1");
      String next = Postgres.shared().newDatabase();
      old.push(Pooler.app(next)).ok();
      restart(young);
      assertThat(database(old)).isEqualTo(next);
    }
  }

  @Test
  void twoProcessesNeverWriteOneFolder() {
    try (Pooler first = new Pooler(FILE + SHARED_PORT).home(home).start();
        Pooler second = fromFileOf(first)) {
      first.configure(FILE + SHARED_PORT + "unix_socket_dir = " + second.folder());
      second.start();
      assertThat(setThrough(second.folder(), first).output())
          .contains("nothing was changed", "another process");

      first.configure(FILE + SHARED_PORT + "unix_socket_dir = " + first.folder());
      restart(first);
      setThrough(first.folder(), first).ok();
      first.kill();
      assertThat(setThrough(second.folder(), first).output())
          .contains("nothing was changed", "restart this node");
    }
  }

  /** The TCP port leads to either process, and a Unix socket to one. */
  private static Shell.Result setThrough(Path socketFolder, Pooler onPortOf) {
    return Shell.run(
        Map.of("PGPASSWORD", "admin-secret"),
        "",
        Postgres.program("psql"),
        "host=%s port=%d user=admin dbname=pgbouncer".formatted(socketFolder, onPortOf.port()),
        "-c",
        "FLEET SET query_wait_timeout = 77");
  }

  @Test
  void aFileThatIsRewrittenForASecondNodeDoesNotGiveItTheFirstOnesPush() {
    try (Pooler first = new Pooler(FILE).home(home).start();
        Pooler second = fromFileOf(first)) {
      first.push(MOVED).ok();
      first.configure(FILE + "listen_port = " + second.port());
      assertThat(database(second.start())).isEqualTo("postgres");
      assertThat(second.push(MOVED).output()).contains("nothing was changed", "set state_dir");
    }
  }

  @Test
  void withNowhereToWriteANodeServesAndRefusesPushes() {
    try (Pooler node = new Pooler(FILE).home(Scratch.file("not a folder")).start()) {
      assertThatThrownBy(() -> node.console("FLEET SET query_wait_timeout = 77"))
          .hasMessageContainingAll("nothing was changed", "set state_dir");
      assertThat(node.push(MOVED).status()).isNotZero();
      assertThat(database(node)).isEqualTo("postgres");
    }
  }

  @Test
  void withNowhereToWriteANodeStillTakesTheFleetsGeneration() {
    try (Nodes fleet = new Nodes(2, FILE).withDefaultStateDir()) {
      fleet.get(0).start().push(MOVED, "--force").ok();
      Pooler homeless = fleet.get(1).home(Scratch.file("not a folder")).start();
      fleet.awaitWhole();
      assertThat(database(homeless)).isEqualTo("template1");
      assertThat(fleet.get(0).push(FILE).output()).contains("nothing was changed", "n1");
    }
  }

  @Test
  void aPushSaysWhichNodesCouldNotStoreItAfterTheyVoted() throws IOException {
    try (Nodes fleet = Nodes.start(2, FILE)) {
      for (Pooler node : fleet.all()) {
        Files.createDirectories(Path.of(stateDir(node), "generations.json", "in the way"));
      }
      assertThat(fleet.get(0).warnings("FLEET SET query_wait_timeout = 77"))
          .filteredOn(warning -> warning.contains("in memory only"))
          .hasSize(2);
    }
  }

  @Test
  void aNodeThatChangesItsUserLeavesRootsHomeAlone() {
    Shell.assume(System.getProperty("user.name").equals("root"), "only root can change its user");
    Path copy = Scratch.folder().resolve("pgfleet");
    Shell.run("cp", "-R", "target/pgfleet", copy).ok();
    Shell.run("chown", "nobody", home).ok();
    Path rootsHome = Scratch.folder();
    try (Pooler node =
        new Pooler(FILE + "unix_socket_dir =\nuser = nobody")
            .home(home)
            .environment("HOME", rootsHome.toString())
            .environment("XDG_STATE_HOME", rootsHome.resolve("state").toString())
            .command(copy.resolve("bin/pgfleet").toString())
            .start()) {
      node.push(MOVED).ok();
      assertThat(database(restart(node))).isEqualTo("template1");
      assertThat(rootsHome).isEmptyDirectory();
    }
  }

  @Test
  void aUserWithoutAnAccountKeepsAPushInItsOwnFolder() {
    try (Pooler node = new Pooler(FILE).withoutAccount().start()) {
      node.push(MOVED).ok();
      assertThat(database(restart(node))).isEqualTo("template1");
    }
  }

  @Test
  void aHomeThatHasBecomeReadOnlyStillGivesThePush() {
    try (Pooler node = new Pooler(FILE).withoutAccount()) {
      node.home(node.folder()).start().push(MOVED).ok();
      Shell.run("chmod", "-R", "a-w", node.folder().resolve(".local")).ok();
      assertThat(database(restart(node))).isEqualTo("template1");
      assertThat(node.log()).contains("pushes are refused", "cannot write");
      assertThat(node.push(FILE).output()).contains("nothing was changed", "cannot write");
    }
  }

  @Test
  void aNodeThatCanNoLongerEnterItsHomeStartsAndSaysThatItLoadedNoPush() {
    try (Pooler node = new Pooler(FILE).withoutAccount()) {
      node.home(node.folder()).start().push(MOVED).ok();
      Shell.run("chmod", "0", node.folder().resolve(".local")).ok();
      assertThat(database(restart(node))).isEqualTo("postgres");
      assertThat(node.log()).contains("no earlier push was loaded");
    }
  }

  @Test
  void aNodeWhoseFileHasMovedNamesTheFolderThatHoldsItsPush() {
    try (Pooler before = new Pooler(FILE).home(home).start();
        Pooler after = new Pooler(FILE + "listen_port = " + before.port()).home(home);
        Pooler unrelated = new Pooler(FILE).home(home)) {
      before.push(MOVED).ok();
      String folder = stateDir(before);
      before.kill();
      assertThat(after.start().log()).contains(folder + " holds a configuration");
      assertThat(unrelated.start().log()).doesNotContain(folder);
    }
  }

  @Test
  void aNodeWhoseGivenFolderCannotBeWrittenStillTakesTheFleetsGeneration() {
    try (Nodes fleet = new Nodes(2, FILE)) {
      fleet.get(0).start().push(MOVED, "--force").ok();
      Pooler late = fleet.get(1).withoutAccount();
      Shell.run("mkdir", "-m", "555", late.folder().resolve("state")).ok();
      assertThat(database(late.start())).isEqualTo("template1");
      assertThat(late.log()).contains("generation 1 is in memory only");
    }
  }

  @Test
  void checkNamesTheFolderAndCreatesNothing() {
    Pooler node = new Pooler(FILE + "[pgfleet]\ncluster_listen = 127.0.0.1:" + Scratch.port());
    Map<String, String> environment =
        Map.of("STATE_DIRECTORY", "", "XDG_STATE_HOME", home.toString());
    assertThat(Shell.run(environment, "", Pooler.LAUNCHER, "check", node.ini()).ok())
        .contains("state_dir = " + home.resolve("pgfleet"));
    assertThat(home).isEmptyDirectory();
  }
}
