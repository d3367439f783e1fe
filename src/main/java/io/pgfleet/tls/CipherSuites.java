package io.pgfleet.tls;

import io.netty.handler.ssl.CipherSuiteConverter;
import io.netty.handler.ssl.OpenSsl;
import io.netty.handler.ssl.SslContextBuilder;
import io.netty.handler.ssl.SslProvider;
import io.netty.handler.ssl.SupportedCipherSuiteFilter;
import io.netty.internal.tcnative.SSL;
import io.netty.internal.tcnative.SSLContext;
import io.pgfleet.config.Config;
import io.pgfleet.config.Setting;
import io.pgfleet.config.Settings;
import io.vertx.core.net.ClientSSLOptions;
import java.security.GeneralSecurityException;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Objects;
import java.util.Set;
import java.util.TreeSet;
import java.util.stream.Stream;
import javax.net.ssl.TrustManager;

/** Applies PgBouncer's protocol and cipher settings, and picks a TLS engine that can obey them. */
final class CipherSuites {
  private static final Set<String> NAMED_LISTS =
      Set.of("", "default", "secure", "fast", "normal", "compat", "legacy", "insecure", "all");
  private static final List<String> VERSIONS = List.of("TLSv1.2", "TLSv1.3");
  private static final List<String> TLS13 =
      List.of("TLS_AES_128_GCM_SHA256", "TLS_AES_256_GCM_SHA384", "TLS_CHACHA20_POLY1305_SHA256");

  /** OpenSSL supports these suites, but BoringSSL and the JDK do not, so they are ignored. */
  private static final List<String> TLS13_CCM =
      List.of("TLS_AES_128_CCM_SHA256", "TLS_AES_128_CCM_8_SHA256");

  private CipherSuites() {}

  static void apply(
      SslContextBuilder builder,
      Config config,
      Setting<String> protocols,
      Setting<String> ciphers,
      Setting<String> ciphers13) {
    Set<String> versions = protocols(config, protocols);
    List<String> chosen13 = tls13Suites(config, ciphers13, versions);
    builder.protocols(versions);
    // BoringSSL's TLS 1.3 suites are fixed, so a choice among them needs the JDK's engine.
    builder.sslProvider(
        chosen13.isEmpty() && OpenSsl.isAvailable() ? SslProvider.OPENSSL : SslProvider.JDK);
    List<String> suites = suites(config, ciphers, chosen13);
    if (!suites.isEmpty()) {
      builder.ciphers(suites, SupportedCipherSuiteFilter.INSTANCE);
    }
  }

  /** Applies the server settings to a Vert.x client, which uses the JDK's engine. */
  static void applyForServers(ClientSSLOptions options, Config config) {
    Set<String> versions = protocols(config, Settings.SERVER_TLS_PROTOCOLS);
    options.setEnabledSecureTransportProtocols(versions);
    List<String> chosen13 = tls13Suites(config, Settings.SERVER_TLS13_CIPHERS, versions);
    // Vert.x does not filter the list, and the JDK refuses a suite that it lacks.
    suites(config, Settings.SERVER_TLS_CIPHERS, chosen13).stream()
        .filter(CipherSuites::isInJdk)
        .forEach(options::addEnabledCipherSuite);
  }

  /** Returns the TLS 1.3 suites that the setting chooses; empty if it makes no choice. */
  private static List<String> tls13Suites(
      Config config, Setting<String> setting, Set<String> versions) {
    List<String> named =
        versions.contains("TLSv1.3")
            ? words(config.get(setting).toUpperCase(Locale.ROOT))
            : List.of();
    List<String> chosen = named.stream().filter(name -> !TLS13_CCM.contains(name)).toList();
    if (!TLS13.containsAll(chosen) || chosen.isEmpty() != named.isEmpty()) {
      throw config.error(
          setting, "failed to set the TLSv1.3 cipher suites; they are " + String.join(":", TLS13));
    }
    return chosen;
  }

  /** Returns the suites of both TLS versions; empty if the engine's defaults apply. */
  private static List<String> suites(
      Config config, Setting<String> ciphers, List<String> chosen13) {
    boolean named = NAMED_LISTS.contains(config.get(ciphers).toLowerCase(Locale.ROOT));
    if (named && chosen13.isEmpty()) {
      return List.of();
    }
    List<String> suites = new ArrayList<>(chosen13.isEmpty() ? TLS13 : chosen13);
    suites.addAll(
        expand(config, ciphers, named ? "ECDHE+AESGCM:ECDHE+CHACHA20" : config.get(ciphers)));
    return suites;
  }

  private static boolean isInJdk(String suite) {
    try {
      javax.net.ssl.SSLContext jdk = javax.net.ssl.SSLContext.getInstance("TLS");
      // With no trust managers, the JDK does not read its CA file.
      jdk.init(null, new TrustManager[0], null);
      return List.of(jdk.getSupportedSSLParameters().getCipherSuites()).contains(suite);
    } catch (GeneralSecurityException e) {
      throw new IllegalStateException(e);
    }
  }

  private static Set<String> protocols(Config config, Setting<String> setting) {
    Set<String> chosen = new TreeSet<>();
    List<String> words = words(config.get(setting).toLowerCase(Locale.ROOT));
    // An empty list, or one that starts with an exclusion, starts from all versions.
    if (words.isEmpty() || words.get(0).startsWith("!")) {
      chosen.addAll(VERSIONS);
    }
    for (String word : words) {
      boolean without = word.startsWith("!");
      List<String> versions =
          switch (without ? word.substring(1) : word) {
            case "all", "secure", "default", "legacy", "tlsv1" -> VERSIONS;
            case "tlsv1.2" -> List.of("TLSv1.2");
            case "tlsv1.3" -> List.of("TLSv1.3");
            case "tlsv1.0", "tlsv1.1" -> List.of();
            default -> throw config.error(setting, "unknown TLS protocol \"" + word + "\"");
          };
      if (without) {
        chosen.removeAll(versions);
      } else {
        chosen.addAll(versions);
      }
    }
    if (chosen.isEmpty()) {
      throw config.error(setting, setting + " must allow tlsv1.2 or tlsv1.3");
    }
    return chosen;
  }

  /** Expands a cipher list in OpenSSL's syntax, by letting the native TLS library parse it. */
  private static List<String> expand(Config config, Setting<String> setting, String list) {
    if (!OpenSsl.isAvailable()) {
      throw config.error(setting, "a cipher list needs the native TLS library, which did not load");
    }
    long context = 0;
    try {
      context = SSLContext.make(SSL.SSL_PROTOCOL_ALL, SSL.SSL_MODE_SERVER);
      SSLContext.setCipherSuite(context, list, false);
      long session = SSL.newSSL(context, true);
      String[] names = SSL.getCiphers(session);
      SSL.freeSSL(session);
      return Stream.of(names)
          .map(name -> CipherSuiteConverter.toJava(name, "TLS"))
          .filter(Objects::nonNull)
          .toList();
    } catch (Exception e) {
      throw config.error(setting, setting + " matches no cipher");
    } finally {
      if (context != 0) {
        SSLContext.free(context);
      }
    }
  }

  private static List<String> words(String text) {
    return Stream.of(text.split("[:,\\s]+")).filter(word -> !word.isEmpty()).toList();
  }
}
