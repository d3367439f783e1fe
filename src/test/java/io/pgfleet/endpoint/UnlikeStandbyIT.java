package io.pgfleet.endpoint;

import static io.pgfleet.endpoint.StandbyReader.SCHEMA;
import static io.pgfleet.endpoint.StandbyReader.write;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.pgfleet.fixture.Postgres;
import io.pgfleet.fixture.Relay;
import io.pgfleet.fixture.Replicas;
import io.pgfleet.fixture.Slow;
import io.pgfleet.fixture.Wire;
import org.junit.jupiter.api.Test;

/** A standby that has every commit still serves no read to which it would give another answer. */
@Slow
class UnlikeStandbyIT {
  @Test
  void aStandbyWithAnotherSearchPathIsNotUsedUntilItHasThePrimarys() {
    String schemas =
        SCHEMA
            + "; create schema other; create table other.latest as select -1 n"
            + "; grant usage on schema other to public; grant all on other.latest to public";
    try (Replicas servers = new Replicas(1, schemas)) {
      Postgres standby = servers.standbys.get(0);
      Replicas.set(standby, "search_path", "other");
      try (StandbyReader reader = new StandbyReader(servers.primary, standby, "")) {
        reader.awaitAvoided(0, "its search_path is not the primary's");
        Replicas.set(servers.primary, "search_path", "other");
        try (Wire client = Wire.open(reader.node, "app")) {
          await().until(() -> client.value(StandbyReader.READ).equals("-1"));
        }
        reader.awaitStandbyRead(-1);
      }
    }
  }

  @Test
  void aStandbyWithAnotherTimeZoneAnswersInTheClients() {
    String noon =
        "create table noon as select timestamptz '2020-01-01 12:00Z' at; grant all on noon to public";
    try (Replicas servers = new Replicas(1, noon)) {
      Postgres standby = servers.standbys.get(0);
      Replicas.set(standby, "timezone", "Asia/Tokyo");
      try (StandbyReader reader = new StandbyReader(servers.primary, standby, "");
          Wire client = Wire.open(reader.node, "app")) {
        await()
            .until(
                () -> {
                  assertThat(client.value("select at from noon"))
                      .isEqualTo("2020-01-01 12:00:00+00");
                  return reader.standbyReads() > 0;
                });
      }
    }
  }

  @Test
  void behindABalancerOnlyTheStandbyThatWasAskedServesReads() {
    try (Replicas servers = new Replicas(2, SCHEMA);
        Relay balancer = new Relay(servers.standbys.get(0));
        StandbyReader reader = new StandbyReader(servers.primary, balancer, "")) {
      reader.awaitStandbyRead(0);
      Postgres stale = servers.standbys.get(1);
      Replicas.pauseReplay(stale);
      write(servers.primary, 1);
      balancer.leadTo(stale);
      reader.node.console("RECONNECT");
      await()
          .until(
              () -> {
                reader.assertReads(1);
                return reader.node.log().contains("leads to several servers");
              });
      reader.assertReads(1);
    }
  }
}
