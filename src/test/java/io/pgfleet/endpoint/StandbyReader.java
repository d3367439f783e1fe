package io.pgfleet.endpoint;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.pgfleet.fixture.Endpoint;
import io.pgfleet.fixture.Pooler;
import io.pgfleet.fixture.Postgres;
import io.pgfleet.fixture.Replicas;
import io.pgfleet.fixture.Scratch;
import io.pgfleet.fixture.Sql;
import io.pgfleet.fixture.Wire;

/** A node that reads from one standby, and its reads of a table that has one value. */
final class StandbyReader implements AutoCloseable {
  static final String SCHEMA = "create table latest as select 0 n; grant all on latest to public";
  static final String READ = "select n from latest";

  final Pooler node;
  private final Endpoint standby;

  StandbyReader(Postgres primary, Endpoint standby, String settings) {
    this.standby = standby;
    node =
        Pooler.start(
            """
            [databases]
            app = %s standby_reads=consistent
            [pgfleet]
            health_check_user = health
            health_check_interval = 0.1
            standby_wait = 0.1
            state_dir = %s
            %s"""
                .formatted(Replicas.entry(primary, standby), Scratch.folder(), settings));
  }

  static void write(Postgres server, int value) {
    server.admin("postgres", "update latest set n = " + value);
  }

  long standbyReads() {
    return Sql.sum(node.console("SHOW READS"), "standby");
  }

  /** Reads until the standby has served a read. Every read must give the value. */
  void awaitStandbyRead(int value) {
    long before = standbyReads();
    try (Wire client = Wire.open(node, "app")) {
      await().until(() -> reads(client, value) && standbyReads() > before);
    }
  }

  /** Reads until the node gives this reason to avoid the standby, and then a few times more. */
  void awaitAvoided(int value, String reason) {
    try (Wire client = Wire.open(node, "app")) {
      await()
          .untilAsserted(
              () -> {
                reads(client, value);
                assertThat(notUsedBecause()).as(node.log()).contains(reason);
              });
    }
    assertReads(value);
  }

  void assertReads(int value) {
    try (Wire client = Wire.open(node, "app")) {
      for (int i = 0; i < 10; i++) {
        reads(client, value);
      }
    }
  }

  private static boolean reads(Wire client, int value) {
    assertThat(client.value(READ)).isEqualTo(String.valueOf(value));
    return true;
  }

  String notUsedBecause() {
    return node.console("SHOW FLEET ENDPOINTS").stream()
        .filter(row -> row.get("addr").endsWith(":" + standby.port()))
        .map(row -> String.valueOf(row.get("not_used_because")))
        .findFirst()
        .orElseThrow();
  }

  @Override
  public void close() {
    node.close();
  }
}
