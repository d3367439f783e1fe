package io.pgfleet.protocol;

import io.pgfleet.fixture.Postgres;
import io.pgfleet.fixture.Script;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Set;

/** Makes up one client's messages: valid in form, and often wrong in meaning. */
final class ConversationGenerator {
  /** The tables and functions that the messages use. */
  static final String SCHEMA =
      """
      drop schema if exists other cascade; drop table if exists shape, sink, stamped;
      drop view if exists signing;
      create table shape as select 1 a; create table sink (owner int, n int);
      create schema other; create table other.shape as select 'elsewhere'::text b;
      create or replace function chatty() returns int language plpgsql as $$ begin raise notice 'hello'; return 1; end $$;
      create or replace function sleepy() returns void language plpgsql as $$ begin raise notice sqlstate '00042'; perform pg_sleep(600); end $$;
      create or replace function set_tenant(id text) returns text language sql
        as $$ select set_config('app.tenant', id, false) $$;
      create or replace function tune(memory int) returns void language plpgsql
        as $$ begin execute format('set work_mem = %s', memory); set search_path = other, public; end $$;
      create or replace function become() returns void language plpgsql
        as $$ begin set role tenant; end $$;
      create or replace function take_lock() returns bool language sql
        as $$ select pg_try_advisory_lock(1) $$;
      create or replace function stamp() returns trigger language plpgsql
        as $$ begin perform public.set_tenant('trigger ' || new.n); return null; end $$;
      create table stamped (n int);
      create trigger stamp before insert on stamped for each row execute function stamp();
      create view signing as select set_config('app.tenant', 'view', false) s;
      grant all on stamped, signing to public""";

  /** PostgreSQL 18 can fail the transaction after one that has a query in a pipeline. */
  private static final boolean QUERY_BEFORE_SYNC = Postgres.shared().version() < 18;

  private static final int INT4PL = 177;
  private static final String DISCARD = "discard all";
  private static final List<String> NAMES = List.of("", "", "a", "b", "c", "Mixed Case");
  private static final Set<String> SQL_NAMES = Set.of("a", "Mixed Case");
  private static final List<String> PORTALS = List.of("", "", "", "p");
  private static final List<String> READS =
      List.of(
          "select 1",
          "select 'two', 2",
          "select generate_series(1, 5)",
          "select chatty()",
          "",
          " ; ",
          "select 1 / 0",
          "selec",
          "select * from missing",
          "select 10 / (3 - n) from generate_series(1, 5) n",
          "select repeat('x', 9000)",
          "select * from shape",
          "select a from shape",
          "copy (select generate_series(1, 3)) to stdout",
          "copy (select 1 / (2 - n) from generate_series(1, 3) n) to stdout",
          "begin",
          "begin",
          "commit",
          "rollback",
          "savepoint s",
          "rollback to s",
          "deallocate a",
          "DEALLOCATE PREPARE b",
          "deallocate \"Mixed Case\"",
          "deallocate all",
          DISCARD);

  /** These are weighted towards transactions that read, since few others stay lazy for long. */
  private static final List<String> TRANSACTIONS =
      List.of(
          "BEGIN",
          "begin work",
          "begin read only",
          "start transaction isolation level read committed",
          "begin isolation level repeatable read",
          "set transaction read only",
          "set transaction read write",
          "set transaction isolation level serializable",
          "select 3",
          "select 3",
          "select 3",
          "select current_setting('transaction_isolation'), current_setting('transaction_read_only')",
          "end",
          "abort",
          "commit and chain");

  private static final List<String> WITH_PARAMETER =
      List.of("select $1::int + 1", "select $1::text", "select 6 / $1::int");
  private static final List<String> SCHEMA_CHANGES =
      List.of(
          "alter table shape add column if not exists extra int",
          "alter table shape drop column if exists extra");

  /** What is sent before the replies are waited for; one that is not synced ends in a Flush. */
  record Move(Script script, boolean synced, Cancel cancel) {
    Move(Script script, boolean synced) {
      this(script, synced, Cancel.NONE);
    }
  }

  /** When the client sends a cancel request. */
  enum Cancel {
    NONE,
    /** While nothing runs, when it must have no effect on anyone. */
    BEFORE,
    /** Once the statement says that it has begun to sleep. */
    AT_NOTICE
  }

  private final Random random;
  private final int client;
  private final boolean withSql;
  private final boolean lazy;
  private final boolean hasStartupOptions;
  private final List<String> statements = new ArrayList<>(READS);
  private final Map<String, String> parsed = new HashMap<>();
  private final Set<String> executing = new HashSet<>();

  /** Only clients that take turns can change the schema and still expect the same replies. */
  ConversationGenerator(Random random, int client, Scenario scenario) {
    boolean inTurns = scenario.inTurns();
    List<String> more = scenario.sessionSql(client);
    hasStartupOptions = scenario.hasStartupOptions(client);
    this.random = random;
    this.client = client;
    statements.add("insert into sink values (" + client + ", 1)");
    statements.add("select count(*), sum(n) from sink where owner = " + client);
    statements.addAll(inTurns ? SCHEMA_CHANGES : List.of());
    statements.addAll(more);
    lazy = scenario.isLazy();
    withSql = !more.isEmpty();
    if (withSql) {
      // A known difference: our PREPARE, run for a Bind, makes a pipeline of the rest of its group.
      statements.remove(DISCARD);
    }
  }

  /** As {@link #next}, between transactions. */
  List<Move> first() {
    if (hasStartupOptions && random.nextInt(12) == 0) {
      return List.of(new Move(new Script().query(DISCARD).query(pick(statements)), true));
    }
    return next();
  }

  List<Move> next() {
    if (random.nextInt(20) == 0) {
      String sql = "select public.sleepy()";
      // Nothing is sent behind it: PostgreSQL signals twice, and the second can hit what follows.
      Script sleep =
          random.nextBoolean() ? new Script().query(sql) : new Script().extended(sql).sync();
      return List.of(
          new Move(sleep, true, Cancel.AT_NOTICE),
          new Move(new Script().close('S', "").sync(), true));
    }
    List<Move> moves = new ArrayList<>();
    Script script = new Script();
    if (random.nextInt(6) == 0) {
      moves.add(new Move(extended(new Script()).flush(), false));
      extended(script).sync();
    }
    for (int groups = 1 + random.nextInt(random.nextBoolean() ? 1 : 4); groups > 0; groups--) {
      group(script);
    }
    moves.add(
        new Move(
            script,
            true,
            moves.isEmpty() && random.nextInt(20) == 0 ? Cancel.BEFORE : Cancel.NONE));
    return moves;
  }

  private void group(Script script) {
    if (lazy && random.nextBoolean()) {
      transactionStep(script);
      return;
    }
    if (random.nextInt(60) == 0 && !hasStartupOptions) {
      discard(script);
    }
    switch (random.nextInt(16)) {
      case 0, 1, 2, 3 -> script.query(pick(statements));
      case 4 -> pair(script, pick(statements), pick(statements));
      case 5 -> copyIn(script);
      case 6 -> script.message('F', INT4PL, (short) 0, (short) 2, 1, '4', 1, '5', (short) 0);
      case 7 -> (QUERY_BEFORE_SYNC ? extended(script) : script).query(pick(statements)).sync();
      default -> extended(script).sync();
    }
  }

  private void transactionStep(Script script) {
    if (random.nextBoolean()) {
      script.query(pick(TRANSACTIONS));
      return;
    }
    do {
      String name = pick(NAMES);
      parsed.put(name, pick(TRANSACTIONS));
      script.parse(name, parsed.get(name)).run(name);
    } while (random.nextBoolean());
    script.sync();
  }

  private static Script pair(Script script, String first, String second) {
    String both = first + "; " + second;
    // A known difference: a failed transaction refuses these before the server has read them.
    return both.matches("(?is)(commit|rollback.*|selec); execute.*|execute.*; selec")
        ? script.query(first).query(second)
        : script.query(both);
  }

  /**
   * The unnamed portal is executed only after a Bind: that of a failed query can crash PostgreSQL.
   * Nor is it described without one in a lazy transaction, which keeps no finished portal.
   */
  private Script extended(Script script) {
    boolean bound = false;
    for (int messages = random.nextInt(5); messages > 0; messages--) {
      String name = pick(NAMES);
      switch (random.nextInt(14)) {
        case 0, 1 -> parse(script, name);
        case 2, 3, 4 -> {
          parse(random.nextBoolean() ? script.close('S', name) : script, name)
              .run(name, values(name));
          bound = !lazy;
        }
        case 5, 6, 7 -> {
          script.run(name, values(name));
          bound = !lazy;
        }
        case 8 -> {
          String portal = pick(PORTALS);
          script.bind(portal, name, values(name));
          bound |= portal.isEmpty();
        }
        case 9 -> {
          script.execute(bound ? pick(PORTALS) : "p", random.nextInt(3));
          bound &= !lazy;
        }
        case 10 -> script.describe('S', executing.contains(name) ? "p" : name);
        case 11 -> script.describe('P', lazy && !bound ? "p" : pick(PORTALS));
        case 12 ->
            script.close(random.nextBoolean() ? 'S' : 'P', random.nextBoolean() ? name : "p");
        default -> script.flush();
      }
    }
    return script;
  }

  private Script parse(Script script, String name) {
    String sql = pick(random.nextInt(5) == 0 ? WITH_PARAMETER : statements);
    // Known differences: SQL's statements follow a change of columns, and in a failed transaction
    // nobody counts their values.
    if (withSql && SQL_NAMES.contains(name) && sql.matches(".* from shape|.*\\$1.*")) {
      sql = "select 1";
    }
    // A known difference: a parsed EXECUTE has the columns that its statement has now.
    sql = sql.replace("execute a", "execute q(2)");
    if (sql.matches("(?i)execute.*")) {
      executing.add(name);
    }
    parsed.put(name, sql);
    if (sql.contains("$1") && random.nextBoolean()) {
      return script.parse(name, sql, 23);
    }
    // A known difference: an unnamed statement that was never described follows a change of its
    // columns.
    return name.isEmpty() && sql.matches("(?i)select \\* .*|execute.*")
        ? script.parse(name, sql).describe('S', name)
        : script.parse(name, sql);
  }

  private String[] values(String name) {
    return parsed.getOrDefault(name, "").contains("$1")
        ? new String[] {pick(List.of("0", "3", "7", "x"))}
        : new String[0];
  }

  private void discard(Script script) {
    if (random.nextBoolean()) {
      script.query(DISCARD);
    } else {
      script.parse("", DISCARD).run("").sync().close('S', "").sync();
    }
  }

  private void copyIn(Script script) {
    String sql = "copy " + (random.nextInt(8) == 0 ? "missing" : "sink") + " from stdin";
    boolean simple = random.nextBoolean();
    if (simple) {
      script.query(sql);
    } else {
      // The statement is closed below, since a later Bind of it would begin a COPY that gets no
      // data.
      script.close('S', "copy").parse("copy", sql).bind("copy", "copy").execute("copy", 0);
    }
    for (int messages = random.nextInt(5); messages > 0; messages--) {
      switch (random.nextInt(8)) {
        case 0 -> script.sync();
        case 1 -> script.flush();
        case 2 -> script.data("not a row\n");
        default -> script.data(client + "\t" + random.nextInt(100) + "\n");
      }
    }
    if (random.nextInt(5) == 0) {
      script.message('f', "changed my mind");
    } else {
      script.done();
    }
    if (!simple) {
      script.sync();
    }
  }

  private String pick(List<String> choices) {
    return choices.get(random.nextInt(choices.size()));
  }
}
