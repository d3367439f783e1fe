package io.pgfleet.protocol;

import static org.assertj.core.api.Assertions.assertThat;

import io.pgfleet.fixture.Pooler;
import io.pgfleet.fixture.Postgres;
import io.pgfleet.fixture.Unchecked;
import io.pgfleet.fixture.Wire;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

/** A client that keeps its server connection between transactions, beside reloads and pauses. */
class PinnedClientIT {
  private static final Postgres SERVER = Postgres.shared();

  private final String database = SERVER.newDatabase();
  private final Pooler node = Pooler.serving(database, "");

  @AfterEach
  void stop() {
    node.close();
  }

  private Wire pinned() {
    Wire client = Wire.open(node, "app");
    client.query("select pg_advisory_lock_shared(1)");
    return client;
  }

  @Test
  void aTemporaryTableHidesTheRealOneFromNobodyElse() {
    SERVER.admin(database, "create table orders (n int); grant all on orders to public");
    try (Wire b = Wire.open(node, "app")) {
      try (Wire a = Wire.open(node, "app")) {
        a.query("create temporary table orders (n int)");
        b.query("insert into orders values (1)");
      }
      node.awaitPools("sv_active", 0);
      b.query("insert into orders values (2)");
    }
    assertThat(SERVER.admin(database, "select count(*) from orders")).isEqualTo("2");
  }

  @Test
  void aReloadThatMovesItsDatabaseDisconnectsItOnceItsTransactionHasEnded() {
    try (Wire idle = pinned();
        Wire working = pinned()) {
      working.query("begin");
      node.reload(Pooler.app(SERVER.newDatabase()));
      assertThat(idle.query("select current_database()")).containsExactly("E 57P01", "closed");
      assertThat(working.value("select current_database()")).isEqualTo(database);
      assertThat(working.query("commit")).containsExactly("C COMMIT", "Z I");
      assertThat(working.untilClosed()).containsExactly("E 57P01", "closed");
    }
  }

  @Test
  void aReloadThatMovesNothingLeavesItAlone() {
    try (Wire client = pinned()) {
      node.reload(Pooler.app(database).replace("\n[pgbouncer]", " timezone=UTC\n[pgbouncer]"));
      node.console("RECONNECT");
      assertThat(client.value("select pg_advisory_unlock_shared(1)")).isEqualTo("t");
    }
  }

  @Test
  void aPauseDisconnectsItAndEnds() {
    try (Wire client = pinned()) {
      CompletableFuture<?> pause = Unchecked.async(() -> node.console("PAUSE app"));
      assertThat(client.untilClosed()).containsExactly("E 57P01", "closed");
      assertThat(client.lastError()).contains("paused");
      pause.join();
    }
  }
}
