package io.pgfleet.fleet;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import com.hazelcast.client.HazelcastClient;
import com.hazelcast.client.config.ClientConfig;
import io.pgfleet.fixture.Endpoint;
import io.pgfleet.fixture.Load;
import io.pgfleet.fixture.Nodes;
import io.pgfleet.fixture.Pooler;
import io.pgfleet.fixture.Postgres;
import io.pgfleet.fixture.Scratch;
import io.pgfleet.fixture.Script;
import io.pgfleet.fixture.SharedFixture;
import io.pgfleet.fixture.Slow;
import io.pgfleet.fixture.Sql;
import io.pgfleet.fixture.Watch;
import io.pgfleet.fixture.Wire;
import java.io.IOException;
import java.net.Socket;
import java.net.SocketTimeoutException;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Stream;
import javax.net.ssl.SSLSocket;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Two nodes on loopback: who may join them, and the finer points of their budget. */
class ClusterIT {
  private static final Postgres SERVER = Postgres.shared();
  private static final String WORK = "select pg_sleep(0.02)";
  private static Nodes fleet;

  @RegisterExtension static final SharedFixture FIXTURE = new SharedFixture(ClusterIT::start);

  private static void start(SharedFixture fixture) {
    fleet = fixture.own(new Nodes(2, Pooler.app("postgres")));
    // The first serves before any peer answers, and takes the second in when it comes.
    assertThat(fleet.get(0).start().ask("select 1", "alice")).isEqualTo("1");
    fleet.get(1).start();
    fleet.awaitWhole();
  }

  private static String use(String databaseSettings, String fleetSettings) {
    String database = SERVER.newDatabase();
    fleet
        .all()
        .forEach(
            node ->
                node.reload(
                    "[databases]\napp = "
                        + SERVER.entry(database)
                        + " "
                        + databaseSettings.replace("$db", database)
                        + "\n[pgfleet]\n"
                        + fleetSettings));
    return database;
  }

  private static Load onBoth() {
    return new Load().add(8, fleet.get(0), "alice", WORK).add(8, fleet.get(1), "alice", WORK);
  }

  @Test
  void thirtyCancelsReachTheirQueriesThroughARoundRobinBalancer() {
    String database = use("", "");
    AtomicInteger turn = new AtomicInteger();
    Endpoint balancer = () -> fleet.get(turn.getAndIncrement() % 2).port();
    for (int round = 0; round < 30; round++) {
      turn.set(round);
      try (Wire client =
          Wire.open(balancer, "app").send(new Script().query("select pg_sleep(600)"))) {
        SERVER.awaitSleepers(database, 1);
        client.cancel();
        assertThat(client.until("Z", 1)).endsWith("E 57014", "Z I");
      }
    }
  }

  @Slow
  @Test
  void aNodeWithAnotherSecretServesAlone() {
    servesAlone("another secret, which is just as long as ours");
  }

  @Slow
  @Test
  void aNodeWithNoSecretServesAlone() {
    servesAlone("");
  }

  private static void servesAlone(String secret) {
    try (Pooler stranger =
        Pooler.start(
            Pooler.app("postgres")
                + "[pgfleet]\ncluster_secret = %s\ncluster_listen = 127.0.0.1:%d\ncluster_members = 127.0.0.1:%d"
                    .formatted(secret, Scratch.port(), fleet.clusterPort(0)))) {
      assertThat(stranger.ask("select 1", "alice")).isEqualTo("1");
      assertThat(Sql.column(stranger.console("SHOW FLEET NODES"), "state")).containsOnlyOnce("up");
      assertThat(Sql.column(fleet.get(0).console("SHOW FLEET NODES"), "node"))
          .containsExactly("n0", "n1");
    }
  }

  @Test
  void aPlainHazelcastClientCannotConnect() {
    ClientConfig config =
        new ClientConfig().setClusterName("pgfleet").setProperty("hazelcast.logging.type", "none");
    config
        .getNetworkConfig()
        .addAddress("127.0.0.1:" + fleet.clusterPort(0))
        .getAutoDetectionConfig()
        .setEnabled(false);
    config
        .getConnectionStrategyConfig()
        .getConnectionRetryConfig()
        .setClusterConnectTimeoutMillis(500);
    assertThatThrownBy(() -> HazelcastClient.newHazelcastClient(config))
        .hasMessageContaining("Unable to connect");
  }

  @ParameterizedTest
  @ValueSource(ints = {0, 1})
  void bothPortsSpeakOnlyTlsWithTheSecretsIdentity(int offset) throws Exception {
    int port = fleet.clusterPort(0) + offset;
    ClusterCertificate right = ClusterCertificate.derive(Nodes.SECRET, "pgfleet");
    try (SSLSocket member =
        (SSLSocket) right.context().getSocketFactory().createSocket("127.0.0.1", port)) {
      member.startHandshake();
      assertThat(member.getSession().getProtocol()).isEqualTo("TLSv1.3");
    }
    try (SSLSocket anonymous =
            (SSLSocket)
                new org.postgresql.ssl.NonValidatingFactory("").createSocket("127.0.0.1", port);
        Socket plain = new Socket("127.0.0.1", port)) {
      plain.getOutputStream().write("HZC, and then more than a header".getBytes(UTF_8));
      assertThat(List.of(anonymous, plain)).allMatch(ClusterIT::isTurnedAway);
    }
  }

  /** Whether it is closed after a TLS alert at most. */
  private static boolean isTurnedAway(Socket socket) {
    try {
      socket.setSoTimeout(30_000);
      return socket.getInputStream().readAllBytes().length <= 7;
    } catch (IOException e) {
      return !(e instanceof SocketTimeoutException);
    }
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "connection_budget = 5\nbudget_fence = off",
        "connection_budget = 5\nhealth_check_user = nobody",
        "fleet_pool_size = 5"
      })
  void theMapAloneHoldsALimit(String settings) throws Exception {
    String database = use("", settings);
    try (Watch watch = new Watch(SERVER, database);
        Load first = new Load().add(8, fleet.get(0), "alice", WORK).awaitRounds(100);
        Load second = new Load().add(8, fleet.get(1), "alice", WORK).awaitRounds(100)) {
      assertThat(Sql.column(fleet.get(0).console("SHOW FLEET BUDGET"), "fenced")).containsOnly("0");
      assertThat(watch.peak()).isEqualTo(5);
      assertThat(List.of(first, second)).allMatch(load -> load.errors().isEmpty());
    }
  }

  @Test
  void twoNamesOfOneServerShareTheSmallerBudget() throws Exception {
    String database =
        use(
            "connection_budget=4\nalias = connection_budget=9 dbname=$db host="
                + SERVER.folder()
                + " port="
                + SERVER.port(),
            "health_check_user = health");
    await()
        .until(
            () ->
                Sql.column(fleet.get(0).console("SHOW FLEET BUDGET"), "budget")
                    .equals(List.of("4", "4", "4", "4")));
    try (Watch watch = new Watch(SERVER, database);
        Load load = onBoth();
        Load alias =
            new Load()
                .add(
                    8,
                    () -> fleet.get(1).connect("alias", "bob"),
                    connection -> Sql.rows(connection, WORK))) {
      assertThat(alias.awaitRounds(50).errors()).isEmpty();
      assertThat(load.awaitRounds(50).errors()).isEmpty();
      assertThat(watch.peak()).isEqualTo(4);
    }
  }

  @Test
  void aBudgetLoweredBelowTheNumberOfNodesAndPoolsStarvesNobody() throws Exception {
    String database = use("", "connection_budget = 10\nhealth_check_user = health");
    List<Load> loads =
        fleet.all().stream()
            .flatMap(
                node ->
                    Stream.of("alice", "bob")
                        .map(user -> FIXTURE.ownLoad(new Load()).add(4, node, user, WORK)))
            .toList();
    await().until(() -> SERVER.backends(database) == 10);
    fleet.all().forEach(node -> node.console("SET connection_budget = 1"));
    await().until(() -> SERVER.backends(database) <= 1);
    try (Watch watch = new Watch(SERVER, database)) {
      loads.forEach(load -> load.awaitRounds(5));
      loads.forEach(Load::close);
      assertThat(watch.peak()).isEqualTo(1);
    }
    assertThat(loads).allMatch(load -> load.errors().isEmpty());
  }
}
