package io.pgfleet.protocol;

import static org.awaitility.Awaitility.await;

import io.pgfleet.fixture.Pooler;
import io.pgfleet.fixture.Postgres;
import java.util.List;
import java.util.concurrent.CompletionException;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;
import org.apache.commons.lang3.StringUtils;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

/**
 * Random conversations get the same replies through a small pool as directly. The properties {@code
 * seed} and {@code minutes} choose the first seed and a longer run, and {@code pool} gives every
 * seed one pool.
 */
class RandomConversationsIT {
  private static final Postgres SERVER = Postgres.shared();
  private static final int SEEDS = 60;

  /** Where a seed's clients go, by {@code seed / 2}. */
  private static final List<String> POOLS =
      List.of(
          "preserve_one",
          "preserve_two",
          "preserve_brief",
          "track_one",
          "track_two",
          "track_brief",
          "session",
          "session",
          "lazy_one",
          "lazy_two");

  @Test
  @Timeout(value = 1, unit = TimeUnit.DAYS)
  void repliesMatchThoseOfDirectConnections() {
    SERVER.admin(
        "postgres",
        "create role tenant; grant tenant to alice; create role usual; grant usual, tenant to bob");
    String direct = SERVER.newDatabase();
    String pooled = SERVER.newDatabase();
    for (String database : List.of(direct, pooled)) {
      SERVER.admin(
          "postgres",
          "alter role bob in database %1$s set role = usual; alter role bob in database %1$s set app.tenant = 'bobs'"
              .formatted(database));
    }
    long first = Long.getLong("seed", 0);
    long until = System.nanoTime() + TimeUnit.MINUTES.toNanos(Integer.getInteger("minutes", 0));
    try (Pooler node =
        Pooler.start(
            """
            max_prepared_statements = 2
            log_connections = 0
            server_lifetime = 0.05
            [databases]
            preserve_one = %1$s session_state=preserve pool_size=1 server_lifetime=3600
            preserve_two = %1$s session_state=preserve pool_size=2 server_lifetime=3600
            preserve_brief = %1$s session_state=preserve pool_size=2
            track_one = %1$s session_state=track pool_size=1 server_lifetime=3600
            track_two = %1$s session_state=track pool_size=2 server_lifetime=3600
            track_brief = %1$s session_state=track pool_size=2
            lazy_one = %1$s lazy_transactions=on pool_size=1 server_lifetime=3600
            lazy_two = %1$s lazy_transactions=on pool_size=2
            session = %1$s pool_mode=session pool_size=3 server_lifetime=3600
            """
                .formatted(SERVER.entry(pooled)))) {
      long seed = first;
      for (; seed < first + SEEDS || System.nanoTime() < until; seed++) {
        Scenario scenario =
            new Scenario(
                seed, System.getProperty("pool", POOLS.get((int) (seed / 2 % POOLS.size()))));
        Stream.of(direct, pooled)
            .forEach(
                database ->
                    SERVER.admin(
                        database,
                        "drop schema if exists other cascade; drop table if exists shape, sink, stamped; drop view if exists signing;"
                            + " drop function if exists chatty, sleepy, set_tenant, tune, become, take_lock, stamp; set role "
                            + scenario.owner()
                            + ";"
                            + ConversationGenerator.SCHEMA));
        Transcript transcript = recorded(scenario, direct);
        if (transcript == null) {
          continue;
        }
        try {
          transcript.replay(client -> scenario.connect(client, node, scenario.pool()));
        } catch (AssertionError | CompletionException e) {
          throw new AssertionError(
              transcript.failure().orElse(e).getMessage()
                  + "\n"
                  + scenario
                  + "\nThe server's log ends: "
                  + StringUtils.right(SERVER.log(), 1500)
                  + "\nThe node's log ends: "
                  + StringUtils.right(node.log(), 1500),
              e);
        }
      }
      System.out.println("NOTE: seeds " + first + " to " + (seed - 1) + " matched");
      node.awaitPools("sv_active", 0);
    }
  }

  /**
   * Null if the conversation crashed PostgreSQL itself, which then has no answer to compare with.
   */
  private static Transcript recorded(Scenario scenario, String database) {
    int logged = SERVER.log().length();
    try {
      return new Transcript(scenario, client -> scenario.connect(client, SERVER, database));
    } catch (AssertionError e) {
      await()
          .alias(e.getMessage())
          .until(
              () ->
                  e.getMessage().contains("VFATAL\nCXX000")
                      || SERVER
                          .log()
                          .substring(logged)
                          .matches("(?s).*terminated by signal.*ready to accept connections.*"));
      System.out.println("NOTE: seed " + scenario.seed() + " crashes PostgreSQL directly");
      return null;
    }
  }
}
