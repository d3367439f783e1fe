package io.pgfleet.endpoint;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.pgfleet.fixture.NameServer;
import io.pgfleet.fixture.Pooler;
import io.pgfleet.fixture.Postgres;
import io.pgfleet.fixture.Shell;
import io.pgfleet.fixture.Unchecked;
import io.pgfleet.fixture.Wire;
import java.net.InetAddress;
import java.net.NetworkInterface;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;

class DnsIT {
  private static final String WHERE = "select host(inet_server_addr())";
  private static final NameServer DNS = new NameServer("127.0.0.1");
  private static Postgres server;
  private static Pooler node;

  @BeforeAll
  static void start() {
    server = Postgres.create("listen_addresses = '127.0.0.1, 127.0.0.2, ::1'");
    server.install("pg_hba.conf", "host all all all md5\n");
    server.start();
    node =
        Pooler.start(
            DNS.setting()
                + "dns_max_ttl = 0.2\ndns_nxdomain_ttl = 0.2\n[databases]\n"
                + Stream.of(
                        "moving.test",
                        "both.test",
                        "short",
                        "six.test",
                        "late.test",
                        "slow.test",
                        "localhost")
                    .map(
                        name ->
                            name
                                + " = dbname=postgres host="
                                + name
                                + " port="
                                + server.port()
                                + "\n")
                    .collect(Collectors.joining()));
  }

  @AfterAll
  static void stop() {
    node.close();
    server.close();
    DNS.close();
  }

  /** Empty until a client has made the node look the name up. */
  private static String addresses(String name) {
    return node.console("SHOW DNS_HOSTS").stream()
        .filter(row -> row.get("hostname").equals(name))
        .map(row -> Objects.toString(row.get("addrs"), ""))
        .collect(Collectors.joining());
  }

  @Test
  void whenAnAddressGoesItsConnectionsCloseAtRelease() {
    DNS.set("moving.test", "127.0.0.1");
    try (Wire client = Wire.open(node, "moving.test")) {
      client.query("begin");
      DNS.set("moving.test", "127.0.0.2");
      await().until(() -> addresses("moving.test").equals("127.0.0.2:0"));
      assertThat(client.value(WHERE + "; commit")).isEqualTo("127.0.0.1");
      assertThat(client.value(WHERE)).isEqualTo("127.0.0.2");
      DNS.set("moving.test");
      node.awaitLog("DNS lookup failed: moving.test");
      assertThat(client.value(WHERE)).isEqualTo("127.0.0.2");
    }
  }

  @Test
  void severalAddressesTakeTurns() {
    DNS.set("both.test", "127.0.0.1", "127.0.0.2");
    try (Wire first = Wire.open(node, "both.test");
        Wire second = Wire.open(node, "both.test")) {
      assertThat(List.of(first.value("begin;" + WHERE), second.value(WHERE)))
          .containsExactlyInAnyOrder("127.0.0.1", "127.0.0.2");
    }
  }

  @Test
  void searchDomainsTheHostsFileAndIpv6() {
    DNS.set("short.test", "127.0.0.2").set("six.test", "::1");
    assertThat(node.value("short", "alice", WHERE)).isEqualTo("127.0.0.2");
    assertThat(node.value("localhost", "alice", WHERE)).isEqualTo("127.0.0.1");
    Unchecked.async(() -> node.value("six.test", "alice", WHERE));
    await().until(() -> addresses("six.test").equals("::1:0"));
    Shell.assume(
        Unchecked.get(() -> NetworkInterface.getByInetAddress(InetAddress.getByName("::1")))
            != null,
        "loopback has an IPv6 address");
    assertThat(node.value("six.test", "alice", WHERE)).isEqualTo("::1");
  }

  @Test
  void aMissingNameIsAskedForAgain() {
    CompletableFuture<String> early =
        Unchecked.async(() -> node.value("late.test", "alice", WHERE));
    node.awaitLog("DNS lookup failed: late.test");
    DNS.set("late.test", "127.0.0.1");
    assertThat(early.join()).isEqualTo("127.0.0.1");
  }

  @Test
  void anUnansweredLookupIsRetried() {
    try (NameServer lossy = new NameServer("127.0.0.1").set("slow.test", "127.0.0.2");
        Pooler own =
            Pooler.start(
                lossy.setting()
                    + "[databases]\napp = dbname=postgres host=slow.test port="
                    + server.port())) {
      lossy.ignore(2);
      assertThat(own.ask(WHERE, "alice")).isEqualTo("127.0.0.2");
    }
  }
}
