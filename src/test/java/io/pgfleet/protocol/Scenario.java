package io.pgfleet.protocol;

import io.pgfleet.fixture.Endpoint;
import io.pgfleet.fixture.Wire;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;

/** Who talks in one random conversation: as which user, with which startup options and SQL. */
record Scenario(long seed, String pool) {
  static final int CLIENTS = 3;

  /** With an even seed the clients take turns; with an odd one they all talk at once. */
  boolean inTurns() {
    return seed % 2 == 0;
  }

  boolean isLazy() {
    return pool.startsWith("lazy");
  }

  /** Two thirds of the seeds change the session too. */
  private boolean changesSession() {
    return seed / 16 % 3 > 0;
  }

  /** Bob has a default role and a default setting of his own. */
  private String user() {
    return seed / 16 % 3 == 2 ? "bob" : "alice";
  }

  /** The role that the clients have unless they choose another. */
  String owner() {
    return user().equals("bob") ? "usual" : "alice";
  }

  boolean hasStartupOptions(int client) {
    return changesSession() && new Random(seed * 31 + client).nextLong() % 2 == 0;
  }

  Wire connect(int client, Endpoint endpoint, String database) {
    return hasStartupOptions(client)
        ? Wire.openAs(
            user(),
            endpoint,
            database,
            "TimeZone",
            "America/Lima",
            "application_name",
            "s" + client,
            "options",
            "-c work_mem=77 -c app.tenant=first" + (client == 2 ? " -c role=tenant" : ""))
        : Wire.openAs(user(), endpoint, database);
  }

  /** Statements beyond those that every client has. */
  List<String> sessionSql(int client) {
    if (!changesSession()) {
      return List.of();
    }
    List<String> sql =
        new ArrayList<>(
            List.of(
                "set search_path = other, public",
                "/* a /* nested */ comment */ SeT SESSION \"search_path\" TO public",
                "reset search_path",
                "set local search_path = other",
                "select set_config('app.tenant', 't" + client + "', false)",
                "select pg_catalog . \"set_config\"($$app.Tenant$$, 'local', true)",
                "set App.\"tenant\" = 'it''s \\ é'",
                "do $$ begin perform set_config('work_mem', '"
                    + (100 + client)
                    + "', false); end $$",
                "set time zone 'Asia/Tokyo'",
                "set application_name = 'c" + client + "'",
                "set role tenant",
                "set default_transaction_isolation = serializable",
                "set role none",
                "select current_user, current_setting('search_path'), coalesce(current_setting('app.tenant', true), ''), current_setting('work_mem'), current_setting('timezone'), current_setting('application_name')",
                "select current_user, coalesce(current_setting('app.tenant', true), '')",
                "prepare a as select " + client,
                "PREPARE \"Mixed Case\" AS select 'sql'",
                "prepare q (int) as select $1 + " + client,
                "execute a",
                "EXECUTE/**/q(1)",
                "deallocate q",
                "RESET ALL",
                "-- why\nreset app.tenant",
                "reset role",
                "set time zone default",
                "reset work_mem",
                "select public.set_tenant('f" + client + "')",
                "select public.tune(" + (200 + client) + ")",
                "select public.become()",
                "insert into public.stamped values (" + client + ")",
                "select s from public.signing"));
    if (inTurns()) {
      sql.addAll(List.of("notify one, 'é" + client + "'", "select pg_notify('Two', 'x')"));
    }
    if (inTurns() && client > 0) {
      sql.addAll(
          List.of(
              "listen one",
              "LISTEN \"Two\"",
              "unlisten ONE",
              "unlisten *",
              "select count(*) from pg_listening_channels()"));
    }
    // One client of a pool of two may be pinned.
    if (client == 0 && !pool.endsWith("one")) {
      sql.addAll(
          List.of(
              "select pg_advisory_lock(1)",
              "select public.take_lock()",
              "select PG_ADVISORY_UNLOCK(1)",
              "select pg_advisory_unlock_all()",
              "declare held cursor WITH\nHOLD for select generate_series(1, 9)",
              "move 2 in held",
              "close held"));
    }
    if (client == 0 && !pool.endsWith("one") && !pool.startsWith("track")) {
      sql.addAll(
          List.of(
              "create temporary table mine as select 7 n",
              "select * from mine",
              "drop table mine",
              "discard temp"));
    }
    return sql;
  }
}
