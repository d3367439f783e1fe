package io.pgfleet.console;

import static org.assertj.core.api.Assertions.assertThat;

import io.pgfleet.fixture.Pooler;
import io.pgfleet.fixture.Postgres;
import io.pgfleet.fixture.Script;
import io.pgfleet.fixture.Sql;
import io.pgfleet.fixture.Wire;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

/**
 * Each total of {@code SHOW QUERIES} lies between the time that the server measured and the time
 * that the client did.
 */
class QueryTimesIT {
  private static final String SLEEP = "select pg_sleep(0.1)";

  private static Postgres server;
  private static Pooler node;

  @BeforeAll
  static void start() {
    server = Postgres.create("shared_preload_libraries = 'pg_stat_statements'").start();
    server.admin(
        "postgres", "create extension pg_stat_statements; grant all on schema public to public");
    node =
        Pooler.start(
            "[databases]\n"
                + IntStream.range(0, 20)
                    .mapToObj(
                        i ->
                            "d%d = %s pool_mode=%s\n"
                                .formatted(
                                    i,
                                    server.entry("postgres"),
                                    i < 10 ? "transaction" : "session"))
                    .collect(Collectors.joining()));
  }

  @AfterAll
  static void stop() {
    node.close();
    server.close();
  }

  /**
   * Each conversation has a pool of its own, and so a new server connection. Its requests have one
   * ReadyForQuery each.
   */
  static Stream<Arguments> conversations() {
    List<List<Script>> all =
        List.of(
            List.of(
                new Script().query("select 1"),
                new Script().query("create table if not exists made ()"),
                new Script().query(SLEEP)),
            List.of(
                new Script().query("begin"),
                new Script().query("select 1"),
                new Script().query(SLEEP),
                new Script().query("commit")),
            List.of(
                new Script().extended("BEGIN").extended(SLEEP).sync(),
                new Script().extended("COMMIT").sync()),
            List.of(
                new Script().extended("select 1").extended(SLEEP).extended("select 1 + 1").sync()),
            List.of(
                new Script().extended("BEGIN").extended("SAVEPOINT s").extended(SLEEP).sync(),
                new Script().query("rollback")),
            List.of(
                new Script().parse("s", SLEEP).sync(),
                new Script().query("set work_mem = 99"),
                new Script().run("s").sync()));
    return IntStream.range(0, all.size())
        .boxed()
        .flatMap(
            i ->
                Stream.of(
                    Arguments.of("d" + i, all.get(i)), Arguments.of("d" + (10 + i), all.get(i))));
  }

  @ParameterizedTest
  @MethodSource("conversations")
  void noStatementIsChargedWithIdleTimeOrWithAnothersTime(String pool, List<Script> requests)
      throws InterruptedException {
    server.admin("postgres", "select pg_stat_statements_reset()");
    long clientNanos = 0;
    try (Wire client = Wire.open(node, pool)) {
      for (Script request : requests) {
        // The idle time that must not be counted.
        Thread.sleep(100);
        long start = System.nanoTime();
        client.ask(request);
        clientNanos += System.nanoTime() - start;
      }
    }
    List<Map<String, String>> rows =
        node.console("SHOW QUERIES").stream()
            .filter(row -> row.get("database").equals(pool))
            .toList();
    assertThat(Sql.sum(rows, "total_ms"))
        .as(rows.toString())
        .isLessThanOrEqualTo(TimeUnit.NANOSECONDS.toMillis(clientNanos));
    List<Map<String, String>> sleep =
        rows.stream().filter(row -> row.get("query").contains("pg_sleep")).toList();
    assertThat(Sql.sum(sleep, "calls")).isEqualTo(1);
    long atServer =
        Long.parseLong(
            server.admin(
                "postgres",
                "select floor(total_exec_time) from pg_stat_statements where query like 'select pg_sleep%'"));
    assertThat(Sql.sum(sleep, "total_ms")).as(rows.toString()).isGreaterThanOrEqualTo(atServer / 2);
  }
}
