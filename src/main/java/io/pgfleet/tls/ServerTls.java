package io.pgfleet.tls;

import io.netty.buffer.ByteBufAllocator;
import io.netty.handler.ssl.SslContext;
import io.netty.handler.ssl.SslContextBuilder;
import io.netty.handler.ssl.SslHandler;
import io.netty.handler.ssl.util.InsecureTrustManagerFactory;
import io.pgfleet.common.Causes;
import io.pgfleet.config.Config;
import io.pgfleet.config.ConfigException;
import io.pgfleet.config.Database;
import io.pgfleet.config.Line;
import io.pgfleet.config.Setting;
import io.pgfleet.config.Settings;
import io.pgfleet.config.TlsMode;
import io.vertx.core.net.ClientSSLOptions;
import io.vertx.core.net.PemKeyCertOptions;
import java.nio.ByteBuffer;
import java.security.cert.CertificateException;
import java.security.cert.X509Certificate;
import java.util.ArrayList;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.Consumer;
import java.util.stream.Stream;
import javax.net.ssl.SSLException;
import org.apache.commons.lang3.ObjectUtils;
import org.jspecify.annotations.Nullable;

/** The TLS context for connections to PostgreSQL servers. */
public final class ServerTls {
  private static final List<Setting<String>> FILES =
      List.of(
          Settings.SERVER_TLS_CA_FILE, Settings.SERVER_TLS_CERT_FILE, Settings.SERVER_TLS_KEY_FILE);
  private static final List<Setting<String>> CHOICES =
      List.of(
          Settings.SERVER_TLS_PROTOCOLS,
          Settings.SERVER_TLS_CIPHERS,
          Settings.SERVER_TLS13_CIPHERS);

  private final Config config;
  private final List<Object> content = new ArrayList<>();
  private final Map<TlsMode, ServerTls> ofEntries = new EnumMap<>(TlsMode.class);
  private final List<String> warnings = new ArrayList<>();
  private @Nullable ConfigException loadFailure;
  private @Nullable SslContext context;

  /** Reads the files. With default settings the TLS library loads only when a server offers TLS. */
  public ServerTls(Config config) {
    this(config, true);
  }

  private ServerTls(Config config, boolean withEntries) {
    this.config = config;
    content.add(mode());
    for (Database database : withEntries ? config.databases() : List.<Database>of()) {
      TlsMode own = config.get(Settings.SERVER_TLS_SSLMODE, database);
      if (own != mode()) {
        ofEntries.computeIfAbsent(own, absent -> new ServerTls(config.withServerTls(own), false));
      }
    }
    if (mode() == TlsMode.DISABLE) {
      return;
    }
    CHOICES.forEach(choice -> content.add(config.get(choice)));
    for (Setting<String> file : FILES) {
      String name = config.get(file);
      content.add(
          Line.canOpen(name) ? ByteBuffer.wrap(Line.bytes(name, config.place(file))) : name);
    }
    ConfigException authority =
        mode().verifies() || config.get(Settings.SERVER_TLS_CA_FILE).isEmpty()
            ? null
            : unreadable(Settings.SERVER_TLS_CA_FILE);
    if (authority != null) {
      warnings.add(
          authority.getMessage()
              + "; only verify-ca and verify-full use server_tls_ca_file, so remove it or mend the path");
    }
    if (namesCertificate(config) && !showsCertificate(config)) {
      loadFailure =
          ObjectUtils.firstNonNull(
              unreadable(Settings.SERVER_TLS_CERT_FILE), unreadable(Settings.SERVER_TLS_KEY_FILE));
      if (loadFailure != null) {
        warnings.add(
            loadFailure.getMessage() + "; servers are shown no certificate until that is mended");
      }
    }
    if (mode().required()
        || Stream.concat(FILES.stream(), CHOICES.stream()).anyMatch(config::isSet)) {
      context = build();
    }
  }

  private @Nullable ConfigException unreadable(Setting<String> file) {
    if (config.get(file).isEmpty()) {
      return config.error(file, file + " must be set");
    }
    try {
      Line.bytes(config.get(file), config.place(file));
      return null;
    } catch (ConfigException e) {
      return e;
    }
  }

  private static boolean namesCertificate(Config config) {
    return !config.get(Settings.SERVER_TLS_CERT_FILE).isEmpty()
        || !config.get(Settings.SERVER_TLS_KEY_FILE).isEmpty();
  }

  /**
   * Whether to send a client certificate. If TLS is optional, unreadable files are tolerated,
   * because PgBouncer serves without them as long as no server offers TLS.
   */
  private static boolean showsCertificate(Config config) {
    return config.get(Settings.SERVER_TLS_SSLMODE).required()
        ? namesCertificate(config)
        : Line.canOpen(config.get(Settings.SERVER_TLS_CERT_FILE))
            && Line.canOpen(config.get(Settings.SERVER_TLS_KEY_FILE));
  }

  /**
   * Returns why the configured client certificate could not be read, or null if all is well. It
   * also covers the entries' contexts.
   */
  public @Nullable ConfigException loadFailure() {
    return Stream.concat(Stream.of(this), ofEntries.values().stream())
        .map(each -> each.loadFailure)
        .filter(Objects::nonNull)
        .findFirst()
        .orElse(null);
  }

  /** Returns the warnings of this context and of the entries' contexts, each only once. */
  public List<String> warnings() {
    return Stream.concat(Stream.of(this), ofEntries.values().stream())
        .flatMap(each -> each.warnings.stream())
        .distinct()
        .toList();
  }

  public TlsMode mode() {
    return config.get(Settings.SERVER_TLS_SSLMODE);
  }

  /** Whether the settings and file contents are the same, so that open connections can stay. */
  public boolean sameAs(ServerTls other) {
    return content.equals(other.content)
        && ofEntries.entrySet().stream()
            .allMatch(
                own ->
                    own.getValue()
                        .sameAs(other.ofEntries.getOrDefault(own.getKey(), own.getValue())));
  }

  /** Returns the context for an entry's mode, or the global one if a reload removed that mode. */
  public ServerTls forMode(TlsMode wanted) {
    return ofEntries.getOrDefault(wanted, this);
  }

  public synchronized SslContext context() {
    if (context == null) {
      context = build();
    }
    return context;
  }

  public SslHandler newHandler(ByteBufAllocator allocator, String host, int port) {
    SslHandler handler = context().newHandler(allocator, host, port);
    handler.setHandshakeTimeoutMillis(0);
    return handler;
  }

  /**
   * Returns the same files, ciphers and certificate checks as options for Vert.x's PostgreSQL
   * client. Under verify-full, the certificate must name one of {@code hosts}, if any are given.
   * {@code refused} receives the reason for a rejected certificate, which that client does not
   * report.
   */
  public static ClientSSLOptions forHealth(
      Config config, List<String> hosts, Consumer<CertificateException> refused) {
    TlsMode mode = config.get(Settings.SERVER_TLS_SSLMODE);
    ClientSSLOptions options =
        new ClientSSLOptions().setTrustAll(!mode.verifies()).setHostnameVerificationAlgorithm("");
    CipherSuites.applyForServers(options, config);
    if (mode.verifies()) {
      options.setTrustOptions(new ServerTrust.Options(config, hosts, refused));
    }
    if (showsCertificate(config)) {
      options.setKeyCertOptions(
          new PemKeyCertOptions()
              .setCertPath(config.get(Settings.SERVER_TLS_CERT_FILE))
              .setKeyPath(config.get(Settings.SERVER_TLS_KEY_FILE)));
    }
    return options;
  }

  private SslContext build() {
    SslContextBuilder builder = SslContextBuilder.forClient();
    builder.endpointIdentificationAlgorithm(null);
    if (!mode().verifies()) {
      builder.trustManager(InsecureTrustManagerFactory.INSTANCE);
    } else {
      builder.trustManager(new ServerTrust(config, List.of(), refusal -> {}));
    }
    if (showsCertificate(config)) {
      X509Certificate[] chain = new Pem(config, Settings.SERVER_TLS_CERT_FILE).certificates();
      builder.keyManager(new Pem(config, Settings.SERVER_TLS_KEY_FILE).keyOf(chain[0]), chain);
    }
    CipherSuites.apply(
        builder,
        config,
        Settings.SERVER_TLS_PROTOCOLS,
        Settings.SERVER_TLS_CIPHERS,
        Settings.SERVER_TLS13_CIPHERS);
    try {
      return builder.build();
    } catch (SSLException | IllegalArgumentException | IllegalStateException e) {
      throw config.error(
          Settings.SERVER_TLS_SSLMODE, "the server_tls settings cannot be used: " + Causes.of(e));
    }
  }
}
