package io.pgfleet.tls;

import io.pgfleet.config.Config;
import io.pgfleet.config.ConfigException;
import io.pgfleet.config.Setting;
import io.pgfleet.config.Settings;
import io.pgfleet.config.TlsMode;
import java.security.cert.X509Certificate;
import java.time.Duration;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.function.BinaryOperator;
import java.util.stream.Stream;

/** When a certificate in one of the node's files expires. */
public record CertificateExpiry(String setting, String subject, String serial, Instant time) {
  /**
   * How long before expiry the warnings start; the alert rule uses the same period. It is shorter
   * than the 30 days at which cert-manager and certbot renew.
   */
  private static final Duration NOTICE = Duration.ofDays(21);

  /** A file with more certificates is skipped as a public CA bundle, most of which is unused. */
  private static final int MAX_IN_A_FILE = 20;

  /** Reads the certificate files that are in use, and skips any that cannot be read. */
  public static List<CertificateExpiry> of(Config config) {
    List<Setting<String>> files = new ArrayList<>();
    if (config.get(Settings.CLIENT_TLS_SSLMODE) != TlsMode.DISABLE) {
      files.addAll(List.of(Settings.CLIENT_TLS_CERT_FILE, Settings.CLIENT_TLS_CA_FILE));
    }
    TlsMode strictest =
        config.databases().stream()
            .map(database -> config.get(Settings.SERVER_TLS_SSLMODE, database))
            .reduce(
                config.get(Settings.SERVER_TLS_SSLMODE),
                BinaryOperator.maxBy(Comparator.naturalOrder()));
    if (strictest != TlsMode.DISABLE) {
      files.add(Settings.SERVER_TLS_CERT_FILE);
    }
    if (strictest.verifies()) {
      files.add(Settings.SERVER_TLS_CA_FILE);
    }
    files.add(Settings.HTTP_TLS_CERT_FILE);
    return files.stream()
        .filter(file -> !config.get(file).isEmpty())
        .flatMap(file -> in(config, file))
        .distinct()
        .toList();
  }

  private static Stream<CertificateExpiry> in(Config config, Setting<String> file) {
    X509Certificate[] certificates;
    try {
      certificates = new Pem(config, file).certificates();
    } catch (ConfigException e) {
      return Stream.empty();
    }
    return certificates.length > MAX_IN_A_FILE
        ? Stream.empty()
        : Stream.of(certificates)
            .map(
                each ->
                    new CertificateExpiry(
                        file.name(),
                        each.getSubjectX500Principal().getName(),
                        each.getSerialNumber().toString(16),
                        each.getNotAfter().toInstant()));
  }

  /** Returns a warning for each certificate that has expired or soon will. */
  public static List<String> warnings(List<CertificateExpiry> certificates) {
    Instant now = Instant.now();
    return certificates.stream()
        .filter(each -> each.time.isBefore(now.plus(NOTICE)))
        .map(
            each ->
                "the certificate \"%s\" in %s %s at %s; renew it, and reload"
                    .formatted(
                        each.subject,
                        each.setting,
                        each.time.isBefore(now) ? "expired" : "expires",
                        each.time))
        .toList();
  }

  /** Returns the whole days until expiry, which is negative as soon as the certificate expires. */
  public long daysLeft() {
    return Math.floorDiv(
        Instant.now().until(time, ChronoUnit.SECONDS), Duration.ofDays(1).toSeconds());
  }
}
