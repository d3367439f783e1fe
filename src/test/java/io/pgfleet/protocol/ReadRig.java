package io.pgfleet.protocol;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.pgfleet.fixture.Pooler;
import io.pgfleet.fixture.Postgres;
import io.pgfleet.fixture.Relay;
import io.pgfleet.fixture.Script;
import io.pgfleet.fixture.Sql;
import io.pgfleet.fixture.Wire;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * A node of one event loop whose pools can be made to form a batch, and a view whose rows each do
 * something else while one shape reads them all. The view sleeps and locks through functions that
 * claim to be stable, so that its reads count as plain.
 */
final class ReadRig implements AutoCloseable {
  static final int NOTICE = 1;
  static final int ERROR = 2;

  /** Ends its own backend at once, as often as {@link #dieTimes} has said. */
  static final int DIE = 3;

  static final int BLOCK = 4;
  static final int HUGE = 5;
  static final int SLEEP = 6;
  static final String SHAPE = "select r from acts where n = ?";
  static final Postgres SERVER = Postgres.shared();

  private static final String SCHEMA =
      """
      create table written (n int);
      create sequence deaths minvalue -1000 increment -1;
      create function draw(regclass) returns bigint language internal stable as 'nextval_oid';
      create function nap(float8) returns void language internal stable as 'pg_sleep';
      create function wait_for(bigint) returns void language internal stable
        as 'pg_advisory_xact_lock_shared_int8';
      create function own_pid() returns int language internal stable as 'pg_backend_pid';
      create function terminate(int, bigint) returns bool language internal stable
        as 'pg_terminate_backend';
      create function act(n int) returns text language plpgsql stable as $$ begin
        case n
          when 1 then raise notice 'hello';
          when 2 then raise division_by_zero;
          when 3 then perform terminate(own_pid(), 0), nap(5) where draw('deaths') > -500;
          when 4 then perform wait_for(4);
          when 5 then return repeat('x', 20000000);
          when 6 then perform nap(600);
          else null;
        end case;
        return n || ' ' || current_user || ' ' || current_setting('work_mem');
      end $$;
      create function guard() returns text language sql
        as $$ select set_config('default_transaction_read_only', 'on', false) $$;
      create view acts as select n, act(n) r from generate_series(0, 200) n;
      grant all on acts, written, deaths to public""";

  enum Form {
    SIMPLE,
    EXTENDED,
    PREPARED;

    Script read(int n) {
      return switch (this) {
        case SIMPLE -> new Script().query("select r from acts where n = " + n);
        case EXTENDED ->
            new Script()
                .parse("", "select r from acts where n = $1")
                .bind("", "", "" + n)
                .describe('P', "")
                .execute("", 0)
                .sync();
        case PREPARED -> new Script().run("read", "" + n).sync();
      };
    }
  }

  final String database = SERVER.newDatabase();
  final Relay relay = new Relay(SERVER);
  final Pooler node;
  private final List<Wire> wires = new ArrayList<>();

  ReadRig() {
    SERVER.admin(database, SCHEMA);
    node = Pooler.start(ini(""));
  }

  String ini(String more) {
    return """
        [databases]
        one = %1$s pool_size=1
        two = %1$s pool_size=2
        once = %1$s pool_size=2 retry_reads=off
        alone = %1$s pool_size=1 pipeline_depth=1
        guarded = %1$s pool_size=1 connect_query='set default_transaction_read_only = on'
        guarded_off = %1$s pool_size=1 session_state=off connect_query='set session characteristics as transaction read only'
        guarded_unseen = %1$s pool_size=1 connect_query='select guard()'
        timed = %1$s pool_size=2 user=bob
        far = host=127.0.0.1 port=%2$d dbname=%3$s pool_size=1 %4$s
        [users]
        bob = query_timeout=1
        [pgbouncer]
        server_tls_sslmode = disable
        [pgfleet]
        threads = 1
        """
        .formatted(SERVER.entry(database), relay.port(), database, more);
  }

  /** With the statement of {@link Form#PREPARED}. */
  Wire client(String pool, String... parameters) {
    return prepared(Wire.open(node, pool, parameters));
  }

  Wire direct() {
    return prepared(Wire.open(SERVER, database));
  }

  Wire prepared(Wire wire) {
    wires.add(wire);
    wire.ask(new Script().parse("read", "select r from acts where n = $1").sync());
    return wire;
  }

  List<Wire> clients(String pool, int count) {
    return Stream.generate(() -> client(pool)).limit(count).toList();
  }

  /** Runs the shape until the node lets reads wait behind it. */
  void prove(String pool) {
    Wire client = client(pool);
    await()
        .until(
            () -> {
              IntStream.range(0, 20).forEach(i -> client.ask(Form.SIMPLE.read(0)));
              return "quick".equals(verdict(pool));
            });
  }

  String verdict(String pool) {
    return node.console("SHOW QUERIES").stream()
        .filter(row -> row.get("database").equals(pool) && row.get("query").equals(SHAPE))
        .findFirst()
        .orElseThrow()
        .get("read");
  }

  /** It has a connection of the pool, on which the statement is prepared, until it commits. */
  Wire holder(String pool) {
    Wire holder = client(pool);
    holder.query("begin");
    holder.ask(Form.PREPARED.read(0));
    return holder;
  }

  /** One after the other, so that they wait in this order. */
  void enqueue(List<Wire> clients, List<Script> requests) {
    long waiting = node.pools("cl_waiting");
    for (int i = 0; i < clients.size(); i++) {
      clients.get(i).send(requests.get(i));
      node.awaitPools("cl_waiting", ++waiting);
    }
  }

  long count(String column) {
    return Sql.sum(node.console("SHOW READS"), column);
  }

  /**
   * Gives the holder's connection to the queue, and checks that so many reads went behind the
   * first.
   */
  void release(Wire holder, int followers) {
    long before = count("pipelined");
    holder.query("commit");
    await().untilAsserted(() -> assertThat(count("pipelined") - before).isEqualTo(followers));
  }

  /** Until the client that this gives is closed, reads of {@link #BLOCK} wait for a lock. */
  Wire lock() {
    Wire locker = direct();
    locker.query("select pg_advisory_lock(4)");
    return locker;
  }

  /** The backends that wait for that lock, once there are so many. */
  String awaitBlocked(int count) {
    String blocked =
        " from pg_stat_activity where wait_event = 'advisory' and datname = current_database()";
    await()
        .untilAsserted(
            () ->
                assertThat(SERVER.admin(database, "select count(*)" + blocked))
                    .isEqualTo("" + count));
    return SERVER.admin(database, "select min(pid)" + blocked);
  }

  /** Waits until a read has waited for that lock for a second. */
  void awaitLongBlock() {
    String old =
        "select now() - query_start > '1 s' from pg_stat_activity where pid = " + awaitBlocked(1);
    await().until(() -> "t".equals(SERVER.admin("postgres", old)));
  }

  /** Ends the one backend that waits for that lock. */
  void killBlocked() {
    String pid = awaitBlocked(1);
    SERVER.admin("postgres", "select pg_terminate_backend(" + pid + ")");
    await()
        .until(
            () ->
                SERVER.admin("postgres", "select pid from pg_stat_activity where pid = " + pid)
                    == null);
  }

  void dieTimes(int times) {
    SERVER.admin(database, "select setval('deaths', " + (times - 499) + ")");
  }

  /** Between tests. */
  void reset() {
    relay.resume();
    wires.forEach(Wire::close);
    wires.clear();
    node.awaitPools("sv_active", 0);
    node.awaitPools("cl_active", 0);
  }

  @Override
  public void close() {
    node.close();
    relay.close();
  }
}
