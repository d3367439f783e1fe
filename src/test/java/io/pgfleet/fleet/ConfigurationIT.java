package io.pgfleet.fleet;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import io.pgfleet.fixture.Attempt;
import io.pgfleet.fixture.Endpoint;
import io.pgfleet.fixture.Nodes;
import io.pgfleet.fixture.Pooler;
import io.pgfleet.fixture.Postgres;
import io.pgfleet.fixture.Scratch;
import io.pgfleet.fixture.SharedFixture;
import io.pgfleet.fixture.Shell;
import io.pgfleet.fixture.Slow;
import io.pgfleet.fixture.Sql;
import io.pgfleet.fixture.Unchecked;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.function.BiConsumer;
import java.util.function.IntFunction;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Two nodes take their users and their settings from files that are kept elsewhere. */
class ConfigurationIT {
  private static final Postgres SERVER = Postgres.shared();
  private static final String BASE = Pooler.app("postgres");
  private static Nodes fleet;

  @RegisterExtension
  static final SharedFixture FIXTURE =
      new SharedFixture(fixture -> fleet = fixture.own(Nodes.start(2, BASE)));

  @AfterEach
  void backToEachNodesOwnFiles() {
    fleet.get(0).console("FLEET ROLLBACK 0");
  }

  private static String generation() {
    return fleet.get(0).console("SHOW FLEET NODES").get(0).get("generation");
  }

  private static Path users(String... names) {
    return Scratch.file(
        Stream.of(names)
            .map(name -> "\"%s\" \"%s\"\r\n".formatted(name, Endpoint.password(name)))
            .collect(Collectors.joining()));
  }

  private static void everywhere(String user, String outcome) {
    fleet
        .all()
        .forEach(
            node -> assertThat(new Attempt(node, "app", user).jdbc()).containsPattern(outcome));
  }

  @Test
  void usersAndRulesArePushedKeptAndRolledBackTogether() throws IOException {
    Path users = users("admin", "alice", "bob", "carol");
    Path banned = Scratch.file("bob\n");
    Path rules =
        Scratch.file("host all @" + banned + " all reject\nhost all all all scram-sha-256\n");
    String forced = "[databases]\napp = user=alice " + SERVER.entry("postgres");
    String ini =
        forced
            + "\n[pgbouncer]\nauth_type = hba\nauth_file = "
            + users
            + "\nauth_hba_file = "
            + rules;
    String rehearsed = fleet.get(0).push(ini, "--with-users", "--dry-run").ok();
    assertThat(rehearsed)
        .contains(
            "users added: carol",
            "users removed: health, oldhash, watcher",
            "auth_hba_file lines added: " + rules + ":1");
    everywhere("carol", "authentication failed");

    String pushed = fleet.get(0).push(ini, "--with-users").ok();
    for (Path file : List.of(users, rules, banned)) {
      Files.delete(file);
    }
    everywhere("carol", "^in$");
    everywhere("bob", "rejected");
    fleet.get(1).console("FLEET SET query_wait_timeout = 77");
    fleet.all().forEach(Pooler::kill);
    fleet.start();
    everywhere("carol", "^in$");
    everywhere("bob", "rejected");
    assertThat(fleet.get(1).warnings("RELOAD"))
        .anyMatch(
            warning ->
                warning.matches("the users stay as they were pushed.*users removed: carol.*"));
    assertThat(
            rehearsed
                + pushed
                + fleet.get(0).console("SHOW FLEET HISTORY")
                + fleet.get(0).console("SHOW FLEET CONFIG")
                + fleet.get(0).log()
                + fleet.get(1).log())
        .doesNotContain("-secret");

    fleet.get(0).console("FLEET ROLLBACK 0");
    everywhere("carol", "authentication failed");
    everywhere("bob", "^in$");
  }

  @Test
  void aPushThatWouldLockItsAuthorOutIsRefused() {
    assertThat(fleet.get(0).push(BASE + "auth_file = " + users("alice"), "--with-users").output())
        .contains("nothing was changed", "lack admin");
  }

  @Test
  void usersThatDifferAreDriftUntilTheyArePushed() {
    String own = Unchecked.get(() -> Files.readString(fleet.get(1).folder().resolve("users")));
    fleet
        .get(1)
        .write("users", "; only a comment, and other line ends\r\n" + own.replace("\n", "\r\n"));
    fleet.get(1).console("RELOAD");
    assertThat(drift()).containsExactly("all version 1 0");
    fleet.get(1).write("users", own.replace("bob-secret", "another"));
    fleet.get(1).console("RELOAD");
    assertThat(drift()).containsExactly("n0 version 1 1", "n1 version 2 1");
    assertThat(fleet.get(0).tool("status").ok())
        .contains("warning: node n0: the content of auth_file differs from that on n1");

    fleet.get(0).console("FLEET PUSH WITH USERS");
    assertThat(drift()).containsExactly("all version 1 0");
    everywhere("bob", "^in$");
    fleet.get(1).write("users", own);
  }

  private static List<String> drift() {
    return fleet.get(0).console("SHOW FLEET CONFIG").stream()
        .filter(row -> row.get("key").equals("auth_file content"))
        .map(row -> row.get("node") + " " + row.get("value") + " " + row.get("drift"))
        .toList();
  }

  @Slow
  @Test
  void aPushThatChangesNothingOnAnyNodeMakesNoGeneration() {
    String before = generation();
    assertThat(Sql.column(fleet.get(0).console("FLEET PUSH"), "result"))
        .containsExactly("unchanged", "unchanged");
    assertThat(fleet.get(0).push(BASE, "--dry-run", "--exit-code").ok())
        .contains("No setting changes");
    assertThat(generation()).isEqualTo(before);

    fleet.get(1).reload(BASE + "default_pool_size = 3");
    Shell.Result differs = fleet.get(0).push(BASE, "--dry-run", "--exit-code");
    assertThat(differs.status()).isEqualTo(3);
    assertThat(differs.output()).contains("node n1: default_pool_size: 3 -> 20");
    assertThat(Sql.column(fleet.get(0).console("FLEET PUSH"), "result")).containsOnly("applied");
    assertThat(fleet.get(1).warnings("RELOAD"))
        .singleElement()
        .asString()
        .contains(
            "default_pool_size",
            "shadows the file's line",
            "FLEET PUSH applies the file, and so would undo it: 20 -> 3");
    fleet.get(1).reload(BASE);
  }

  @ParameterizedTest
  @ValueSource(
      strings = {"app = host=127.0.0.1", "other = host=127.0.0.1,127.0.0.2", "app = host=/absent"})
  void aServerThatNoNodeReachesStopsAPush(String entry) {
    String before = generation();
    int port = Scratch.port();
    fleet.get(0).configure(BASE + "[databases]\n" + entry + " port=" + port);
    for (String command : List.of("FLEET PUSH DRY_RUN", "FLEET PUSH")) {
      assertThatThrownBy(() -> fleet.get(0).console(command))
          .hasMessageFindingMatch("nothing was changed: no node can reach host=.* port=" + port);
    }
    assertThat(generation()).isEqualTo(before);
    assertThat(Sql.column(fleet.get(0).console("FLEET PUSH FORCE"), "result"))
        .containsOnly("applied");
    fleet.get(0).configure(BASE);
  }

  @Test
  void aPauseRefusesANameThatNobodyUsesAndNamesWhatStillLeadsToTheServer() {
    fleet
        .get(0)
        .configure(BASE + "[databases]\n* = host=localhost port=" + SERVER.port())
        .console("FLEET PUSH");
    assertThatThrownBy(() -> fleet.get(0).console("FLEET PAUSE apq"))
        .hasMessageContaining("no such database: apq");
    fleet.get(1).value("template1", "alice", "select 1");
    assertThat(fleet.get(0).warnings("FLEET PAUSE template1"))
        .singleElement()
        .asString()
        .contains("not paused: *, app.");
    fleet.get(0).configure(BASE).console("FLEET RESUME template1");
  }

  @Test
  void aChangedFileBecomesOneGenerationAndAnOlderCopyNone() {
    IntFunction<String> version = number -> BASE + "default_pool_size = " + number;

    fleet
        .all()
        .forEach(node -> node.configure(BASE + "[pgfleet]\nwatch_files = push").console("RELOAD"));
    BiConsumer<Integer, Integer> copy =
        (node, number) ->
            fleet.get(node).configure(version.apply(number) + "\n[pgfleet]\nwatch_files = push");

    copy.accept(0, 11);
    awaitPoolSize("11");
    copy.accept(0, 13);
    awaitPoolSize("13");
    copy.accept(1, 12);
    fleet.get(1).awaitLog("may be older than the one that was last pushed");
    copy.accept(1, 13);
    await().until(() -> fleet.get(1).console("SHOW WARNINGS").isEmpty());
    List.of(0, 1).forEach(node -> copy.accept(node, 11));
    awaitPoolSize("11");
    fleet.all().forEach(node -> await().until(() -> node.console("SHOW WARNINGS").isEmpty()));
    assertThat(fleet.get(0).console("SHOW FLEET HISTORY"))
        .filteredOn(row -> row.get("author").startsWith("watch_files@"))
        .map(row -> row.get("change"))
        .containsExactly(
            "default_pool_size: 20 -> 11",
            "default_pool_size: 11 -> 13",
            "default_pool_size: 13 -> 11");
    fleet.all().forEach(node -> node.reload(BASE));
  }

  private static void awaitPoolSize(String size) {
    await()
        .untilAsserted(
            () ->
                assertThat(fleet.get(1).console("SHOW FLEET CONFIG"))
                    .filteredOn(row -> row.get("key").equals("default_pool_size"))
                    .map(row -> row.get("node") + " " + row.get("value"))
                    .containsExactly("all " + size));
  }
}
