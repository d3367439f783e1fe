package io.pgfleet.protocol;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.pgfleet.fixture.Pooler;
import io.pgfleet.fixture.Postgres;
import io.pgfleet.fixture.Script;
import io.pgfleet.fixture.Unchecked;
import io.pgfleet.fixture.Wire;
import java.util.concurrent.CompletableFuture;
import java.util.function.BooleanSupplier;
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

  /**
   * The node cannot keep such a statement, so its client keeps the server until it has bound it.
   */
  private Wire withLongStatement() {
    Wire client = Wire.open(node, "app");
    client.ask(new Script().parse("", "select 1 -- " + "x".repeat(2 << 20)).sync());
    return client;
  }

  @Test
  void aClientWithAVeryLongUnnamedStatementBeginsNothingDuringAHold() {
    String next = SERVER.newDatabase();
    try (Wire client = withLongStatement();
        Wire blocker = Wire.open(node, "app");
        Wire probe = Wire.open(node, "app")) {
      blocker.query("begin");
      CompletableFuture<?> push = Unchecked.async(() -> node.push(Pooler.app(next)).ok());
      await()
          .until(
              () -> {
                probe.send(new Script().query("select 1"));
                BooleanSupplier answered =
                    () -> Unchecked.get(() -> probe.socket().getInputStream().available() > 0);
                await().until(() -> answered.getAsBoolean() || node.pools("cl_waiting") > 0);
                return !answered.getAsBoolean() || probe.until("Z", 1).isEmpty();
              });
      client.send(new Script().run("").sync());
      node.console("SHOW CLIENTS");
      blocker.query("commit");
      push.join();
      assertThat(client.untilClosed()).doesNotContain("D 1");
    }
  }

  @Test
  void suchAClientDoesNotBlockAPause() {
    try (Wire client = withLongStatement()) {
      CompletableFuture<?> pause = Unchecked.async(() -> node.console("PAUSE app"));
      assertThat(client.untilClosed()).containsExactly("E 57P01", "closed");
      pause.join();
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
