package io.pgfleet.proxy.server;

import io.netty.handler.ssl.SslContext;
import io.pgfleet.auth.AuthRules;
import io.pgfleet.auth.PushedUsers;
import io.pgfleet.config.Config;
import io.pgfleet.config.ConfigException;
import io.pgfleet.config.Line;
import io.pgfleet.tls.CertificateExpiry;
import io.pgfleet.tls.ClientTls;
import io.pgfleet.tls.HttpTls;
import io.pgfleet.tls.ServerTls;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** A configuration with the files that it names, all read and checked. A reload makes a new one. */
public record LoadedConfig(
    Config config,
    AuthRules access,
    @Nullable ClientTls clientTls,
    ServerTls serverTls,
    @Nullable SslContext httpTls,
    List<CertificateExpiry> certificates) {
  /**
   * Throws {@link ConfigException} if any file cannot be used.
   *
   * @param carried the user and HBA files that a generation carries, if it carries any
   * @param pushes the stored generations, from which old passwords are known
   */
  public static LoadedConfig of(
      Config config, Map<String, List<Line>> carried, List<PushedUsers> pushes) {
    return of(config, AuthRules.atStart(config, carried, pushes));
  }

  private static LoadedConfig of(Config config, AuthRules access) {
    return new LoadedConfig(
        config,
        access,
        ClientTls.of(config),
        new ServerTls(config),
        HttpTls.of(config),
        CertificateExpiry.of(config));
  }

  /**
   * What a reload makes of this one. A node starts without its users or its certificate for
   * servers, as PgBouncer does, but one that has them does not give them up.
   */
  public LoadedConfig next(
      Config changed, Map<String, List<Line>> carried, List<PushedUsers> pushes) {
    LoadedConfig next = of(changed, access.next(changed, carried, pushes));
    refuseIfNew(access.loadFailure(), next.access.loadFailure());
    refuseIfNew(serverTls.loadFailure(), next.serverTls.loadFailure());
    return next;
  }

  private static void refuseIfNew(@Nullable ConfigException before, @Nullable ConfigException now) {
    if (before == null && now != null) {
      throw now;
    }
  }

  /**
   * Returns the likely mistakes that do not stop the configuration from being served, each with its
   * place and its fix.
   */
  public List<String> warnings() {
    return Stream.of(config.warnings(), access.warnings(), serverTls.warnings())
        .flatMap(List::stream)
        .toList();
  }
}
