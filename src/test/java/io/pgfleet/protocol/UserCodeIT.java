package io.pgfleet.protocol;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.pgfleet.fixture.Pooler;
import io.pgfleet.fixture.Postgres;
import io.pgfleet.fixture.Script;
import io.pgfleet.fixture.SharedFixture;
import io.pgfleet.fixture.Sql;
import io.pgfleet.fixture.Story;
import io.pgfleet.fixture.Wire;
import java.nio.charset.Charset;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** State that a function, trigger or view makes follows its client, and reaches no other. */
class UserCodeIT {
  private static final Postgres SERVER = Postgres.shared();
  private static final String DATABASE = SERVER.newDatabase();
  private static final String TENANT = "select coalesce(current_setting('app.tenant', true), '')";

  private static final String SCHEMA =
      """
      create role stand_in; grant stand_in to alice;
      create function set_tenant(id text) returns text language sql
        as $$ select set_config('app.tenant', id, false) $$;
      create function outer_call() returns text language plpgsql
        as $$ begin return public.set_tenant('42'); end $$;
      create function by_set() returns void language plpgsql
        as $$ begin if true then set app.tenant = '42'; end if; end $$;
      create function by_format(id text) returns void language plpgsql
        as $$ begin execute format('set app.tenant = %L', id); end $$;
      create function by_case(id text) returns void language plpgsql as $$ begin
        perform set_config('app.tenant', case when id = '' then '0' else id end, false); end $$;
      create function set_any(name text, value text) returns text language sql
        as $$ select set_config(name, value, false) $$;
      create function set_app(name text) returns void language plpgsql
        as $$ begin execute 'set app.' || name || ' = 42'; end $$;
      create function run(command text) returns void language plpgsql
        as $$ begin execute command; end $$;
      create function log(id text) returns text language sql stable as $$ select set_tenant(id) $$;
      create function "Größe"() returns text language sql as $$ select set_tenant('42') $$;
      create function defaulted(id text default set_tenant('42')) returns int language sql
        as 'select length(id)';
      create procedure sign_in() language sql as $$ select set_tenant('42') $$;
      create function fire() returns trigger language plpgsql
        as $$ begin perform set_tenant('42'); return new; end $$;
      create function is_set(n int) returns bool language sql as $$ select set_tenant('42') <> '' $$;
      create function both_set(a int, b int) returns bool language sql as 'select is_set(a)';
      create function sum_step(a int, b int) returns int language sql as 'select is_set(b)::int';
      create operator <#> (leftarg = int, rightarg = int, function = both_set);
      create aggregate summed(int) (sfunc = sum_step, stype = int);
      create table plain (n int); insert into plain values (1);
      create function badge(plain) returns text language sql as $$ select set_tenant('42') $$;
      create type mood as enum ('calm');
      create function to_mood(int) returns mood language sql
        as $$ select 'calm'::mood where is_set($1) $$;
      create cast (int as mood) with function to_mood(int);
      create domain checked as int check (is_set(value));
      create view calling as select set_tenant('42');
      create view setting as select set_config('app.tenant', '42', false);
      create view nested as select * from setting;
      create table guarded (n int); insert into guarded values (1);
      alter table guarded enable row level security; create policy p on guarded using (is_set(n));
      create table triggered (n int);
      create trigger t before insert on triggered for each row execute function fire();
      create view through as select * from triggered;
      create table deferred (n int);
      create constraint trigger t after insert on deferred initially deferred
        for each row execute function fire();
      create table with_default (n text default set_tenant('42'));
      create table with_check (n int check (is_set(n)));
      create table with_domain (n checked);
      create table ruled (n int);
      create rule r as on insert to ruled do also insert into triggered values (1);
      create table parted (n int) partition by list (n);
      create table part partition of parted default;
      create trigger t before insert on part for each row execute function fire();
      create table parent (n int primary key); insert into parent values (1);
      create table child (n int references parent on update cascade); insert into child values (1);
      create trigger t before update on child for each row execute function fire();
      create function call_named(f text) returns void language plpgsql
        as $$ begin execute format('select %I()', f); end $$;
      create function write_to(t text) returns void language plpgsql
        as $$ begin execute format('insert into %I values (1)', t); end $$;
      create function route() returns void language plpgsql as $$ declare s text; begin
        s := 'update plain'; s := s || format(' SET %I = 1', 'n'); execute s || ' where n > ' || length('SET NULL');
        execute concat('update plain ', 'set ', 'n = 1'); end $$;
      create function add_trigger(t text) returns void language plpgsql as $$ begin execute
        format('create trigger t before insert on %I for each row execute function fire()', t); end $$;
      create type checked_range as range (subtype = checked);
      create extension pg_trgm;
      create table cached (id int generated always as identity (cache 100), n int);
      create function pass() returns trigger language plpgsql as 'begin return new; end';
      create trigger t before insert on cached for each row execute function pass();
      create function become() returns void language plpgsql as $$ begin set role stand_in; end $$;
      create function try_lock() returns bool language sql as 'select pg_try_advisory_lock(5)';
      create function make_temp() returns void language plpgsql
        as $$ begin create temp table plain (n int); end $$;
      create function make_statement() returns void language plpgsql
        as $$ begin execute 'prepare hidden as select 42'; end $$;
      create function subscribe() returns void language plpgsql as $$ begin listen news; end $$;
      create function seed() returns void language sql as 'select setseed(0.5)';
      create sequence ids; create sequence others;
      create function last_id() returns bigint language sql as $$ select currval('ids') $$;
      create function last_of(name text) returns bigint language sql as 'select currval(name)';
      create view last_view as select currval('ids');
      create table last_default (n bigint default currval('ids'));
      create table numbered (id serial, made timestamptz default now(), n int check (n > 0));
      grant all on all tables in schema public to public;
      grant all on all sequences in schema public to public""";

  private static Pooler node;

  @RegisterExtension
  static final SharedFixture FIXTURE =
      new SharedFixture(owner -> node = owner.own(Pooler.start(ini(DATABASE))));

  @BeforeAll
  static void createSchema() {
    SERVER.admin(DATABASE, SCHEMA);
  }

  private static String ini(String database) {
    return """
        [databases]
        one = %1$s pool_size=1
        two = %1$s pool_size=2
        tracked = %1$s pool_size=1 session_state=track
        rejecting = %1$s pool_size=1 session_state=reject
        session = %1$s pool_size=1 pool_mode=session
        greeted = %1$s pool_size=1 connect_query='set app.region = north'
        prepared = %1$s pool_size=1 connect_query='prepare ready as select 7'
        """
        .formatted(SERVER.entry(database));
  }

  private static List<String> both(String pool, Story story) {
    return Story.both(() -> Wire.open(SERVER, DATABASE), () -> Wire.open(node, pool), story);
  }

  private static Script script(String sql, boolean simple) {
    return simple ? new Script().query(sql) : new Script().extended(sql).sync();
  }

  @Test
  void unnamedStatementIsJudgedByItsOwnTextAfterASkippedParse() {
    List<String> replies =
        both(
            "one",
            (a, b, seen) -> {
              a.ask(
                  new Script()
                      .parse("", "select set_tenant('42')")
                      .run("missing")
                      .parse("", "select 1")
                      .sync());
              seen.addAll(a.ask(new Script().run("").sync()));
              seen.addAll(b.query(TENANT));
              seen.add(a.value(TENANT));
            });
    assertThat(replies).endsWith("42");
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "select set_tenant('42')",
        "select PUBLIC.\"set_tenant\" ('42')",
        "select outer_call()",
        "select by_set()",
        "select by_format('42')",
        "select by_case('42')",
        "select run('set app.tenant = 42')",
        "select log('42'::text)",
        "select \"Größe\"()",
        "select U&\"set\\005ftenant\"('42')",
        "select defaulted()",
        "call sign_in()",
        "do $$ begin perform outer_call(); end $$",
        "select p.badge from plain p",
        "select 1<#>2",
        "select summed(n) from plain",
        "select 1::mood",
        "select cast(1 as checked)",
        "select * from json_to_record('{\"a\":1}') z(a checked)",
        "select '[1,2)'::checked_range",
        "select call_named('outer_call')",
        "select write_to('triggered')",
        "table calling",
        "select * from plain, nested",
        "select * from guarded",
        "insert into triggered values (1)",
        "insert into through values (1)",
        "insert into deferred values (1)",
        "insert into with_default default values",
        "insert into with_check values (1)",
        "insert into with_domain values (1)",
        "insert into ruled values (1)",
        "insert into parted values (1)",
        "update parent set n = n + 1",
        "with i as (insert into triggered values (1)) select 1",
        "copy (select * from calling) to stdout"
      })
  void aSettingThatHiddenCodeMakesIsItsClientsAlone(String sql) {
    for (boolean simple : List.of(true, false)) {
      assertThat(
              both(
                  "one",
                  (a, b, replies) -> {
                    replies.addAll(a.ask(script(sql, simple)));
                    Stream.of(b, a, b).forEach(client -> replies.add(client.query(TENANT).get(1)));
                  }))
          .endsWith("D", "D 42", "D");
    }
  }

  @Test
  void soIsOneThatAPreparedStatementOrAFastPathCallMakes() {
    int oid = Integer.parseInt(SERVER.admin(DATABASE, "select 'set_tenant'::regproc::oid"));
    for (Script script :
        List.of(
            new Script().query("prepare p as select set_tenant('42')"),
            new Script().parse("p", "select set_tenant('42')").sync())) {
      both(
          "one",
          (a, b, replies) -> {
            a.ask(script);
            a.query("execute p");
            b.ask(new Script().message('F', oid, (short) 0, (short) 1, 1, '7', (short) 0));
            Stream.of(a, b, a).forEach(client -> replies.add(client.value(TENANT)));
          });
    }
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "select set_any('app.' || 'secret', '42')",
        "select set_app('secret')",
        "select set_config('app' || '.secret', '42', false)"
      })
  void aSettingWhoseNameIsComputedPinsItsClient(String sql) {
    String secret = "select coalesce(current_setting('app.secret', true), '')";
    both(
        "two",
        (a, b, replies) -> {
          a.query(sql);
          for (Wire client : List.of(b, a, b, a)) {
            replies.add(client.query(secret).get(1));
          }
        });
  }

  @Test
  void aSettingInAMessageTooLongToScanFollowsItsClient() {
    String sql =
        "select length('" + "x".repeat(2 << 20) + "'), set_config('app.long', '42', false)";
    for (boolean simple : List.of(true, false)) {
      both(
          "one",
          (a, b, replies) -> {
            a.ask(script(sql, simple));
            for (Wire client : List.of(b, a)) {
              replies.add(client.query(TENANT.replace("tenant", "long")).get(1));
            }
          });
    }
  }

  @Test
  void aCharacterThatEndsInABackslashHidesNoSetting() {
    Story.both(
        () -> Wire.open(SERVER, DATABASE, "client_encoding", "SJIS"),
        () -> Wire.open(node, "one", "client_encoding", "SJIS"),
        (a, b, replies) -> {
          String sql = "select set_config('app.sjis', E'表', false) is null\0";
          a.ask(new Script().message('Q', (Object) sql.getBytes(Charset.forName("Shift_JIS"))));
          for (Wire client : List.of(b, a)) {
            replies.add(
                client.value("select length(coalesce(current_setting('app.sjis', true), ''))"));
          }
        });
  }

  @Test
  void aFunctionThatWasCreatedAMomentAgoIsKnownAtItsFirstCall() {
    try (Wire a = Wire.open(node, "one");
        Wire b = Wire.open(node, "one")) {
      b.value("select n from plain");
      SERVER.admin(
          DATABASE,
          "create function fresh() returns text language sql as $$ select set_config('app.fresh', '1', false) $$");
      a.query("select fresh()");
      String fresh = "select '<' || coalesce(current_setting('app.fresh', true), '')";
      assertThat(Stream.of(b, a).map(client -> client.value(fresh))).containsExactly("<", "<1");
    }
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      value = {
        "late1 | %s",
        "late2 | select add_trigger('late2')",
        "late3 | begin; %s; commit and chain",
        "late4 | %s /* long */"
      })
  void aTriggerThatAClientCreatesIsKnownAtOnce(String table, String ddl) {
    String create =
        "create trigger t before insert on " + table + " for each row execute function fire()";
    try (Wire a = Wire.open(node, "one");
        Wire b = Wire.open(node, "one");
        Wire owner = Wire.open(node, "two")) {
      owner.query("create table " + table + " (n int)");
      a.query("insert into " + table + " values (1)");
      owner.query(ddl.formatted(create).replace("long", "x".repeat(2 << 20)));
      a.query("insert into " + table + " values (1)");
      assertThat(Stream.of(b, a).map(client -> client.query(TENANT).get(1)))
          .containsExactly("D", "D 42");
    }
  }

  @Test
  void aNewTableIsKnownAtOnceAlthoughAnotherSchemaHasItsName() {
    try (Wire a = Wire.open(node, "one");
        Wire b = Wire.open(node, "one")) {
      a.query("select n from plain");
      SERVER.admin(
          DATABASE,
          """
          create schema newcomer; create table newcomer.numbered (n int); grant all on schema newcomer to public;
          grant all on newcomer.numbered to public; create trigger t before insert on newcomer.numbered
          for each row execute function fire()""");
      a.query("insert into newcomer.numbered values (1)");
      assertThat(Stream.of(b, a).map(client -> client.query(TENANT).get(1)))
          .containsExactly("D", "D 42");
      SERVER.admin(DATABASE, "drop schema newcomer cascade");
    }
  }

  @Test
  void aCheckOfAParametersTypeAndACompiledFunctionSetTheirClientsStateAlone() {
    int type = Integer.parseInt(SERVER.admin(DATABASE, "select 'checked'::regtype::oid"));
    both(
        "one",
        (a, b, replies) -> {
          a.ask(new Script().parse("", "select $1", type).run("", "1").sync());
          a.query("select set_limit(0.9)");
          Stream.of(b, a).forEach(client -> replies.add(client.value(TENANT + ", show_limit()")));
        });
  }

  @Test
  void aSettingWhoseNameHasTwoSpellingsPinsItsClient() {
    Story.both(
        () -> Wire.open(SERVER, DATABASE, "client_encoding", "LATIN1"),
        () -> Wire.open(node, "two", "client_encoding", "LATIN1"),
        (a, b, replies) -> {
          a.query("set app.é = 1");
          for (Wire client : List.of(b, a)) {
            replies.add(client.value("select '<' || coalesce(current_setting('app.é', true), '')"));
          }
        });
  }

  @Test
  void ordinaryTriggersAndDynamicUpdatesPinNobodyAndWasteNoCachedValues() {
    try (Pooler fresh = Pooler.start(ini(DATABASE));
        Wire a = Wire.open(fresh, "one");
        Wire b = Wire.open(fresh, "one")) {
      assertThat(
              Stream.of(a, b, a)
                  .map(each -> each.value("insert into cached (n) values (1) returning id")))
          .containsExactly("1", "2", "3");
      assertThat(a.query("select route()")).contains("C SELECT 1");
      assertThat(Sql.sum(fresh.console("SHOW HAZARDS"), "pinned")).isZero();
    }
  }

  @Test
  void aTriggerThatIsCreatedOverADirectConnectionIsKnownAfterTheNextCheck() {
    SERVER.admin(DATABASE, "create table later (n int); grant all on later to public");
    try (Wire a = Wire.open(node, "one");
        Wire b = Wire.open(node, "one")) {
      a.query("insert into later values (1)");
      SERVER.admin(
          DATABASE, "create trigger t before insert on later for each row execute function fire()");
      await()
          .untilAsserted(
              () -> {
                a.query("insert into later values (1)");
                assertThat(Stream.of(b, a).map(client -> client.query(TENANT).get(1)))
                    .containsExactly("D", "D 42");
              });
    }
  }

  /** The body is replaced unseen, so only the scrub stands between the two clients. */
  @ParameterizedTest
  @ValueSource(strings = {"one", "greeted", "prepared"})
  void whateverABodyReallyDidIsScrubbedBeforeTheNextClient(String pool) {
    String define = "create or replace function shifty() returns void language plpgsql as ";
    String state =
        """
        select coalesce(current_setting('app.unseen', true), ''), current_user, current_setting('work_mem'), \
        current_setting('application_name'), to_regclass('pg_temp.scratch'), (select count(*) from pg_cursors where is_holdable), \
        (select count(*) from pg_listening_channels()), current_setting('app.region', true), \
        (select count(*) from pg_prepared_statements where name = 'ready'), \
        (select count(*) from pg_locks where locktype = 'advisory' and pid = pg_backend_pid())""";
    for (String request : List.of(state, "rollback; " + state)) {
      try (Wire a = Wire.open(node, pool, "application_name", "a");
          Wire b = Wire.open(node, pool, "application_name", "b")) {
        a.query(define + "'begin end'");
        a.query("select shifty()");
        String clean = b.value(request);
        SERVER.admin(
            DATABASE,
            define
                + """
                $$ begin set app.unseen = 1; set work_mem = 99; create temp table scratch (); listen unseen;
                execute 'declare c cursor with hold for select 1'; perform pg_advisory_lock(77); set role stand_in; end $$""");
        assertThat(a.query("select shifty()")).contains("C SELECT 1");
        assertThat(b.value(request)).isEqualTo(clean);
      }
      await().until(() -> Sql.sum(node.console("SHOW HAZARDS"), "pinned") == 0);
      node.console("RECONNECT " + pool);
    }
  }

  @Test
  void theScrubsStatementsMeanNothingToAClient() {
    try (Pooler fresh = Pooler.start(ini(DATABASE));
        Wire a = Wire.open(fresh, "one");
        Wire b = Wire.open(fresh, "one")) {
      a.query("select route()");
      String name =
          b.value("select name from pg_prepared_statements where statement = 'RESET ALL'");
      assertThat(b.ask(new Script().run(name).sync())).containsExactly("E 26000", "Z I");
    }
  }

  @Test
  void aQueryBehindAScrubCanBeCancelled() {
    try (Wire a = Wire.open(node, "one");
        Wire b = Wire.open(node, "one")) {
      a.query("select run('select 1')");
      b.send(new Script().query("select pg_sleep(600)"));
      SERVER.awaitSleepers(DATABASE, 1);
      b.cancel();
      assertThat(b.until("Z", 1)).endsWith("E 57014", "Z I");
    }
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "vacuum plain",
        "begin isolation level serializable; show transaction_isolation; commit",
        "commit",
        "select 1 / 0",
        "execute mine",
        "copy plain to stdout"
      })
  void aRequestBehindAScrubGetsTheRepliesOfADirectConnection(String sql) {
    for (String previous : List.of("select run('select 1')", "select run('deallocate all')")) {
      both(
          "one",
          (a, b, replies) -> {
            b.query("prepare mine as select 7");
            for (boolean simple : List.of(true, false)) {
              a.query(previous);
              replies.addAll(b.ask(script(sql, simple)));
            }
          });
      node.console("RECONNECT one");
    }
  }

  @Test
  void aRoleThatAFunctionTakesIsItsClientsAlone() {
    both(
        "one",
        (a, b, replies) -> {
          a.query("select become()");
          b.query("set work_mem = 99");
          Stream.of(b, a, b).forEach(client -> replies.add(client.value("select current_user")));
        });
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      value = {
        "select try_lock() | select try_lock()",
        "select run('select pg_advisory_lock(5)') | select pg_try_advisory_lock(5)",
        "select call_named('try_lock') | select try_lock()",
        "set search_path = pg_temp, public; create table plain (n int) | select count(*) from plain",
        "select make_temp() | select count(*) from plain",
        "select make_statement() | execute hidden",
        "do $$ begin execute 'prepare hidden as select 42'; end $$ | execute hidden"
      })
  void whatCannotFollowItsClientPinsIt(String make, String use) {
    both(
        "two",
        (a, b, replies) -> {
          a.query(make);
          Stream.of(b, a, b, a).forEach(client -> replies.addAll(client.query(use)));
          a.query("discard all");
        });
  }

  @Test
  void aChannelThatAFunctionListensToIsItsClientsAlone() {
    both(
        "two",
        (a, b, replies) -> {
          a.query("select subscribe()");
          replies.addAll(b.query("notify news, 'x'"));
          replies.add(a.next());
        });
  }

  @ParameterizedTest
  @CsvSource({
    "two, select seed()",
    "two, select setseed(0.5)",
    "two, set seed = 0.5",
    "session, select setseed(0.5)"
  })
  void aRandomSeedIsItsClientsAlone(String pool, String seed) {
    List<String> seeded;
    try (Wire direct = Wire.open(SERVER, DATABASE)) {
      direct.query(seed);
      seeded = Stream.generate(() -> direct.value("select random()")).limit(3).toList();
    }
    try (Wire a = Wire.open(node, pool)) {
      a.query(seed);
      assertThat(a.value("select random()")).isEqualTo(seeded.get(0));
    }
    node.awaitPools("sv_active", 0);
    try (Wire b = Wire.open(node, pool)) {
      assertThat(b.value("select random()")).isNotIn(seeded);
    }
  }

  @Test
  void aLibraryThatAClientLoadsGoesWithThatClient() {
    String loaded = "select count(*) from pg_settings where name like 'auto_explain.%'";
    SERVER.admin("postgres", "create role admin_loader superuser; grant admin_loader to bob");
    try (Wire a = Wire.openAs("bob", node, "one")) {
      a.query("set role admin_loader; load 'auto_explain'; reset role");
      assertThat(a.value(loaded)).isNotEqualTo("0");
    }
    node.awaitPools("sv_active", 0);
    try (Wire b = Wire.openAs("bob", node, "one")) {
      assertThat(b.value(loaded)).isEqualTo("0");
    }
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "select last_id()",
        "select * from last_view",
        "insert into last_default default values",
        "select nextval('others') is null | select last_id()",
        "select nextval('others') is null | select last_of('ids')",
        "select nextval('others') is null | select currval('i' || 'ds')",
        "select nextval('others') is null | select currval('ids'), nextval('ids')",
        "select count(last_value) >= 0 from pg_sequences | select currval('ids')",
        "select setval('ids', 100, false) | select currval('ids')"
      })
  void anotherClientsSequenceValueIsNeverRead(String steps) {
    // On a node of its own, since one doubtful call makes a node more careful from then on.
    try (Pooler fresh = Pooler.start(ini(DATABASE))) {
      assertThat(
              Story.both(
                  () -> Wire.open(SERVER, DATABASE),
                  () -> Wire.open(fresh, "one"),
                  (a, b, replies) -> {
                    a.query("select nextval('ids')");
                    b.query("begin");
                    Stream.of(steps.split("\\|(?= s)"))
                        .forEach(sql -> replies.addAll(b.query(sql)));
                  }))
          .contains("E 55000");
    }
  }

  @Test
  void hiddenCodeReadsTheValueThatItsOwnTransactionDrew() {
    try (Wire a = Wire.open(node, "one");
        Wire b = Wire.open(node, "one")) {
      for (String read : List.of("select last_id()", "table last_view")) {
        a.query("select nextval('ids'), nextval('others')");
        b.query("begin");
        String drawn = b.value("select nextval('ids')");
        assertThat(b.value(read)).isEqualTo(drawn);
        b.query("commit");
      }
    }
  }

  @Test
  void underTrackATemporaryTableIsDroppedWhenTheConnectionChangesHands() {
    try (Wire a = Wire.open(node, "tracked");
        Wire b = Wire.open(node, "tracked")) {
      a.query("create temp table numbered (n int)");
      assertThat(a.query("insert into numbered values (7)")).contains("C INSERT 0 1");
      assertThat(b.query("insert into numbered (n) values (8)")).contains("C INSERT 0 1");
      assertThat(SERVER.admin(DATABASE, "select count(*) from numbered where n = 8"))
          .isEqualTo("1");
    }
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      value = {
        "select try_lock() | advisory_lock",
        "select set_app('secret') | set",
        "select make_statement() | prepare",
        "select seed() | random_seed"
      })
  void underRejectHiddenStateIsNamedAndCleaned(String sql, String kind) {
    try (Wire a = Wire.open(node, "rejecting")) {
      assertThat(a.query(sql)).endsWith("E 0A000", "Z I");
      assertThat(a.lastError()).contains("does not allow: " + kind);
      assertThat(a.value("select '<' || coalesce(current_setting('app.secret', true), '')"))
          .isEqualTo("<");
      assertThat(a.query("execute hidden")).contains("E 26000");
    }
  }

  @Test
  void statementsThatReachNoUserCodeAreNeitherScrubbedNorAskedAbout() {
    String database = SERVER.newDatabase();
    SERVER.admin(database, SCHEMA.substring(SCHEMA.indexOf('\n')));
    SERVER.admin("postgres", "alter database " + database + " set log_statement = 'all'");
    try (Pooler fresh = Pooler.start(ini(database));
        Wire a = Wire.open(fresh, "one");
        Wire b = Wire.open(fresh, "one")) {
      String backend = a.value("select pg_backend_pid()");
      for (String sql :
          List.of(
              "insert into numbered (n) values (1) on conflict (id) do nothing returning id",
              "with w (k) as (select 1), v as (select 2) select t.n from triggered t join w on k = n, v",
              "update numbered set n = extract(year from made) where n is distinct from id",
              "select * from public.plain p(a), unnest(array[1]) with ordinality t(v, i) where a operator(pg_catalog.=) v",
              "delete from numbered using plain p where p.n in (select n from only plain for update)",
              "select count(*) filter (where n > 0), 1::bigint from (with_check c left join plain using (n))",
              "",
              "begin; set local work_mem = 99; select set_config('app.tenant', 'x', true); commit",
              "begin; select lower('x') from generate_series(1, 2) g; commit")) {
        a.query(sql);
        b.query(sql);
      }
      assertThat(SERVER.log().lines().filter(line -> line.contains("[" + backend + "]")))
          .anyMatch(line -> line.contains("with w (k)"))
          .noneMatch(line -> line.contains("DISCARD") || line.contains("pg_settings"));
    }
  }
}
