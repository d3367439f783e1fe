package io.pgfleet.drivers;

import static org.assertj.core.api.Assertions.assertThat;

import io.pgfleet.fixture.Pooler;
import io.pgfleet.fixture.Postgres;
import io.pgfleet.fixture.Scratch;
import io.pgfleet.fixture.Shell;
import java.nio.file.Path;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.AfterParameterizedClassInvocation;
import org.junit.jupiter.params.BeforeParameterizedClassInvocation;
import org.junit.jupiter.params.Parameter;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Drivers outside the JVM. The Maven profile {@code drivers} turns these on. */
@Tag("drivers")
@ParameterizedClass(name = "lazy_transactions = {0}")
@ValueSource(strings = {"off", "on"})
class ForeignDriversIT {
  @Parameter String lazy;

  private static final Path SCRIPTS = Path.of("src/test/resources/drivers").toAbsolutePath();
  private static Pooler node;

  @BeforeParameterizedClassInvocation
  static void start(String lazy) {
    String database = Postgres.shared().newDatabase();
    node =
        Pooler.serving(
            database,
            "[pgfleet]\nlazy_transactions = "
                + lazy
                + "\n[pgbouncer]\ndefault_pool_size = 2\nmax_prepared_statements = 3\n[databases]\nwide = pool_size=8 "
                + Postgres.shared().entry(database));
  }

  @AfterParameterizedClassInvocation
  static void stop() {
    node.close();
  }

  private static String run(Object... command) {
    return Shell.run(node.libpq("app", "alice"), "", command).ok();
  }

  @ParameterizedTest
  @ValueSource(strings = {"with_psycopg.py", "with_asyncpg.py", "with_django.py"})
  void python(String script) {
    assertThat(run("/usr/bin/python3", "-B", SCRIPTS.resolve(script)))
        .isEqualTo("12 clients agree");
  }

  @ParameterizedTest
  @ValueSource(
      strings = {"with-node-postgres.cjs", "with-postgres-js.cjs", "with-node-pg-migrate.cjs"})
  void node(String script) {
    Path modules =
        Npm.install("node", Npm.NODE_POSTGRES, "postgres@3.4.7", "node-pg-migrate@7.9.1");
    assertThat(run("env", "NODE_PATH=" + modules, "node", SCRIPTS.resolve(script)))
        .isEqualTo("12 clients agree");
  }

  @Test
  void libpqInPipelineMode() {
    node.ask("create table piped (n int)", "alice");
    Path script =
        Scratch.file(
            "\\startpipeline\nbegin;\ninsert into piped values (:client_id);\nselect count(*) from piped;\ninsert into piped values (1);\ncommit;\n\\endpipeline\n");
    assertThat(run("pgbench", "-n", "-c12", "-j12", "-t50", "-Mprepared", "-f", script))
        .contains("600/600");
    assertThat(node.ask("select sum(n) from piped", "alice"))
        .isEqualTo(String.valueOf(50 * (66 + 12)));
  }
}
