package io.pgfleet.node;

import static org.assertj.core.api.Assertions.assertThat;

import io.pgfleet.fixture.Pooler;
import io.pgfleet.fixture.Postgres;
import io.pgfleet.fixture.Script;
import io.pgfleet.fixture.Wire;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.Statement;
import java.time.Duration;
import org.junit.jupiter.api.Test;

class ShutdownIT {
  @Test
  void aQueuedClientIsSentAwayOnlyAfterTheCommandHasReturnedAndTransactionsHaveGoneOn()
      throws SQLException {
    try (Pooler node = Pooler.serving(Postgres.shared().newDatabase(), "default_pool_size = 1");
        Wire holder = Wire.open(node, "app");
        Wire queued = Wire.open(node, "app");
        Connection admin = node.admin();
        Statement console = admin.createStatement()) {
      holder.query("begin");
      queued.send(new Script().message('Q', "select 1"));
      node.awaitPools("cl_waiting", 1);
      long asked = System.nanoTime();
      console.execute("SHUTDOWN WAIT_FOR_SERVERS");
      queued.untilClosed();
      assertThat(Duration.ofNanos(System.nanoTime() - asked)).isGreaterThan(Duration.ofMillis(333));
      assertThat(queued.lastError()).contains("server shutting down");
      assertThat(holder.value("select 1")).isEqualTo("1");
      holder.query("commit");
      assertThat(node.exitStatus()).isZero();
    }
  }
}
