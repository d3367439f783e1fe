package io.pgfleet.tls;

import io.pgfleet.common.Causes;
import io.pgfleet.config.Config;
import io.pgfleet.config.Settings;
import io.vertx.core.net.KeyCertOptions;
import java.io.IOException;
import java.security.GeneralSecurityException;
import java.security.KeyStore;
import java.security.PrivateKey;
import java.security.cert.X509Certificate;
import javax.net.ssl.KeyManagerFactory;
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
    X509Certificate[] chain = new Pem(config, Settings.HTTP_TLS_CERT_FILE).certificates();
    PrivateKey key = new Pem(config, Settings.HTTP_TLS_KEY_FILE).keyOf(chain[0]);
    try {
      KeyStore store = KeyStore.getInstance("JKS");
      store.load(null, null);
      store.setKeyEntry("key", key, new char[0], chain);
      KeyManagerFactory keys =
          KeyManagerFactory.getInstance(KeyManagerFactory.getDefaultAlgorithm());
      keys.init(store, new char[0]);
      return KeyCertOptions.wrap(keys);
    } catch (GeneralSecurityException | IOException e) {
      throw config.error(
          Settings.HTTP_TLS_CERT_FILE, "http_tls_cert_file cannot be used: " + Causes.of(e));
    }
  }
}
