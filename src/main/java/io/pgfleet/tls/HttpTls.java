package io.pgfleet.tls;

import io.pgfleet.config.Config;
import io.pgfleet.config.Settings;
import io.vertx.core.net.KeyCertOptions;
import org.jspecify.annotations.Nullable;

/** TLS for the HTTP server. */
public final class HttpTls {
  private HttpTls() {}

  /** Reads the certificate and key files. Returns null if neither is configured. */
  public static @Nullable KeyCertOptions of(Config config) {
    if (config.get(Settings.HTTP_TLS_CERT_FILE).isEmpty()
        && config.get(Settings.HTTP_TLS_KEY_FILE).isEmpty()) {
      return null;
    }
    return Pem.keyPair(config, Settings.HTTP_TLS_CERT_FILE, Settings.HTTP_TLS_KEY_FILE);
  }
}
