package io.pgfleet.tls;

import static org.assertj.core.api.Assertions.assertThat;

import io.pgfleet.config.Config;
import io.pgfleet.config.IniFile;
import io.pgfleet.fixture.Authority;
import io.pgfleet.fixture.Scratch;
import io.vertx.core.Vertx;
import io.vertx.core.net.ClientSSLOptions;
import io.vertx.core.net.ConnectOptions;
import io.vertx.core.net.NetClient;
import io.vertx.core.net.NetServer;
import io.vertx.core.net.NetServerOptions;
import io.vertx.core.net.NetSocket;
import io.vertx.core.net.PemKeyCertOptions;
import java.util.List;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** A health connection obeys the same protocol and cipher settings as a pooled connection. */
class HealthTlsTest {
  private static final Authority.Issued SERVER = new Authority().issue("localhost");

  private final Vertx vertx = Vertx.vertx();

  /** Vert.x closes a client that nothing refers to, with its sockets. */
  private final NetClient client = vertx.createNetClient();

  @AfterEach
  void close() {
    vertx.close().await();
  }

  @ParameterizedTest
  @CsvSource({
    "'', '', TLSv1.3/",
    "tlsv1.2, '', TLSv1.2/",
    "tlsv1.2, server_tls_ciphers = HIGH:MEDIUM:+3DES:!aNULL, TLSv1.2/",
    "tlsv1.2, server_tls_ciphers = ECDHE+CHACHA20, TLSv1.2/TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305",
    "'', server_tls13_ciphers = TLS_CHACHA20_POLY1305_SHA256, TLSv1.3/TLS_CHACHA20_POLY1305"
  })
  void theHandshakeUsesWhatTheSettingsAllow(String protocols, String ciphers, String expected) {
    String file =
        Scratch.file("[pgbouncer]\nserver_tls_protocols = " + protocols + "\n" + ciphers)
            .toString();
    ClientSSLOptions health =
        ServerTls.forHealth(Config.of(file, IniFile.read(file)), List.of(), refusal -> {});
    PemKeyCertOptions keys =
        new PemKeyCertOptions()
            .setCertPath(SERVER.certificate().toString())
            .setKeyPath(SERVER.key().toString());
    NetServer server =
        vertx
            .createNetServer(new NetServerOptions().setSsl(true).setKeyCertOptions(keys))
            .connectHandler(accepted -> {})
            .listen(0, "127.0.0.1")
            .await();

    NetSocket socket =
        client
            .connect(
                new ConnectOptions()
                    .setHost("127.0.0.1")
                    .setPort(server.actualPort())
                    .setSsl(true)
                    .setSslOptions(health))
            .await();

    assertThat(new Handshake(socket.sslSession()).describe()).startsWith(expected);
  }
}
