package io.pgfleet.web;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.netty.handler.ssl.JdkSslContext;
import io.netty.handler.ssl.SslContextBuilder;
import io.netty.handler.ssl.SslProvider;
import io.pgfleet.fixture.Authority;
import io.pgfleet.fixture.Nodes;
import io.pgfleet.fixture.Pooler;
import io.pgfleet.fixture.Postgres;
import io.pgfleet.fixture.Scratch;
import io.pgfleet.fixture.Sql;
import io.pgfleet.fixture.Unchecked;
import java.io.IOException;
import java.net.Socket;
import java.nio.file.Files;
import java.nio.file.StandardCopyOption;
import java.time.Duration;
import java.util.HexFormat;
import java.util.List;
import javax.net.ssl.SSLSocket;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** What a balancer's health check is told. */
class ReadinessIT {
  private final int port = Scratch.port();

  private String http() {
    return "[pgfleet]\nhttp_listen = 127.0.0.1:" + port + "\n";
  }

  private static String ask(Socket socket) throws IOException {
    socket.getOutputStream().write("GET /readyz HTTP/1.0\r\n\r\n".getBytes(UTF_8));
    return new String(socket.getInputStream().readAllBytes(), UTF_8);
  }

  private String readyz(byte[] header) {
    return Unchecked.get(
        () -> {
          try (Socket socket = new Socket("127.0.0.1", port)) {
            socket.getOutputStream().write(header);
            return ask(socket);
          }
        });
  }

  private String readyz() {
    return readyz(new byte[0]);
  }

  private void awaitReady() {
    await().untilAsserted(() -> assertThat(readyz()).contains(" 200 "));
  }

  @ParameterizedTest
  @ValueSource(strings = {"any", "read-write"})
  void aNodeIsReadyOnceItHasReachedAServerAndStaysSo(String target) {
    try (Postgres server = Postgres.create();
        Pooler node =
            Pooler.start(
                http()
                    + "health_check_user = health\nhealth_check_interval = 0.1\n[databases]\napp = "
                    + server.entry("postgres")
                    + " target_session_attrs="
                    + target)) {
      await()
          .untilAsserted(() -> assertThat(readyz()).contains(" 503 ", "has not reached a server"));
      server.start();
      awaitReady();
      assertThat(node.ask("select 1", "alice")).isEqualTo("1");
      server.stop();
      await().during(Duration.ofMillis(500)).until(() -> readyz().contains(" 200 "));
    }
  }

  @Test
  void aNodeThatIsReadyHasTheFleetsGeneration() {
    try (Nodes fleet = new Nodes(2, Pooler.app("postgres"))) {
      fleet.get(0).start().console("FLEET SET query_timeout = 77");
      Pooler late = fleet.get(1).environment("PGFLEET_HTTP_LISTEN", "127.0.0.1:" + port).launch();
      Scratch.awaitListening(port);
      awaitReady();
      assertThat(Sql.column(late.console("SHOW FLEET NODES"), "generation"))
          .containsExactly("1", "1");
    }
  }

  @Test
  void aListedNetworkMayPutAProxyHeaderBeforeItsCheck() {
    byte[] text = "PROXY TCP4 192.0.2.1 192.0.2.2 1000 9127\r\n".getBytes(UTF_8);
    byte[] binary = HexFormat.of().parseHex("0d0a0d0a000d0a515549540a20000000");
    String ini = Pooler.app("postgres") + http();
    try (Pooler node = Pooler.start(ini)) {
      awaitReady();
      assertThat(readyz(text)).doesNotContain(" 200 ");
      node.configure(ini + "proxy_protocol_networks = 127.0.0.1/32").hangUp();
      assertThat(List.of(readyz(text), readyz(binary), readyz()))
          .allMatch(reply -> reply.contains(" 200 "));
    }
  }

  @Test
  void theHeaderComesBeforeTlsWhoseCertificateIsWatched() throws IOException {
    Authority authority = new Authority();
    Authority.Issued first = authority.issue("first.example");
    Authority.Issued renewed = authority.issue("renewed.example");
    String files =
        "http_tls_cert_file = %s\nhttp_tls_key_file = %s\n"
            .formatted(first.certificate(), first.key());
    try (Pooler node =
        Pooler.start(
            Pooler.app("postgres")
                + http()
                + files
                + "watch_files = reload\nproxy_protocol_networks = 127.0.0.1/32")) {
      await()
          .untilAsserted(
              () ->
                  assertThat(overTls(authority, "PROXY UNKNOWN\r\n"))
                      .contains("first.example", " 200 "));
      Files.copy(renewed.key(), first.key(), StandardCopyOption.REPLACE_EXISTING);
      Files.copy(renewed.certificate(), first.certificate(), StandardCopyOption.REPLACE_EXISTING);
      await()
          .untilAsserted(
              () -> assertThat(overTls(authority, "")).contains("renewed.example", " 200 "));
      assertThat(readyz()).isEmpty();
      assertThat(node.log()).doesNotContain("ERROR");
    }
  }

  /** Returns the server's subject and its answer. */
  private String overTls(Authority authority, String header) throws IOException {
    JdkSslContext tls =
        (JdkSslContext)
            SslContextBuilder.forClient()
                .sslProvider(SslProvider.JDK)
                .trustManager(authority.root().toFile())
                .build();
    Socket plain = new Socket("127.0.0.1", port);
    plain.getOutputStream().write(header.getBytes(UTF_8));
    try (SSLSocket socket =
        (SSLSocket) tls.context().getSocketFactory().createSocket(plain, "127.0.0.1", port, true)) {
      return socket.getSession().getPeerPrincipal() + " " + ask(socket);
    }
  }
}
