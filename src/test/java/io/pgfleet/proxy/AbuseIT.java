package io.pgfleet.proxy;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import io.pgfleet.fixture.Endpoint;
import io.pgfleet.fixture.Load;
import io.pgfleet.fixture.Pooler;
import io.pgfleet.fixture.Postgres;
import io.pgfleet.fixture.Scratch;
import io.pgfleet.fixture.Script;
import io.pgfleet.fixture.Shell;
import io.pgfleet.fixture.Slow;
import io.pgfleet.fixture.Sql;
import io.pgfleet.fixture.Unchecked;
import io.pgfleet.fixture.Wire;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;

/**
 * Healthy clients carry on beside bad ones, on a node with 64 MB of heap and of direct memory, and
 * a full log disk.
 */
class AbuseIT {
  private static final Postgres SERVER = Postgres.shared();
  private static final String DATABASE = SERVER.newDatabase();
  private static final String MEMORY =
      "-Xmx64m -XX:MaxDirectMemorySize=64m -XX:TieredStopAtLevel=1";
  private static final int MAX_CLIENTS = 200;
  private static final int RUBBISH_PORT = Scratch.port();
  private static Pooler node;
  private static Load healthy;
  private final List<Wire> crowd = new ArrayList<>();

  @BeforeAll
  static void start() {
    Shell.assume(Files.exists(Path.of("/dev/full")), "it needs Linux");
    node =
        new Pooler(
"""
logfile = /dev/full
listen_backlog = 2048
max_client_conn = %3$d
client_login_timeout = 3
query_wait_timeout = 3
[databases]
app = %1$s pool_size=2
other = %1$s pool_size=4
rubbish = host=127.0.0.1 port=%2$d
* = host=127.0.0.1 port=%4$d
"""
                    .formatted(SERVER.entry(DATABASE), RUBBISH_PORT, MAX_CLIENTS, SERVER.port()))
            .java(MEMORY)
            .start();
    healthy = new Load().add(2, node, "alice", "select pg_sleep(0.01)").awaitRounds(10);
  }

  @AfterAll
  static void stop() {
    if (node != null) {
      healthy.close();
      node.close();
    }
  }

  @AfterEach
  void othersCarriedOn() {
    healthy.awaitRounds(10);
    crowd.forEach(Wire::close);
    await().untilAsserted(() -> assertThat(node.console("SHOW CLIENTS")).hasSize(3));
    assertThat(healthy.errors()).isEmpty();
    assertThat(node.value("other", "alice", "select 1")).isEqualTo("1");
  }

  private Wire kept(Wire client) {
    crowd.add(client);
    return client;
  }

  @Test
  void aDeclaredLengthOfTwoGigabytesIsNeverAllocated() {
    int length = Integer.MAX_VALUE - 1;
    assertThat(kept(new Wire(node)).write(Script.body(length, Wire.V3_0)).untilClosed())
        .containsExactly("E 08P01", "closed");
    assertThat(
            kept(new Wire(node))
                .write(Wire.startup(Wire.V3_0, "app", "alice"))
                .write(Script.body('p', length))
                .untilClosed())
        .containsExactly("R 10", "E 08P01", "closed");
    for (char type : "QPBDECFdS".toCharArray()) {
      try (Wire client = Wire.open(node, "other")) {
        client.write(Script.body(type, length, "name", "select"));
        healthy.awaitRounds(2);
      }
    }
  }

  @Test
  void loginsThatNeverFinishAreTimedOut() {
    byte[] half = Script.body('p', 65_000, new byte[60_000]);
    IntStream.range(0, 2000)
        .forEach(
            n ->
                kept(new Wire(node))
                    .write(
                        n % 4 == 0
                            ? new byte[] {0}
                            : Script.body(Wire.startup(Wire.V3_0, "app", "alice"), half)));
    assertThat(node.ask("select 1", "alice")).isEqualTo("1");
    assertThat(crowd).allSatisfy(client -> assertThat(client.untilClosed()).endsWith("closed"));
    node.awaitLog("client_login_timeout");
  }

  @Test
  void clientsThatNeverReadHoldOnlyTheirOwnServers() {
    IntStream.range(0, 100)
        .forEach(
            n ->
                kept(Wire.open(node, "other"))
                    .send(
                        new Script()
                            .query("select repeat('x', 100000) from generate_series(1, 10000)")));
    assertThat(crowd.get(99).untilClosed()).containsExactly("E 08P01", "closed");
    assertThat(crowd.get(99).lastError())
        .contains("query_wait_timeout", "has 4 server connections");
  }

  @Test
  void aStormOfLoginsDoesNotKeepThePoolFromConnecting() {
    String key = "A".repeat(43) + "=";
    try (Pooler own =
        new Pooler(Pooler.app(DATABASE) + "auth_type = plain\nclient_login_timeout = 0")) {
      own.write(
          "users",
          "\"alice\" \"alice-secret\"\n\"admin\" \"admin-secret\"\n\"slow\" \"SCRAM-SHA-256$1000000:c2FsdA==$%1$s:%1$s\""
              .formatted(key));
      try (Wire client = Wire.open(own.start(), "app")) {
        own.console("RECONNECT");
        for (int n = 0; n < 200; n++) {
          kept(new Wire(own)).write(Wire.startup(Wire.V3_0, "app", "slow")).until("R", 1);
          crowd.get(n).send(new Script().message('p', "wrong"));
        }
        assertThat(client.value("select 1")).isEqualTo("1");
        assertThat(own.log().split("closing because: password authentication failed", -1))
            .hasSizeLessThan(100);
      }
    }
  }

  @Test
  void tenTimesMaxClientConnAreRefused() {
    IntStream.range(0, MAX_CLIENTS - 2).forEach(n -> kept(Wire.open(node, "other")));
    List<Wire> excess =
        Stream.generate(() -> kept(new Wire(node)).write(Wire.startup(Wire.V3_0, "app", "alice")))
            .limit(9 * MAX_CLIENTS)
            .toList();
    assertThat(excess)
        .allSatisfy(
            client -> {
              client.untilClosed();
              assertThat(client.lastError()).contains("max_client_conn");
            });
  }

  @Test
  void withoutDescriptorsNewClientsAreToldAndOldOnesGoOn() {
    Shell.require("prlimit");
    try (Pooler small =
            new Pooler(Pooler.app(DATABASE))
                .command("prlimit", "--nofile=400:400", Pooler.LAUNCHER)
                .java(MEMORY)
                .start();
        Wire old = Wire.open(small, "app")) {
      List<Wire> clients = Stream.generate(() -> kept(new Wire(small))).limit(600).toList();
      assertThat(old.value("select 1")).isEqualTo("1");
      assertThat(small.ask("select 'silent ones make way'", "alice")).startsWith("silent");
      clients.forEach(Wire::close);
      Wire last;
      do {
        last = kept(new Wire(small)).write(Wire.startup(Wire.V3_0, "app", "alice"));
      } while (last.logIn(Endpoint.password("alice")).contains("Z I"));
      assertThat(last.lastError()).contains("file descriptors");
      assertThat(old.value("select 2")).isEqualTo("2");
      small.console("RELOAD");
    }
  }

  @Slow
  @Test
  void aFloodOfDatabaseNamesLeavesNothingBehind() {
    for (int n = 0; n < 300; n++) {
      try (Wire client = new Wire(node)) {
        assertThat(
                client
                    .write(Wire.startup(Wire.V3_0, "flood" + n, "alice"))
                    .logIn(Endpoint.password("alice")))
            .endsWith("E 3D000", "closed");
      }
    }
    await()
        .untilAsserted(
            () ->
                assertThat(Sql.column(node.console("SHOW POOLS"), "database"))
                    .noneMatch(name -> name.startsWith("flood")));
  }

  @Test
  void aFloodOfStatementsFromManyClientsIsRefused() {
    String padding = "/*" + "x".repeat(200_000) + "*/";
    for (int clients = 0; clients < 6; clients++) {
      Wire client = kept(Wire.open(node, "other"));
      for (int n = 0;
          client
              .ask(new Script().parse("s" + n, "select " + clients + ", " + n + padding).sync())
              .contains("1");
          n++) {
        assertThat(n).isLessThan(200);
      }
      assertThat(client.lastError()).contains("C54000", "too many prepared statements");
      assertThat(client.value("select 1")).isEqualTo("1");
    }
  }

  @Test
  void halfSentMessagesCannotTakeAllTheMemory() {
    byte[] half = Script.body('Q', 8_000_000, new byte[7_000_000]);
    for (int n = 0; n < 20; n++) {
      Wire client = kept(new Wire(node)).write(Wire.startup(Wire.V3_0, "pgbouncer", "watcher"));
      client.logIn(Endpoint.password("watcher"));
      Unchecked.async(() -> client.write(half)).handle((written, refused) -> true).join();
    }
    node.awaitLog("out of memory: this client holds");
  }

  @Slow
  @Test
  void aServerThatSendsRubbishCostsOnlyItsOwnClients() throws IOException {
    byte[] startup = new Script().message('R', 0).message('K', 1, 2).message('Z', 'I').bytes();
    try (ServerSocket server =
        new ServerSocket(RUBBISH_PORT, 50, InetAddress.getLoopbackAddress())) {
      Unchecked.async(
          () -> {
            for (Random random = new Random(1); ; ) {
              byte[] noise = new byte[64];
              random.nextBytes(noise);
              try (Socket socket = server.accept()) {
                socket.getInputStream().readNBytes(8);
                socket.getOutputStream().write('N');
                socket.getInputStream().read(new byte[999]);
                socket
                    .getOutputStream()
                    .write(
                        Script.body(
                            random.nextBoolean() ? startup : new byte[0],
                            "ZDRE1T".charAt(random.nextInt(6)),
                            random.nextInt(60),
                            noise));
              } catch (IOException e) {
                if (server.isClosed()) {
                  return null;
                }
              }
            }
          });
      for (int n = 0; n < 10; n++) {
        assertThatThrownBy(() -> node.value("rubbish", "alice", "select 1"))
            .isInstanceOf(SQLException.class);
      }
    }
  }
}
