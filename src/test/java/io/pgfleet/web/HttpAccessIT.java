package io.pgfleet.web;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.pgfleet.fixture.Authority;
import io.pgfleet.fixture.Network;
import io.pgfleet.fixture.Pooler;
import io.pgfleet.fixture.Scratch;
import io.pgfleet.fixture.Script;
import io.pgfleet.fixture.Wire;
import java.io.IOException;
import java.net.Socket;
import java.util.Base64;
import java.util.List;
import java.util.concurrent.Callable;
import org.junit.jupiter.api.Test;

class HttpAccessIT {
  private static String status(Socket socket, String request, String... headers)
      throws IOException {
    try (socket) {
      socket
          .getOutputStream()
          .write(
              (request
                      + " HTTP/1.1\r\nConnection: close\r\n"
                      + String.join("\r\n", headers)
                      + "\r\n\r\n")
                  .getBytes(UTF_8));
      return new String(socket.getInputStream().readNBytes(12), UTF_8).substring(9);
    }
  }

  private static String login(String user, String password) {
    return "Authorization: Basic "
        + Base64.getEncoder().encodeToString((user + ":" + password).getBytes(UTF_8));
  }

  @Test
  void beyondLoopbackAllButTheProbesNeedAConsoleLogin() throws Exception {
    Authority.Issued issued = new Authority().issue("web");
    try (Network network = new Network(1);
        Pooler node =
            new Pooler(
                    "[pgfleet]\nhttp_listen = "
                        + network.address(0)
                        + ":8080\n"
                        + issued.settings("http"))
                .inside(network.namespace(0), network.address(0))
                .start()) {
      Callable<Socket> tls =
          () -> new org.postgresql.ssl.NonValidatingFactory("").createSocket(node.host(), 8080);
      String host = "Host: " + node.host();
      for (String path :
          List.of("/", "/metrics", "/metrics/fleet", "/api/v1/config", "/healthz/../metrics")) {
        assertThat(status(tls.call(), "GET " + path, host)).as(path).isEqualTo("401");
        assertThat(status(tls.call(), "GET " + path, host, login("watcher", "watcher-secret")))
            .as(path)
            .isEqualTo("200");
      }
      for (String header :
          List.of(
              login("watcher", "wrong"),
              login("alice", "alice-secret"),
              login("nobody", ""),
              "Authorization: Basic ???")) {
        assertThat(status(tls.call(), "GET /metrics", host, header)).isEqualTo("401");
      }
      assertThat(status(tls.call(), "GET /healthz", host)).isEqualTo("200");
      assertThat(status(tls.call(), "GET /%zz", host, login("watcher", "watcher-secret")))
          .isEqualTo("400");
      assertThat(status(tls.call(), "GET /metrics?%zz", host, login("last", "wrong")))
          .isIn("400", "401");
      assertThat(status(tls.call(), "GET /metrics", host, login("final", "wrong")))
          .isEqualTo("401");
      node.awaitLog("HTTP login refused: user=final");
      assertThat(node.log())
          .contains("HTTP login refused: user=watcher addr=")
          .doesNotContain("wrong", "Exception");
      assertThat(status(tls.call(), "POST /api/v1/pools", host, login("admin", "admin-secret")))
          .isEqualTo("405");
    }
  }

  @Test
  void loopbackNeedsALocalNameAndDrainTurnsReadinessOff() throws IOException {
    int port = Scratch.port();
    try (Pooler node = Pooler.serving("postgres", "[pgfleet]\nhttp_listen = localhost:" + port);
        Wire client = Wire.open(node, "app")) {
      assertThat(status(new Socket(node.host(), port), "GET /api/v1/pools", "Host: localhost"))
          .isEqualTo("200");
      assertThat(
              status(new Socket(node.host(), port), "GET /api/v1/pools", "Host: elsewhere.example"))
          .isEqualTo("401");
      assertThat(status(new Socket(node.host(), port), "GET /readyz", "Host: any"))
          .isEqualTo("200");
      client.query("begin");
      node.console("DRAIN");
      assertThat(status(new Socket(node.host(), port), "GET /readyz", "Host: any"))
          .isEqualTo("503");
      assertThat(client.send(new Script().query("commit")).untilClosed())
          .containsExactly("C COMMIT", "Z I", "E 57P01", "closed");
      assertThat(node.exitStatus()).isZero();
    }
  }
}
