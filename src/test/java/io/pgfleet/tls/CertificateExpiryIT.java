package io.pgfleet.tls;

import static org.assertj.core.api.Assertions.assertThat;

import io.pgfleet.config.Config;
import io.pgfleet.fixture.Authority;
import io.pgfleet.fixture.Pooler;
import io.pgfleet.fixture.Scratch;
import io.pgfleet.fixture.Shell;
import io.pgfleet.node.OneLoop;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.time.Instant;
import org.junit.jupiter.api.Test;

/** A certificate that is about to expire shows everywhere, until it is renewed. */
class CertificateExpiryIT {
  private final Authority authority = new Authority();
  private final int http = Scratch.port();

  private String ini(int days) {
    return "client_tls_sslmode = allow\n"
        + authority.issue("pool.example", days).settings("client")
        + "server_tls_ca_file = %s\n[pgfleet]\nhttp_listen = 127.0.0.1:%d\n"
            .formatted(authority.root(), http);
  }

  @Test
  void checkStatusAndTheMetricsTellOfIt() throws Exception {
    String warning = "the certificate \"CN=pool.example\" in client_tls_cert_file expire";
    try (Pooler node = Pooler.start(ini(5))) {
      assertThat(Shell.run(Pooler.LAUNCHER, "check", node.ini()).ok()).contains(warning + "s at");
      assertThat(node.tool("status").ok()).contains(warning + "s at");
      // The chain's authority counts too, and a file that checks nothing does not.
      assertThat(node.console("SHOW FLEET CERTIFICATES"))
          .extracting(row -> row.get("setting") + " " + row.get("days_left"))
          .containsExactly("client_tls_cert_file 4", "client_tls_cert_file 364");
      String sample =
          HttpClient.newHttpClient()
              .send(
                  HttpRequest.newBuilder(URI.create("http://127.0.0.1:" + http + "/metrics"))
                      .build(),
                  HttpResponse.BodyHandlers.ofString())
              .body()
              .lines()
              .filter(
                  line ->
                      line.matches("pgfleet_certificate_expiry_timestamp_seconds.*pool.example.*"))
              .findAny()
              .orElseThrow();
      long seconds = (long) Double.parseDouble(sample.substring(sample.lastIndexOf(' ')));
      assertThat(warnings(node)).contains(warning + "s at " + Instant.ofEpochSecond(seconds));

      node.reload(ini(-1));
      assertThat(warnings(node)).contains(warning + "d at");
      node.reload(ini(90));
      assertThat(warnings(node)).doesNotContain("pool.example");
    }
  }

  @Test
  void theAuthorityCountsIfOnlyOneEntryVerifies() {
    Config config =
        OneLoop.config("host=db sslmode=verify-full", "server_tls_ca_file=" + authority.root());
    assertThat(CertificateExpiry.of(config))
        .extracting(CertificateExpiry::setting)
        .containsExactly("server_tls_ca_file");
  }

  private static String warnings(Pooler node) {
    return node.console("SHOW WARNINGS").toString();
  }
}
