package io.pgfleet.endpoint;

import static io.pgfleet.endpoint.StandbyReader.SCHEMA;
import static io.pgfleet.endpoint.StandbyReader.write;
import static io.pgfleet.fixture.Replicas.awaitReplay;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.pgfleet.fixture.Postgres;
import io.pgfleet.fixture.Replicas;
import io.pgfleet.fixture.Slow;
import io.pgfleet.fixture.Wire;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

/** A standby whose WAL is not the primary's serves no read, however alike the two look. */
@Slow
class DivergedStandbyIT {
  private static final String DIVERGED = "it has diverged";
  private static final String FILLER = "create table filler as select generate_series(1, 5000)";

  private final List<Postgres> servers = new ArrayList<>();

  /** It writes no WAL of its own accord, so that a test can repeat a position exactly. */
  private final Postgres primary =
      own(
          Postgres.create(
              "wal_keep_size = '256MB'",
              "autovacuum = off",
              "bgwriter_delay = '10s'",
              "wal_retrieve_retry_interval = '100ms'"));

  DivergedStandbyIT() {
    primary.start().admin("postgres", SCHEMA);
    primary.stop();
  }

  private Postgres own(Postgres server) {
    servers.add(server);
    return server;
  }

  @AfterEach
  void stop() {
    servers.forEach(Postgres::close);
  }

  @Test
  void theEndOfACascadeIsLeftOnceItsUpstreamIsPromoted() {
    Postgres middle = own(primary.standby());
    Postgres last = own(middle.standby());
    servers.forEach(Postgres::start);
    try (StandbyReader reader = new StandbyReader(primary, last, "")) {
      reader.awaitStandbyRead(0);
      middle.control("promote").admin("postgres", FILLER);
      write(middle, -1);
      awaitReplay(middle, last);
      reader.awaitAvoided(0, DIVERGED);
      write(primary, 1);
      reader.assertReads(1);
    }
  }

  @Test
  void aForeignCommitIsNoticedAlthoughTheStandbyIsNeverAhead() {
    Postgres middle = own(primary.standby());
    Postgres last = own(middle.standby());
    servers.forEach(Postgres::start);
    try (StandbyReader reader = new StandbyReader(primary, last, "");
        Wire open = Wire.openAs("postgres", primary, "postgres")) {
      reader.awaitStandbyRead(0);
      middle.stop();
      middle.install("postgresql.auto.conf", "primary_conninfo = ''\n");
      write(primary, 1);
      reader.assertReads(1);
      open.query("begin; " + FILLER);

      // Both servers have now ended one more transaction, and the primary has written more WAL.
      write(middle.start().control("promote"), -1);
      awaitReplay(middle, last);
      reader.assertReads(1);
    }
  }

  @Test
  void anEqualTimelineOfAnotherPromotionIsNotThePrimarys() {
    Postgres promoted = own(primary.standby());
    Postgres rival = own(primary.standby());
    Postgres last = own(rival.standby());
    List.of(promoted, rival, last).forEach(Postgres::start);
    promoted.control("promote");
    rival.control("promote").admin("postgres", FILLER);
    write(rival, -1);
    rival.admin("postgres", "checkpoint");
    awaitReplay(rival, last);
    last.admin("postgres", "checkpoint");
    try (StandbyReader reader = new StandbyReader(promoted, last, "")) {
      reader.awaitAvoided(0, DIVERGED);
    }
  }

  @Test
  void aStandbyThatARestoredPrimaryOvertakesStaysOutUntilItIsRebuilt() {
    Postgres standby = own(primary.standby());
    primary.saveDisk().start();
    standby.start();
    try (StandbyReader reader = new StandbyReader(primary, standby, "")) {
      write(primary, -1);
      reader.awaitStandbyRead(-1);
      primary.control("crash").restoreDisk().start();
      reader.awaitAvoided(0, DIVERGED);

      reader.node.console("SHUTDOWN");
      reader.node.exitStatus();
      write(primary, 1);
      primary.admin("postgres", FILLER);
      reader.node.start();
      reader.awaitAvoided(1, DIVERGED);

      standby.control("crash").rebuildFrom(primary.stop());
      servers.forEach(Postgres::start);
      reader.awaitStandbyRead(1);
    }
  }

  @Test
  void aRestoredPrimaryThatIsBackAtTheStandbysPositionIsToldApart() {
    Postgres standby = own(primary.standby());
    primary.saveDisk().start();
    standby.start();
    write(primary, -1);
    awaitReplay(primary, standby);
    Replicas.set(standby, "primary_conninfo", "");
    await()
        .until(
            () ->
                standby.admin("postgres", "select count(*) from pg_stat_wal_receiver").equals("0"));
    primary.control("crash").restoreDisk().start();
    write(primary, 1);
    try (StandbyReader reader = new StandbyReader(primary, standby, "")) {
      reader.awaitAvoided(1, DIVERGED);
    }
  }

  @Test
  void aStandbyIsUsedAgainAfterThePrimaryRestarts() {
    Postgres standby = own(primary.standby());
    servers.forEach(Postgres::start);
    try (StandbyReader reader = new StandbyReader(primary, standby, "")) {
      for (String end : List.of("stop", "crash")) {
        write(primary, 1);
        reader.awaitStandbyRead(1);
        primary.control(end).start();
        reader.awaitStandbyRead(1);
      }
      assertThat(reader.node.log()).doesNotContain("diverged");
    }
  }

  @Test
  void aStandbyThatWithholdsItsTransactionsIsNotUsedAndTheNodeSaysWhy() {
    Postgres standby = own(primary.standby());
    servers.forEach(Postgres::start);
    primary.admin("postgres", "revoke execute on function pg_xact_status from public");
    awaitReplay(primary, standby);
    try (StandbyReader reader = new StandbyReader(primary, standby, "")) {
      reader.awaitAvoided(0, "permission denied for function pg_xact_status");
      assertThat(reader.standbyReads()).isZero();
    }
  }
}
