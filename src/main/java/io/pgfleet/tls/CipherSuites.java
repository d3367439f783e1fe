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
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Objects;
import java.util.Set;
import java.util.TreeSet;
import java.util.stream.Stream;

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
    builder.protocols(versions);
    List<String> named13 =
        versions.contains("TLSv1.3")
            ? words(config.get(ciphers13).toUpperCase(Locale.ROOT))
            : List.of();
    List<String> chosen13 = named13.stream().filter(name -> !TLS13_CCM.contains(name)).toList();
    if (!TLS13.containsAll(chosen13) || chosen13.isEmpty() != named13.isEmpty()) {
      throw config.error(
          ciphers13,
          "failed to set the TLSv1.3 cipher suites; they are " + String.join(":", TLS13));
    }
    // BoringSSL's TLS 1.3 suites are fixed, so a choice among them needs the JDK's engine.
    builder.sslProvider(
        chosen13.isEmpty() && OpenSsl.isAvailable() ? SslProvider.OPENSSL : SslProvider.JDK);
    boolean named = NAMED_LISTS.contains(config.get(ciphers).toLowerCase(Locale.ROOT));
    if (!named || !chosen13.isEmpty()) {
      List<String> suites = new ArrayList<>(chosen13.isEmpty() ? TLS13 : chosen13);
      suites.addAll(
          expand(config, ciphers, named ? "ECDHE+AESGCM:ECDHE+CHACHA20" : config.get(ciphers)));
      builder.ciphers(suites, SupportedCipherSuiteFilter.INSTANCE);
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
