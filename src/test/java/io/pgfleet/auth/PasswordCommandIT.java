package io.pgfleet.auth;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import io.pgfleet.config.Assignment;
import io.pgfleet.config.Section;
import io.pgfleet.console.CommandTokenizer;
import io.pgfleet.fixture.Attempt;
import io.pgfleet.fixture.Load;
import io.pgfleet.fixture.Pooler;
import io.pgfleet.fixture.Postgres;
import io.pgfleet.fixture.Scratch;
import io.pgfleet.fixture.Shell;
import io.pgfleet.fixture.Slow;
import io.pgfleet.fixture.Sql;
import io.pgfleet.fleet.Generation;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.sql.Connection;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.postgresql.PGConnection;

/** The server's passwords come from a command, and the node's files do not have them. */
class PasswordCommandIT {
  private final Postgres server = Postgres.shared();
  private final String database = server.newDatabase();
  private final String role = database + "_app";
  private final Path vault = Scratch.folder();

  private void createRole(String name, String password) throws IOException {
    server.admin("postgres", "create role " + name + " login");
    change(name, password);
  }

  private void change(String name, String password) throws IOException {
    server.admin("postgres", "alter role %s password '%s'".formatted(name, password));
    Files.writeString(vault.resolve(name), password + "\n");
  }

  private String ini(String more) {
    return """
        [databases]
        app = %s user=%s
        own = %1$s user=bob password=bob-secret
        plain = %1$s
        [pgfleet]
        server_password_command = cd %3$s; echo "$PGHOST $PGPORT $PGUSER $PGDATABASE" >>runs; test -e broken && cat $PGUSER >&2 && exit 7; cat $PGUSER; true
        """
            .formatted(server.entry(database), role, vault)
        + more;
  }

  @Test
  void aLoginDoesNotWaitForACommandThatHangs() throws IOException {
    createRole(role, "token-one");
    try (Pooler node =
        Pooler.start(ini("server_password_ttl = 0\n[pgbouncer]\nserver_lifetime = 0\n"))) {
      assertThat(node.ask("select 1", "alice")).isEqualTo("1");
      Shell.run("mkfifo", vault.resolve("pipe")).ok();
      Files.move(vault.resolve("pipe"), vault.resolve(role), StandardCopyOption.REPLACE_EXISTING);
      String first = node.ask("select pg_backend_pid()", "alice");
      assertThat(node.ask("select pg_backend_pid()", "alice")).isNotEqualTo(first);
      assertThat(node.log()).doesNotContain("its last output is used");
      // Opening the pipe for both directions never blocks, and closing it ends the command.
      new RandomAccessFile(vault.resolve(role).toFile(), "rw").close();
    }
  }

  private List<String> runs() throws IOException {
    return Files.readAllLines(vault.resolve("runs"));
  }

  @Test
  void itRunsOnceForEachLoginAndAgainWhenItsPasswordIsRefused() throws IOException {
    createRole(role, "token-one");
    try (Pooler node = Pooler.start(ini("[pgbouncer]\nverbose = 2\nserver_lifetime = 0\n"))) {
      try (Load load = new Load().add(4, node, "alice", "select 1")) {
        load.awaitRounds(8);
        assertThat(runs())
            .containsExactly("127.0.0.1 " + server.port() + " " + role + " " + database);
        change(role, "token-two");
        assertThat(load.awaitRounds(12).errors()).isEmpty();
      }
      assertThat(node.value("own", "alice", "select user")).isEqualTo("bob");
      assertThat(runs()).noneMatch(run -> run.contains("bob"));
      // It prints nothing for her, which leaves it to auth_file.
      assertThat(node.value("plain", "alice", "select user")).isEqualTo("alice");
      assertThat(node.log() + node.console("SHOW CONFIG")).doesNotContain("token-", "cat $PGUSER");
    }
  }

  @Test
  void aFailureIsToldWithoutTheOutputAndAnOldOutputOutlastsOne() throws IOException {
    createRole(role, "token-one");
    Path broken = Files.createFile(vault.resolve("broken"));
    try (Pooler node =
        Pooler.start(ini("server_password_ttl = 0\n[pgbouncer]\nserver_lifetime = 0\n"))) {
      Attempt alice = new Attempt(node, "app", "alice");
      assertThat(alice.jdbc()).contains("server_password_command gave no password: exit status 7");
      Files.delete(broken);
      await().until(() -> alice.jdbc().equals("in"));
      Files.createFile(broken);
      alice.getsIn();
      node.awaitLog("its last output is used");
      assertThat(node.log()).doesNotContain("token-");
    }
  }

  @Test
  void itServesTheHealthLoginTheLookupAndTheListeningConnection() throws Exception {
    createRole(role, "token-app");
    createRole(role + "_health", "token-health");
    createRole(role + "_lookup", "token-lookup");
    server.admin("postgres", "alter role " + role + "_lookup superuser");
    String ini =
        ini(
            "connection_budget = 9\nhealth_check_user = %1$s_health\nhealth_check_dbname = %2$s\n[databases]\nlookup = %3$s\n[pgbouncer]\nauth_user = %1$s_lookup\nauth_dbname = lookup\n"
                .formatted(role, database, server.entry(database)));
    try (Pooler node = Pooler.start(ini);
        Connection listener = node.connect("app", role, "password", "token-app")) {
      Sql.rows(listener, "listen news");
      server.admin(database, "notify news");
      await().until(() -> listener.unwrap(PGConnection.class).getNotifications().length == 1);

      await().until(() -> Sql.sum(node.console("SHOW FLEET BUDGET"), "fenced") == 1);
      change(role + "_health", "token-later");
      String health = "from pg_stat_activity where usename = '" + role + "_health'";
      String ended = server.admin("postgres", "select pid, pg_terminate_backend(pid) " + health);
      await()
          .until(
              () ->
                  server.admin("postgres", "select pid " + health + " and pid <> " + ended)
                      != null);
      await().until(() -> Sql.sum(node.console("SHOW FLEET BUDGET"), "fenced") == 1);
      assertThat(Shell.run(Pooler.LAUNCHER, "plan", node.ini()).output())
          .contains("300 max_connections");
    }
  }

  @Test
  void theConsoleCannotNameACommand() {
    String command = "touch " + vault.resolve("ran");
    Assignment line = new Assignment(Section.PGFLEET, "server_password_command", command, "file:1");
    String pushed = new Generation.Content(false, List.of(line)).json().encode();
    try (Pooler node = Pooler.serving(database, "")) {
      for (String set : List.of("SET", "FLEET SET")) {
        assertThatThrownBy(() -> node.console(set + " server_password_command = '" + command + "'"))
            .hasStackTraceContaining("runs a program");
      }
      node.console("FLEET PUSH " + CommandTokenizer.quote(pushed));
      assertThat(node.ask("select 1", "alice")).isEqualTo("1");
      assertThat(vault).isEmptyDirectory();
    }
  }

  @Test
  void moreThanOneLineIsNoPassword() {
    assertThatThrownBy(command("echo one; echo two")::run).hasMessageContaining("one line");
    assertThatThrownBy(command("printf %40000d 1")::run).hasMessageContaining("one line");
    assertThat(command("printf ' a b \\r\\n'").run().password()).isEqualTo(" a b ");
  }

  @Test
  @Slow
  void aCommandThatHangsIsEndedWithItsChildren() throws IOException {
    assertThatThrownBy(command("sleep 600 & echo $! >" + vault.resolve("pid") + "; wait")::run)
        .hasMessageContaining("more than 10 seconds");
    long child = Long.parseLong(Files.readString(vault.resolve("pid")).strip());
    await().until(() -> ProcessHandle.of(child).flatMap(left -> left.info().command()).isEmpty());
  }

  private static PasswordCommand command(String text) {
    return new PasswordCommand(text, "localhost", 5432, "app", "app");
  }
}
