package io.pgfleet.session;

import static org.awaitility.Awaitility.await;

import io.pgfleet.fixture.Pooler;
import io.pgfleet.fixture.Postgres;
import io.pgfleet.fixture.Wire;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletionException;
import java.util.concurrent.TimeUnit;
import org.apache.commons.lang3.StringUtils;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

/**
 * Random conversations get the same replies through a small pool as directly. The properties {@code
 * seed} and {@code minutes} choose the first seed and a longer run.
 */
class RandomConversationsIT {
  private static final Postgres SERVER = Postgres.shared();
  private static final int SEEDS = 60;

  @Test
  @Timeout(value = 1, unit = TimeUnit.DAYS)
  void repliesMatchThoseOfDirectConnections() {
    SERVER.admin("postgres", "create role tenant; grant tenant to alice");
    String direct = SERVER.newDatabase();
    String entry = SERVER.entry(SERVER.newDatabase());
    long first = Long.getLong("seed", 0);
    long until = System.nanoTime() + TimeUnit.MINUTES.toNanos(Integer.getInteger("minutes", 0));
    try (Pooler node =
        Pooler.start(
            "[pgfleet]\nsession_state = preserve\n[pgbouncer]\nmax_prepared_statements = 2\nlog_connections = 0\n[databases]\none = %1$s pool_size=1\ntwo = %1$s pool_size=2\nbrief = %1$s pool_size=2 server_lifetime=0.05"
                .formatted(entry))) {
      long seed = first;
      for (; seed < first + SEEDS || System.nanoTime() < until; seed++) {
        String pool = List.of("one", "two", "brief").get((int) (seed / 2 % 3));
        Transcript transcript = recorded(seed, direct);
        if (transcript == null) {
          continue;
        }
        try {
          transcript.replay(() -> Wire.open(node, pool));
        } catch (AssertionError | CompletionException e) {
          throw new AssertionError(
              transcript.failure().orElse(e).getMessage()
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
  private static Transcript recorded(long seed, String database) {
    int logged = SERVER.log().length();
    try {
      return new Transcript(
          seed,
          () -> Wire.open(SERVER, database),
          (client, inTurns) -> sessionSql(seed, client, inTurns));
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
      System.out.println("NOTE: seed " + seed + " crashes PostgreSQL directly");
      return null;
    }
  }

  /** Half of the seeds change the session too. One client of a pool of two may be pinned. */
  private static List<String> sessionSql(long seed, int client, boolean inTurns) {
    if (seed / 6 % 2 == 0) {
      return List.of();
    }
    List<String> sql =
        new ArrayList<>(
            List.of(
                "set search_path = other, public",
                "/* a /* nested */ comment */ SeT SESSION \"search_path\" TO public",
                "reset search_path",
                "RESET ALL",
                "set local search_path = other",
                "select set_config('app.tenant', 't" + client + "', false)",
                "select pg_catalog . \"set_config\"($$app.Tenant$$, 'local', true)",
                "set App.\"tenant\" = 'it''s \\ é'",
                "-- why\nreset app.tenant",
                "do $$ begin perform set_config('work_mem', '"
                    + (100 + client)
                    + "', false); end $$",
                "set time zone 'Asia/Tokyo'",
                "set application_name = 'c" + client + "'",
                "set role tenant",
                "reset role",
                "select current_user, current_setting('search_path'), coalesce(current_setting('app.tenant', true), ''), current_setting('work_mem'), current_setting('timezone'), current_setting('application_name')",
                "select current_user, coalesce(current_setting('app.tenant', true), '')",
                "prepare a as select " + client,
                "PREPARE \"Mixed Case\" AS select 'sql'",
                "prepare q (int) as select $1 + " + client,
                "execute a",
                "EXECUTE/**/q(1)",
                "deallocate q"));
    if (inTurns) {
      sql.addAll(
          client == 0
              ? List.of("notify one, 'é'", "select pg_notify('Two', 'x')")
              : List.of(
                  "listen one",
                  "LISTEN \"Two\"",
                  "unlisten ONE",
                  "unlisten *",
                  "select count(*) from pg_listening_channels()"));
    }
    if (client == 0 && seed / 2 % 3 > 0) {
      sql.addAll(
          List.of(
              "select pg_advisory_lock(1)",
              "select PG_ADVISORY_UNLOCK(1)",
              "select pg_advisory_unlock_all()",
              "create temporary table mine as select 7 n",
              "select * from mine",
              "drop table mine",
              "declare held cursor WITH\nHOLD for select generate_series(1, 9)",
              "move 2 in held",
              "close held",
              "discard temp"));
    }
    return sql;
  }
}
