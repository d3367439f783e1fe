package io.pgfleet.tls;

import io.pgfleet.common.Causes;
import io.pgfleet.config.Config;
import io.pgfleet.config.Settings;
import io.pgfleet.config.TlsMode;
import io.vertx.core.Vertx;
import io.vertx.core.net.TrustOptions;
import java.io.IOException;
import java.net.Socket;
import java.security.GeneralSecurityException;
import java.security.KeyStore;
import java.security.cert.CertificateException;
import java.security.cert.X509Certificate;
import java.util.List;
import java.util.function.Consumer;
import java.util.function.Function;
import javax.net.ssl.SSLEngine;
import javax.net.ssl.TrustManager;
import javax.net.ssl.TrustManagerFactory;
import javax.net.ssl.X509ExtendedTrustManager;
import org.jspecify.annotations.Nullable;

/** Checks a server's chain with the JDK and, under {@code verify-full}, its name as libpq does. */
final class ServerTrust extends X509ExtendedTrustManager {
  /** Adapts this trust manager to Vert.x, which creates it, and so reads the file, on a worker. */
  record Options(Config config, List<String> hosts, Consumer<CertificateException> refused)
      implements TrustOptions {
    @Override
    public TrustOptions copy() {
      return this;
    }

    @Override
    public TrustManagerFactory getTrustManagerFactory(Vertx vertx) throws Exception {
      return TrustOptions.wrap(new ServerTrust(config, hosts, refused))
          .getTrustManagerFactory(vertx);
    }

    @Override
    public Function<String, TrustManager @Nullable []> trustManagerMapper(Vertx vertx) {
      return name -> null;
    }
  }

  private final X509ExtendedTrustManager chains;
  private final boolean checksName;
  private final List<String> hosts;
  private final Consumer<CertificateException> refused;

  /** If {@code hosts} is empty, the name is checked against each connection's peer host. */
  ServerTrust(Config config, List<String> hosts, Consumer<CertificateException> refused) {
    this.refused = refused;
    this.hosts = hosts;
    checksName = config.get(Settings.SERVER_TLS_SSLMODE) == TlsMode.VERIFY_FULL;
    try {
      TrustManagerFactory factory =
          TrustManagerFactory.getInstance(TrustManagerFactory.getDefaultAlgorithm());
      factory.init(authorities(config));
      chains = (X509ExtendedTrustManager) factory.getTrustManagers()[0];
    } catch (GeneralSecurityException | IOException e) {
      throw config.error(
          Settings.SERVER_TLS_CA_FILE, "server_tls_ca_file cannot be used: " + Causes.of(e));
    }
  }

  /** Loads {@code server_tls_ca_file}. Returns null if it is unset, to use the JVM's own CAs. */
  private static @Nullable KeyStore authorities(Config config)
      throws GeneralSecurityException, IOException {
    if (config.get(Settings.SERVER_TLS_CA_FILE).isEmpty()) {
      return null;
    }
    KeyStore store = KeyStore.getInstance("JKS");
    store.load(null, null);
    for (X509Certificate authority : new Pem(config, Settings.SERVER_TLS_CA_FILE).certificates()) {
      store.setCertificateEntry(String.valueOf(store.size()), authority);
    }
    return store;
  }

  @Override
  public void checkServerTrusted(X509Certificate[] chain, String authType, SSLEngine engine)
      throws CertificateException {
    try {
      chains.checkServerTrusted(chain, authType, engine);
      checkName(hosts.isEmpty() ? List.of(engine.getPeerHost()) : hosts, chain);
    } catch (CertificateException e) {
      refused.accept(e);
      throw e;
    }
  }

  @Override
  public void checkServerTrusted(X509Certificate[] chain, String authType, Socket socket)
      throws CertificateException {
    chains.checkServerTrusted(chain, authType, socket);
    checkName(hosts, chain);
  }

  @Override
  public void checkServerTrusted(X509Certificate[] chain, String authType)
      throws CertificateException {
    chains.checkServerTrusted(chain, authType);
    checkName(hosts, chain);
  }

  private void checkName(List<String> names, X509Certificate[] chain) throws CertificateException {
    if (checksName) {
      LibpqHostnameVerifier.check(names, chain[0]);
    }
  }

  @Override
  public void checkClientTrusted(X509Certificate[] chain, String authType, SSLEngine engine)
      throws CertificateException {
    checkClientTrusted(chain, authType);
  }

  @Override
  public void checkClientTrusted(X509Certificate[] chain, String authType, Socket socket)
      throws CertificateException {
    checkClientTrusted(chain, authType);
  }

  @Override
  public void checkClientTrusted(X509Certificate[] chain, String authType)
      throws CertificateException {
    throw new CertificateException("server_tls_ca_file vouches for servers only");
  }

  @Override
  public X509Certificate[] getAcceptedIssuers() {
    return chains.getAcceptedIssuers();
  }
}
