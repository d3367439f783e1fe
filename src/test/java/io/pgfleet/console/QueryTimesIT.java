package io.pgfleet.console;

import static org.assertj.core.api.Assertions.assertThat;

import io.pgfleet.fixture.Pooler;
import io.pgfleet.fixture.Postgres;
import io.pgfleet.fixture.Script;
import io.pgfleet.fixture.Sql;
import io.pgfleet.fixture.Wire;
import java.util.ArrayList;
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
 * What each request adds to the totals of {@code SHOW QUERIES} lies between the time that {@code
 * pg_stat_statements} measured and the time that the client did.
 */
class QueryTimesIT {
  private static final String SLEEP = "select pg_sleep(0.4)";

  private static final String SLEEP_SHAPE = "select pg_sleep(?)";

  /** How long a request took for the client, and the pool's rows after it. */
  private record Step(long clientMillis, List<Map<String, String>> rows) {}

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
    List<Step> steps = new ArrayList<>();
    try (Wire client = Wire.open(node, pool)) {
      for (Script request : requests) {
        // The idle time that must not be counted.
        Thread.sleep(100);
        long start = System.nanoTime();
        client.ask(request);
        steps.add(new Step(TimeUnit.NANOSECONDS.toMillis(System.nanoTime() - start), rows(pool)));
      }
    }
    // The server counts a statement only once its portal has closed, so it is asked at the end.
    List<Map<String, String>> before = List.of();
    for (Step step : steps) {
      List<Map<String, String>> ran = new ArrayList<>(step.rows);
      ran.removeAll(before);
      ran.removeIf(row -> row.get("calls").equals("0"));
      long atServer = ran.stream().mapToLong(row -> serverMillis(row.get("query"))).sum();
      // Each row is rounded down to a whole millisecond.
      int rounding = step.rows.size();
      assertThat(Sql.sum(step.rows, "total_ms") - Sql.sum(before, "total_ms"))
          .as(step.toString())
          .isBetween(atServer - rounding, step.clientMillis + rounding);
      before = step.rows;
    }
    List<Map<String, String>> sleep =
        before.stream().filter(row -> row.get("query").equals(SLEEP_SHAPE)).toList();
    assertThat(Sql.sum(sleep, "calls")).isOne();
    // In a pipeline, a busy node can read the reply before the sleep late, and so start its clock
    // late.
    assertThat(Sql.sum(sleep, "total_ms"))
        .as(before.toString())
        .isGreaterThan(serverMillis(SLEEP_SHAPE) / 2);
  }

  private static List<Map<String, String>> rows(String pool) {
    return node.console("SHOW QUERIES").stream()
        .filter(row -> row.get("database").equals(pool))
        .toList();
  }

  /**
   * Returns a shape's shortest run at the server, since the node may send the same statement for
   * itself.
   */
  private static long serverMillis(String shape) {

    return Long.parseLong(
        server.admin(
            "postgres",
            "select floor(min(min_exec_time)) from pg_stat_statements where calls > 0 and regexp_replace(lower(query), '\\$?[0-9.]+', '?', 'g') = lower('%s')"
                .formatted(shape)));
  }
}
