package io.pgfleet.demo;

import io.vertx.core.Future;
import io.vertx.core.Vertx;
import io.vertx.pgclient.PgBuilder;
import io.vertx.pgclient.PgConnectOptions;
import io.vertx.sqlclient.PoolOptions;
import io.vertx.sqlclient.Row;
import io.vertx.sqlclient.RowSet;
import io.vertx.sqlclient.SqlClient;
import java.util.function.BooleanSupplier;

/** The clients of one application on one of the demo's nodes. */
final class DemoClients {
  private final Vertx vertx;
  private final SqlClient client;

  DemoClients(Vertx vertx, String port, String user, String application, int most) {
    this.vertx = vertx;
    PgConnectOptions to =
        new PgConnectOptions()
            .setHost("127.0.0.1")
            .setPort(Integer.parseInt(port))
            .setDatabase("demo")
            .setUser(user)
            .setPassword("demo")
            .addProperty("application_name", application);
    client =
        PgBuilder.pool()
            .connectingTo(to)
            .with(new PoolOptions().setMaxSize(most))
            .using(vertx)
            .build();
  }

  Future<RowSet<Row>> run(String sql) {
    return client.query(sql).execute();
  }

  /** Adds one that runs a statement again and again, whenever it is active. */
  void repeat(String sql, long pauseMillis, BooleanSupplier active) {
    (active.getAsBoolean() ? run(sql) : vertx.timer(200))
        .onComplete(
            done ->
                vertx.setTimer(
                    done.succeeded() ? pauseMillis : 500,
                    timer -> repeat(sql, pauseMillis, active)));
  }
}
