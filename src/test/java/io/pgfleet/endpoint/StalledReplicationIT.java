package io.pgfleet.endpoint;

import static io.pgfleet.endpoint.StandbyReader.READ;
import static io.pgfleet.endpoint.StandbyReader.SCHEMA;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.pgfleet.fixture.Postgres;
import io.pgfleet.fixture.Replicas;
import io.pgfleet.fixture.Script;
import io.pgfleet.fixture.Slow;
import io.pgfleet.fixture.Wire;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Reads stay right, and end, while a commit or a standby's replay is held up. */
@Slow
class StalledReplicationIT {
  private final Replicas servers = new Replicas(1, SCHEMA + "; create table other (n int)");
  private final Postgres primary = servers.primary;
  private final Postgres standby = servers.standbys.get(0);

  @AfterEach
  void stop() {
    servers.close();
  }

  private static void awaitValue(Postgres server, String sql, String value) {
    await().untilAsserted(() -> assertThat(server.admin("postgres", sql)).isEqualTo(value));
  }

  @Test
  void aCommitThatWaitsForASynchronousStandbyIsNotReadBeforeThePrimaryShowsIt() {
    try (StandbyReader reader = new StandbyReader(primary, standby, "");
        Wire writer = Wire.openAs("postgres", primary, "postgres")) {
      reader.awaitStandbyRead(0);
      Replicas.set(primary, "synchronous_standby_names", "absent");
      // A commit waits only once the checkpointer has seen the setting.
      primary.admin("postgres", "checkpoint");
      writer.send(new Script().query("update latest set n = 1"));
      awaitValue(standby, READ, "1");
      assertThat(primary.admin("postgres", READ)).isEqualTo("0");
      reader.awaitAvoided(0, "a commit that the primary does not show yet");

      // The waiting transaction is now inside the range of the primary's snapshot.
      primary.admin("postgres", "set synchronous_commit = local; insert into other values (1)");
      servers.awaitReplay(standby);
      long before = reader.standbyReads();
      reader.assertReads(0);
      assertThat(reader.standbyReads()).isEqualTo(before);

      Replicas.set(primary, "synchronous_standby_names", "");
      writer.until("Z", 1);
      reader.awaitStandbyRead(1);
    }
  }

  @Test
  void anOpenTransactionKeepsNoReadFromTheStandby() {
    try (StandbyReader reader = new StandbyReader(primary, standby, "");
        Wire writer = Wire.openAs("postgres", primary, "postgres")) {
      writer.query("begin; update latest set n = 1");
      primary.admin("postgres", "insert into other values (1)");
      reader.awaitStandbyRead(0);
    }
  }

  @ParameterizedTest
  @ValueSource(booleans = {true, false})
  void aReadThatWaitsForALockIsTakenBackWhenReplayStops(boolean showsLocks) {
    if (!showsLocks) {
      primary.admin("postgres", "revoke select on pg_locks from public");
      servers.awaitReplay(standby);
    }
    String waiting = "select count(*) from pg_locks where not granted";
    try (StandbyReader reader = new StandbyReader(primary, standby, "standby_wait = 0.5");
        Wire client = Wire.open(reader.node, "app");
        Wire locker = Wire.openAs("postgres", primary, "postgres")) {
      reader.awaitStandbyRead(0);
      await()
          .until(
              () -> {
                long before = reader.standbyReads();
                client.value(READ);
                return reader.standbyReads() > before;
              });
      locker.query("begin; lock table latest; update latest set n = 1");
      // This commit has the primary send the lock.
      primary.admin("postgres", "insert into other values (1)");
      servers.awaitReplay(standby);
      client.send(new Script().query(READ));
      awaitValue(standby, waiting, "1");

      Replicas.pauseReplay(standby);
      locker.query("commit");
      assertThat(client.until("Z", 1)).contains("D 1").noneMatch(reply -> reply.startsWith("E"));
      awaitValue(standby, waiting, "0");
    }
  }
}
