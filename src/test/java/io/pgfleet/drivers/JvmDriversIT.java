package io.pgfleet.drivers;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.zaxxer.hikari.HikariDataSource;
import io.pgfleet.fixture.Endpoint;
import io.pgfleet.fixture.Pooler;
import io.pgfleet.fixture.Postgres;
import io.pgfleet.fixture.Sql;
import io.pgfleet.fixture.Unchecked;
import io.vertx.core.Vertx;
import io.vertx.pgclient.PgBuilder;
import io.vertx.pgclient.PgConnectOptions;
import io.vertx.sqlclient.PoolOptions;
import io.vertx.sqlclient.SqlClient;
import io.vertx.sqlclient.Tuple;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.SQLException;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.AfterParameterizedClassInvocation;
import org.junit.jupiter.params.BeforeParameterizedClassInvocation;
import org.junit.jupiter.params.Parameter;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.ValueSource;

/** Twelve clients of each driver share two server connections. */
@ParameterizedClass(name = "lazy_transactions = {0}")
@ValueSource(strings = {"off", "on"})
class JvmDriversIT {
  @Parameter String lazy;

  private static final int CLIENTS = 12;
  private static Pooler node;

  @BeforeParameterizedClassInvocation
  static void start(String lazy) {
    node =
        Pooler.serving(
            Postgres.shared().newDatabase(),
            "[pgfleet]\nlazy_transactions = "
                + lazy
                + "\n[pgbouncer]\ndefault_pool_size = 2\nmax_prepared_statements = 3");
  }

  @AfterParameterizedClassInvocation
  static void stop() {
    node.close();
  }

  @Test
  void pgjdbcWithHikari() throws Exception {
    node.ask("create table ledger (n int, note text)", "alice");
    try (HikariDataSource source = node.hikari(CLIENTS)) {
      List<CompletableFuture<Object>> clients =
          IntStream.range(0, CLIENTS)
              .mapToObj(
                  client ->
                      Unchecked.async(
                          () -> {
                            for (int round = 0; round < 30; round++) {
                              try (Connection connection = source.getConnection()) {
                                transact(connection, client, round);
                              }
                            }
                            return null;
                          }))
              .toList();
      clients.forEach(CompletableFuture::join);
    }
    assertThat(node.ask("select count(*) || ' ' || min(note) from ledger", "alice"))
        .isEqualTo(CLIENTS * 15 * 3 + " Grüße");
  }

  /** A batch, then a cursor over a statement that the driver soon prepares by name. */
  private static void transact(Connection connection, int client, int round) throws SQLException {
    connection.setAutoCommit(false);
    try (PreparedStatement insert =
            connection.prepareStatement("insert into ledger values (?, ?)");
        PreparedStatement select =
            connection.prepareStatement("select n + " + client + " from generate_series(1, ?) n")) {
      for (int i = 0; i < 3; i++) {
        insert.setInt(1, i);
        insert.setString(2, "Grüße");
        insert.addBatch();
      }
      assertThat(insert.executeBatch()).containsExactly(1, 1, 1);
      select.setFetchSize(4);
      select.setInt(1, 10);
      assertThat(Sql.sum(Sql.rows(select.executeQuery()), "?column?")).isEqualTo(55 + 10 * client);
    }
    if (round % 2 == 0) {
      connection.commit();
    } else {
      assertThatThrownBy(() -> Sql.rows(connection, "select 1 / 0"))
          .hasMessageContaining("division by zero");
      connection.rollback();
    }
  }

  @Test
  void pgjdbcPreparesAgainAfterASchemaChange() throws Exception {
    node.ask("create table growing as select 1 a", "alice");
    try (Connection connection = node.app("prepareThreshold", "1");
        PreparedStatement select = connection.prepareStatement("select * from growing")) {
      assertThat(Sql.rows(select.executeQuery())).containsExactly(Map.of("a", "1"));
      node.ask("alter table growing add b int default 2", "alice");
      node.console("RECONNECT");
      assertThat(Sql.rows(select.executeQuery())).containsExactly(Map.of("a", "1", "b", "2"));
    }
  }

  @Test
  void vertxWithPipelining() {
    Vertx vertx = Vertx.vertx();
    try {
      PgConnectOptions to =
          new PgConnectOptions()
              .setHost(node.host())
              .setPort(node.port())
              .setDatabase("app")
              .setUser("alice")
              .setPassword(Endpoint.password("alice"))
              .setPipeliningLimit(64)
              .setCachePreparedStatements(true);
      SqlClient client =
          PgBuilder.client()
              .connectingTo(to)
              .with(new PoolOptions().setMaxSize(CLIENTS))
              .using(vertx)
              .build();
      List<io.vertx.core.Future<String>> answers =
          IntStream.range(0, 3000)
              .mapToObj(
                  n ->
                      client
                          .preparedQuery("select $1::int + " + n % 7 + " + 0 / $2::int")
                          .execute(Tuple.of(n, n % 50))
                          .map(rows -> rows.iterator().next().getInteger(0).toString())
                          .otherwise(Throwable::getMessage))
              .toList();
      for (int n = 0; n < answers.size(); n++) {
        assertThat(answers.get(n).await())
            .isEqualTo(n % 50 == 0 ? "ERROR: division by zero (22012)" : String.valueOf(n + n % 7));
      }
    } finally {
      vertx.close().await();
    }
  }
}
