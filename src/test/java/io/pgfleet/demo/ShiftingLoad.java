package io.pgfleet.demo;

import io.vertx.core.Vertx;
import io.vertx.core.VertxOptions;
import io.vertx.pgclient.PgBuilder;
import io.vertx.pgclient.PgConnectOptions;
import io.vertx.sqlclient.PoolOptions;
import io.vertx.sqlclient.SqlClient;
import java.util.List;
import java.util.function.BooleanSupplier;

/** The demo's load: a trickle on every node, and a crowd that moves from one to the next. */
public final class ShiftingLoad {
  private static final int CROWD = 18;
  private static final long SHIFT_MILLIS = 10_000;

  private ShiftingLoad() {}

  /** The arguments are the nodes' ports. */
  public static void main(String[] ports) {
    Vertx vertx = Vertx.vertx(new VertxOptions().setEventLoopPoolSize(1));
    for (int node = 0; node < ports.length; node++) {
      int turn = node;
      for (String user : List.of("shop", "reports")) {
        PgConnectOptions to =
            new PgConnectOptions()
                .setHost("127.0.0.1")
                .setPort(Integer.parseInt(ports[node]))
                .setDatabase("demo")
                .setUser(user)
                .setPassword("demo")
                .addProperty("application_name", user);
        SqlClient client =
            PgBuilder.pool()
                .connectingTo(to)
                .with(new PoolOptions().setMaxSize(CROWD))
                .using(vertx)
                .build();
        work(vertx, client, () -> true);
        for (int i = 1; i < CROWD; i++) {
          work(
              vertx,
              client,
              () -> System.currentTimeMillis() / SHIFT_MILLIS % ports.length == turn);
        }
      }
    }
  }

  private static void work(Vertx vertx, SqlClient client, BooleanSupplier active) {
    (active.getAsBoolean()
            ? client.query("select pg_sleep(0.05 + random() / 10)").execute()
            : vertx.timer(200))
        .onComplete(
            done ->
                vertx.setTimer(done.succeeded() ? 5 : 500, timer -> work(vertx, client, active)));
  }
}
