package io.pgfleet.protocol;

import static org.assertj.core.api.Assertions.assertThat;

import io.pgfleet.fixture.Pooler;
import io.pgfleet.fixture.Postgres;
import io.pgfleet.fixture.Script;
import io.pgfleet.fixture.Story;
import io.pgfleet.fixture.Wire;
import java.util.List;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** What a client's settings were, at its startup or when it prepared, still counts later. */
class SettingsOverTimeIT {
  private static final Postgres SERVER = Postgres.shared();
  private static final String DATABASE = SERVER.newDatabase();
  private static final String[] STARTUP = {
    "TimeZone", "Asia/Tokyo", "options", "-c search_path=app -c app.tenant=7"
  };
  private static final String SHOW =
      "select current_setting('timezone'), current_setting('search_path'), current_setting('app.tenant')";
  private static Pooler node;

  @BeforeAll
  static void start() {
    node =
        Pooler.start(
            """
            max_prepared_statements = 1
            [databases]
            app = %1$s pool_size=1
            session = %1$s pool_mode=session
            """
                .formatted(SERVER.entry(DATABASE)));
  }

  @AfterAll
  static void stop() {
    node.close();
  }

  private static List<String> both(String pool, Story story) {
    return Story.both(
        () -> Wire.open(SERVER, DATABASE, STARTUP), () -> Wire.open(node, pool, STARTUP), story);
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "RESET ALL",
        "discard all",
        "reset timezone; reset search_path; reset app.tenant",
        "set time zone local; set search_path to default",
        "SELECT pg_advisory_unlock_all(); CLOSE ALL; UNLISTEN *; RESET ALL;"
      })
  void aResetGivesTheStartupValuesEvenToTheNextQueryOfAPipeline(String reset) {
    for (String pool : List.of("session", "app")) {
      both(
          pool,
          (a, b, replies) -> {
            replies.addAll(a.send(new Script().query(reset).query(SHOW)).until("Z", 2));
            a.query("set time zone 'Europe/Oslo'; set search_path = other; set app.tenant = 8");
            replies.addAll(a.send(new Script().query(reset).query(SHOW)).until("Z", 2));
          });
    }
  }

  @Test
  void aPreparedResetInSessionModeSparesTheUnnamedStatement() {
    assertThat(
            both(
                "session",
                (a, b, replies) -> {
                  a.ask(new Script().parse("reset", "reset all").parse("", SHOW).sync());
                  replies.addAll(
                      a.send(new Script().run("reset").sync().run("").sync()).until("Z", 2));
                }))
        .contains("D Asia/Tokyo|app|7");
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      quoteCharacter = '`',
      value = {
        "datestyle = 'ISO,DMY' | datestyle = 'ISO,MDY' | select '01/02/2020'::date | 2020-02-01",
        "time zone 'Europe/Oslo' | time zone 'UTC' | select '2020-01-01 01:00'::timestamptz | 2020-01-01 00:00:00+00",
        "intervalstyle = sql_standard | intervalstyle = postgres | select '-1 2:00'::interval | -1 days -02:00:00",
        "transform_null_equals = on | transform_null_equals = off | select null = null | t",
        "array_nulls = off | array_nulls = on | select ('{NULL}'::text[])[1] is null | f"
      })
  void aStatementKeepsTheMeaningThatItHadWhenItWasPrepared(
      String first, String later, String sql, String right) {
    String set = "set " + first;
    String prepare = "prepare p as " + sql;
    List<List<Script>> ways =
        List.of(
            List.of(new Script().query(set), new Script().query(prepare)),
            List.of(new Script().query(set + "; " + prepare + "; set " + later)),
            List.of(
                new Script().query("begin; set local " + first),
                new Script().query(prepare),
                new Script().query("commit")),
            List.of(new Script().query(set), new Script().parse("p", sql).sync()),
            List.of(new Script().extended(set).parse("p", sql).sync()));
    for (List<Script> way : ways) {
      assertThat(
              both(
                  "app",
                  (a, b, replies) -> {
                    way.forEach(a::ask);
                    a.query("set " + later);
                    b.query("set " + later);
                    b.ask(new Script().parse("p", sql).sync());
                    replies.addAll(a.query("execute p"));
                    replies.addAll(b.ask(new Script().run("p").sync()));
                    a.query("begin");
                    replies.addAll(a.ask(new Script().run("p").sync()));
                    replies.addAll(a.query(sql));
                    a.query("commit");
                    replies.addAll(b.ask(new Script().run("p").sync()));
                  }))
          .as(way.toString())
          .contains("D " + right);
    }
  }

  @Test
  void soDoesTheUnnamedStatement() {
    assertThat(
            both(
                "app",
                (a, b, replies) -> {
                  a.query("set datestyle = 'ISO,DMY'");
                  a.ask(
                      new Script()
                          .parse("set", "set datestyle = 'ISO,MDY'")
                          .parse("", "select '01/02/2020'::date")
                          .sync());
                  a.ask(new Script().run("set").sync());
                  b.query("select 1");
                  replies.addAll(a.ask(new Script().run("").sync()));
                }))
        .contains("D 2020-02-01");
  }
}
