package io.pgfleet.proxy;

import static org.assertj.core.api.Assertions.assertThat;

import io.pgfleet.fixture.Endpoint;
import io.pgfleet.fixture.Pooler;
import io.pgfleet.fixture.Postgres;
import io.pgfleet.fixture.Script;
import io.pgfleet.fixture.Watch;
import io.pgfleet.fixture.Wire;
import java.util.List;
import java.util.Random;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class CancelIT {
  private static final Postgres SERVER = Postgres.shared();
  private static final String DATABASE = SERVER.newDatabase();
  private static Pooler node;

  @BeforeAll
  static void start() {
    node = Pooler.serving(DATABASE, "default_pool_size = 1");
  }

  @AfterAll
  static void stop() {
    node.close();
  }

  @ParameterizedTest
  @ValueSource(ints = {0, 2})
  void onlyTheWholeKeyCancels(int minorVersion) {
    try (Wire client = new Wire(node)) {
      client
          .write(Wire.startup(Wire.V3_0 + minorVersion, "app", "alice"))
          .logIn(Endpoint.password("alice"));
      byte[] wrong = client.key();
      wrong[wrong.length - 1]++;
      client.send(new Script().query("select pg_sleep(0.3)"));
      SERVER.awaitSleepers(DATABASE, 1);
      Wire.cancel(node, wrong);
      assertThat(client.until("Z", 1)).contains("C SELECT 1");
      client.send(new Script().query("select pg_sleep(600)"));
      SERVER.awaitSleepers(DATABASE, 1);
      client.cancel();
      assertThat(client.until("Z", 1)).endsWith("E 57014", "Z I");
    }
  }

  @Test
  void aLateCancelNeverReachesTheNextClient() {
    Random random = new Random(717);
    try (Wire a = Wire.open(node, "app");
        Wire b = Wire.open(node, "app")) {
      for (int round = 0; round < 300; round++) {
        a.send(new Script().query("select pg_sleep(" + random.nextInt(3) / 1000.0 + ")"));
        b.send(new Script().query("select pg_sleep(0.005)"));
        a.cancel();
        assertThat(a.until("Z", 1)).endsWith("Z I");
        assertThat(b.until("Z", 1)).contains("C SELECT 1");
      }
    }
  }

  @ParameterizedTest
  @ValueSource(booleans = {true, false})
  void aQueuedClientIsAnsweredAtOnceAndItsQueryNeverRuns(boolean simple) {
    String sql = "create table never ()";
    try (Wire holder = Wire.open(node, "app");
        Wire queued = Wire.open(node, "app")) {
      holder.query("begin");
      queued.send(simple ? new Script().query(sql) : new Script().extended(sql).sync());
      node.awaitPools("cl_waiting", 1);
      queued.cancel();
      assertThat(queued.until("Z", 1)).containsExactly("E 57014", "Z I");
      holder.query("commit");
      assertThat(queued.value("select to_regclass('never')")).isEqualTo("null");
    }
  }

  @Test
  void abandonedQueriesStayWithinThePool() throws Exception {
    String database = SERVER.newDatabase();
    try (Pooler own = Pooler.serving(database, "default_pool_size = 5");
        Watch watch = new Watch(SERVER, database)) {
      for (int round = 0; round < 10; round++) {
        List<Wire> clients = Stream.generate(() -> Wire.open(own, "app")).limit(7).toList();
        clients.forEach(
            client ->
                client.send(new Script().query("select pg_sleep(600), " + clients.hashCode())));
        own.awaitPools("sv_active", 5);
        clients.forEach(Wire::close);
      }
      SERVER.awaitSleepers(database, 0);
      assertThat(watch.peak()).isEqualTo(5);
    }
  }
}
