package io.pgfleet.tls;

import io.netty.buffer.ByteBufAllocator;
import io.netty.handler.ssl.ApplicationProtocolConfig;
import io.netty.handler.ssl.ClientAuth;
import io.netty.handler.ssl.OpenSslContextOption;
import io.netty.handler.ssl.OpenSslSessionContext;
import io.netty.handler.ssl.SslContext;
import io.netty.handler.ssl.SslContextBuilder;
import io.netty.handler.ssl.SslHandler;
import io.pgfleet.common.Causes;
import io.pgfleet.config.AuthType;
import io.pgfleet.config.Config;
import io.pgfleet.config.Settings;
import io.pgfleet.config.TlsMode;
import java.security.cert.X509Certificate;
import java.util.concurrent.Executor;
import javax.net.ssl.SSLException;
import org.jspecify.annotations.Nullable;

/**
 * The TLS context for connections from clients.
 *
 * @param certificate the certificate that clients see, to which SCRAM binds
 */
public record ClientTls(SslContext context, X509Certificate certificate) {
  /** The protocol that PostgreSQL's clients name in ALPN. */
  public static final String PROTOCOL = "postgresql";

  /** Reads the key and certificates; null if {@code client_tls_sslmode} is {@code disable}. */
  public static @Nullable ClientTls of(Config config) {
    TlsMode mode = config.get(Settings.CLIENT_TLS_SSLMODE);
    if (config.get(Settings.AUTH_TYPE) == AuthType.CERT && !mode.verifies()) {
      throw config.error(
          Settings.AUTH_TYPE, "auth_type = cert needs client_tls_sslmode = verify-full");
    }
    if (mode == TlsMode.DISABLE) {
      return null;
    }
    X509Certificate[] chain = new Pem(config, Settings.CLIENT_TLS_CERT_FILE).certificates();
    SslContextBuilder builder =
        SslContextBuilder.forServer(
            new Pem(config, Settings.CLIENT_TLS_KEY_FILE).keyOf(chain[0]), chain);
    if (mode.verifies() || !config.get(Settings.CLIENT_TLS_CA_FILE).isEmpty()) {
      builder.trustManager(new Pem(config, Settings.CLIENT_TLS_CA_FILE).certificates());
      builder.clientAuth(mode.verifies() ? ClientAuth.REQUIRE : ClientAuth.OPTIONAL);
    }
    CipherSuites.apply(
        builder,
        config,
        Settings.CLIENT_TLS_PROTOCOLS,
        Settings.CLIENT_TLS_CIPHERS,
        Settings.CLIENT_TLS13_CIPHERS);
    String curve = config.get(Settings.CLIENT_TLS_ECDHCURVE);
    if (!curve.matches("(?i)(auto|none)?")) {
      builder.option(OpenSslContextOption.GROUPS, new String[] {curve});
    }
    builder.applicationProtocolConfig(
        new ApplicationProtocolConfig(
            ApplicationProtocolConfig.Protocol.ALPN,
            ApplicationProtocolConfig.SelectorFailureBehavior.NO_ADVERTISE,
            ApplicationProtocolConfig.SelectedListenerFailureBehavior.ACCEPT,
            PROTOCOL));
    try {
      SslContext context = builder.build();
      // Disable resumption: a resumed session would outlive a change of the trusted CAs.
      if (context.sessionContext() instanceof OpenSslSessionContext sessions) {
        sessions.setSessionCacheEnabled(false);
      }
      return new ClientTls(context, chain[0]);
    } catch (SSLException | IllegalArgumentException | IllegalStateException e) {
      throw config.error(
          Settings.CLIENT_TLS_SSLMODE, "the client_tls settings cannot be used: " + Causes.of(e));
    }
  }

  /** The executor takes the handshake's signing off the event loop. */
  public SslHandler newHandler(ByteBufAllocator allocator, Executor signing) {
    SslHandler handler = context.newHandler(allocator, signing);
    handler.setHandshakeTimeoutMillis(0);
    return handler;
  }
}
