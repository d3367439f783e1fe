package io.pgfleet.endpoint;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.pgfleet.fixture.Endpoint;
import io.pgfleet.fixture.Load;
import io.pgfleet.fixture.Nodes;
import io.pgfleet.fixture.Pooler;
import io.pgfleet.fixture.Postgres;
import io.pgfleet.fixture.Replicas;
import io.pgfleet.fixture.Slow;
import io.pgfleet.fixture.Sql;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Queue;
import java.util.Random;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicIntegerArray;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

/**
 * Writers commit directly and through one node, and readers on another must see each commit that
 * was acknowledged before they asked. {@code -Dreads=1000000} is the long run, and {@code seed}
 * orders the faults.
 */
@Slow
class StaleReadsIT {
  private static final String SCHEMA =
      "create table latest (id int primary key, n int); insert into latest values (0, 0), (1, 0); grant all on latest to public";

  private static final int PHASES = 7;
  private static final long READS_EACH = Long.getLong("reads", 3500) / PHASES;

  private static final boolean LONG = READS_EACH > 10_000;

  /** Whether every read is inside a lazy transaction. Otherwise half of them are. */
  private static final boolean LAZY = Boolean.getBoolean("lazy");

  private final AtomicIntegerArray acknowledged = new AtomicIntegerArray(2);
  private final Queue<String> stale = new ConcurrentLinkedQueue<>();
  private volatile boolean synchronous = true;

  /** About 100 commits a second each. */
  private Load writers(Endpoint direct, Pooler other) {
    return new Load()
        .add(1, () -> direct.connect("postgres", "alice"), connection -> write(connection, 0))
        .add(1, other::app, connection -> write(connection, 1));
  }

  private void write(Connection connection, int id) throws InterruptedException {
    String sql =
        "update latest set n = n + 1 where id = %d returning n, set_config('synchronous_commit', '%s', true)";
    acknowledged.set(
        id, Integer.parseInt(Sql.value(connection, sql.formatted(id, synchronous ? "on" : "off"))));
    Thread.sleep(9);
  }

  private Load readers(Pooler node, String database) {
    Load load = new Load();
    for (String mode : List.of("simple", "extended")) {
      load.add(
          LONG ? 12 : 4,
          () -> node.connect(database, "alice", "preferQueryMode", mode),
          connection -> {
            int id = ThreadLocalRandom.current().nextInt(2);
            connection.setAutoCommit(!LAZY && id == 0);
            int least = acknowledged.get(id);
            try (PreparedStatement read =
                connection.prepareStatement("select n from latest where id = ?")) {
              read.setInt(1, id);
              int seen = Integer.parseInt(Sql.rows(read.executeQuery()).get(0).get("n"));
              if (seen < least) {
                stale.add("read " + seen + " after " + least + " was acknowledged");
              }
            }
            if (!connection.getAutoCommit() && ThreadLocalRandom.current().nextBoolean()) {
              connection.commit();
            }
          });
    }
    return load;
  }

  private static long count(Pooler node, String column) {
    return Sql.sum(node.console("SHOW READS"), column);
  }

  private static void awaitStandbyReads(Pooler node) {
    long before = count(node, "standby");
    await().until(() -> count(node, "standby") > before + 20);
  }

  private void phase(String name, Pooler node, Load readers) {
    long plain = count(node, "plain");
    long standby = count(node, "standby");
    for (long left = READS_EACH; left > 0; left -= 5000) {
      readers.awaitRounds(Math.min(left, 5000));
    }
    plain = count(node, "plain") - plain;
    System.out.printf(
        "NOTE: %s: %d reads, %d%% on a standby%n",
        name, plain, 100 * (count(node, "standby") - standby) / plain);
    assertThat(stale).as(name).isEmpty();
    assertThat(readers.errors()).as(name).isEmpty();
  }

  @Test
  @Timeout(value = 1, unit = TimeUnit.HOURS)
  void noReadIsStaleOrFails() {
    try (Replicas servers = new Replicas(2, SCHEMA)) {
      String ini =
          """
          log_connections = 0
          [databases]
          app = %1$s standby_reads=consistent
          unchecked = %1$s target_session_attrs=standby
          [pgfleet]
          lazy_transactions = on
          health_check_user = health
          health_check_interval = 0.2
          """
              .formatted(servers.entry());
      try (Nodes fleet = start(ini);
          Load readers = readers(fleet.get(0), "app")) {
        Pooler node = fleet.get(0);
        try (Load writers = writers(servers.primary, fleet.get(1))) {
          awaitStandbyReads(node);
          List<Runnable> phases = phases(servers, node, readers);
          Collections.shuffle(phases, new Random(Long.getLong("seed", 0)));
          phase("synchronous commits", node, readers);
          phases.forEach(Runnable::run);
          assertThat(writers.errors()).isEmpty();
          assertThat(node.log()).doesNotContain("diverged");
        }
        promote(servers, fleet, readers);
        System.out.println("NOTE: " + readers.rounds() + " reads in all");
      }
    }
  }

  private static Nodes start(String ini) {
    if (!LONG) {
      return Nodes.start(2, ini);
    }
    Nodes fleet = new Nodes(2, ini);
    fleet.get(0).untuned();
    return fleet.start();
  }

  private List<Runnable> phases(Replicas servers, Pooler node, Load readers) {
    Postgres first = servers.standbys.get(0);
    return new ArrayList<>(
        List.of(
            () -> {
              synchronous = false;
              phase("asynchronous commits", node, readers);
              synchronous = true;
            },
            () -> {
              servers.standbys.forEach(
                  each ->
                      Replicas.set(
                          each, "recovery_min_apply_delay", each.equals(first) ? "5ms" : "200ms"));
              phase("delayed replay", node, readers);
              servers.standbys.forEach(each -> Replicas.set(each, "recovery_min_apply_delay", "0"));
            },
            () -> {
              servers.standbys.forEach(
                  each -> each.admin("postgres", "select pg_wal_replay_pause()"));
              phase("paused replay", node, readers);
              theSameReadersFailWithoutTheFreshnessTest(node);
              servers.standbys.forEach(
                  each -> each.admin("postgres", "select pg_wal_replay_resume()"));
            },
            () -> {
              awaitStandbyReads(node);
              first.control("crash");
              phase("a killed standby", node, readers);
              first.start();
              phase("a standby that has started again", node, readers);
            }));
  }

  private void theSameReadersFailWithoutTheFreshnessTest(Pooler node) {
    StaleReadsIT control = new StaleReadsIT();
    IntStream.range(0, 2).forEach(id -> control.acknowledged.set(id, acknowledged.get(id)));
    try (Load unchecked = control.readers(node, "unchecked")) {
      unchecked.awaitRounds(20);
    }
    assertThat(control.stale).isNotEmpty();
  }

  /**
   * The second standby stays on the old timeline, where the old primary goes on writing past the
   * new one.
   */
  private void promote(Replicas servers, Nodes fleet, Load readers) {
    Pooler node = fleet.get(0);
    Postgres promoted = servers.standbys.get(0);
    servers.awaitReplay(promoted);
    awaitStandbyReads(node);
    servers.primary.control("crash");
    promoted.control("promote");
    fleet.all().forEach(each -> each.awaitLog(promoted.port() + " is a primary"));
    servers
        .primary
        .start()
        .admin(
            "postgres",
            "create table filler as select generate_series(1, 200000); select pg_switch_wal(); drop table filler");
    servers.awaitReplay(servers.standbys.get(1));
    long standby = count(node, "standby");
    try (Load writers = writers(promoted, fleet.get(1))) {
      writers.awaitRounds(10);
      phase("a promotion", node, readers);
    }
    assertThat(count(node, "standby")).isEqualTo(standby);
    assertThat(node.console("SHOW FLEET ENDPOINTS").toString())
        .contains("it shows timeline 1, and the primary is on 2");
  }
}
