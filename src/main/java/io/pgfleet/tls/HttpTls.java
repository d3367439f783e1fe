package io.pgfleet.tls;

import io.netty.handler.ssl.SslContext;
import io.netty.handler.ssl.SslContextBuilder;
import io.netty.handler.ssl.SslProvider;
import io.pgfleet.common.Causes;
import io.pgfleet.config.Config;
import io.pgfleet.config.Settings;
import java.security.PrivateKey;
import java.security.cert.X509Certificate;
import javax.net.ssl.SSLException;
import org.jspecify.annotations.Nullable;

/** TLS for the HTTP server. */
public final class HttpTls {
  private HttpTls() {}

  /** Reads the certificate and key files. Returns null if neither is configured. */
  public static @Nullable SslContext of(Config config) {
    if (config.get(Settings.HTTP_TLS_CERT_FILE).isEmpty()
        && config.get(Settings.HTTP_TLS_KEY_FILE).isEmpty()) {
      return null;
    }
    X509Certificate[] chain = new Pem(config, Settings.HTTP_TLS_CERT_FILE).certificates();
    PrivateKey key = new Pem(config, Settings.HTTP_TLS_KEY_FILE).keyOf(chain[0]);
    try {
      return SslContextBuilder.forServer(key, chain)
          .sslProvider(SslProvider.JDK)
          .protocols("TLSv1.2", "TLSv1.3")
          .build();
    } catch (SSLException e) {
      throw config.error(
          Settings.HTTP_TLS_CERT_FILE, "http_tls_cert_file cannot be used: " + Causes.of(e));
    }
  }
}
