package io.pgfleet.protocol;

import io.pgfleet.fixture.Pooler;
import io.pgfleet.fixture.Postgres;
import io.pgfleet.fixture.Script;
import io.pgfleet.fixture.SharedFixture;
import io.pgfleet.fixture.Story;
import io.pgfleet.fixture.Wire;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** RESET gives a client its startup value at once, as on a direct connection. */
class ResetIT {
  private static final Postgres SERVER = Postgres.shared();
  private static final String DATABASE = SERVER.newDatabase();

  private static final String[] STARTUP = {
    "options",
    "-c search_path=s1,public -c app.tenant=first -c role=resetter",
    "TimeZone",
    "Asia/Tokyo"
  };

  private static final String CHANGE =
      "set search_path = s2; set app.tenant = other; set time zone 'UTC'; set role none";

  private static final String STATE =
      "select current_setting('search_path'), current_setting('app.tenant'), current_setting('timezone'), current_user";

  private static Pooler node;

  @RegisterExtension
  static final SharedFixture FIXTURE =
      new SharedFixture(
          owner ->
              node =
                  owner.own(
                      Pooler.start(
                          "[databases]\ntransaction = %1$s pool_size=1\nsession = %1$s pool_mode=session"
                              .formatted(SERVER.entry(DATABASE)))));

  @BeforeAll
  static void createRole() {
    SERVER.admin(DATABASE, "create role resetter; grant resetter to alice");
  }

  private static void both(Story story) {
    for (String pool : List.of("transaction", "session")) {
      Story.both(
          () -> Wire.open(SERVER, DATABASE, STARTUP), () -> Wire.open(node, pool, STARTUP), story);
    }
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "reset search_path",
        "RESET ALL -- all of them",
        "set search_path to default",
        "set local search_path = default",
        "reset app.tenant",
        "set time zone local",
        "reset role",
        "reset session authorization",
        "select set_config('search_path', null, false) is null"
      })
  void theStartupValueIsBackForTheNextStatement(String reset) {
    List<List<Script>> forms =
        List.of(
            List.of(new Script().query(reset), new Script().query(STATE)),
            List.of(new Script().query("select 'é';; " + reset + "\n; " + STATE)),
            List.of(new Script().extended(reset).extended(STATE).sync()),
            List.of(
                new Script().query("savepoint s; " + reset + "\n; select 'é', missing"),
                new Script().query("rollback to s; " + STATE)));
    both(
        (a, b, replies) -> {
          for (List<Script> form : forms) {
            a.query("begin");
            a.query(CHANGE);
            form.forEach(script -> replies.addAll(a.ask(script)));
            a.lastError().lines().filter(field -> field.startsWith("P")).forEach(replies::add);
            replies.addAll(a.query("commit"));
            replies.add(b.value(STATE));
            replies.add(a.value(STATE));
          }
        });
  }

  @Test
  void resetThatRunsThroughExecuteGivesTheStartupValue() {
    for (Script run : List.of(new Script().query("execute s"), new Script().run("outer").sync())) {
      both(
          (a, b, replies) -> {
            a.ask(new Script().parse("s", "reset all").parse("outer", "execute s").sync());
            a.query(CHANGE);
            replies.addAll(a.ask(run));
            replies.add(a.value(STATE));
          });
    }
  }

  @Test
  void nameStandsForTheStatementThatTheServerAccepted() {
    String reset = "reset all";
    String other = "select 1";
    List<Script> histories =
        List.of(
            new Script().parse("s", reset).close('S', "s").parse("s", other).sync(),
            new Script().run("missing").parse("s", reset).sync().parse("s", other).sync(),
            new Script().parse("s", other).sync().parse("s", reset).sync(),
            new Script().parse("s", reset).sync().parse("s", other).sync(),
            new Script().parse("s", reset).sync().query("deallocate s; prepare s as " + other));
    for (Script history : histories) {
      history.query(CHANGE).run("s").sync().query(STATE);
      both((a, b, replies) -> replies.addAll(a.ask(history)));
    }
  }

  @Test
  void resetGivesTheStartupValueHoweverManyStatementsArePrepared() {
    Script many = new Script();
    IntStream.range(0, 3000)
        .forEach(n -> many.parse("closed" + n, "reset all").close('S', "closed" + n));
    IntStream.range(0, 500).forEach(n -> many.parse("kept" + n, "reset work_mem"));
    many.parse("s", "reset all").sync();
    both(
        (a, b, replies) -> {
          a.ask(many);
          a.ask(new Script().extended("set app.tenant = ''").sync());
          replies.add(a.value(STATE));
          a.query(CHANGE);
          replies.addAll(a.ask(new Script().run("s").sync()));
          replies.add(a.value(STATE));
        });
  }
}
