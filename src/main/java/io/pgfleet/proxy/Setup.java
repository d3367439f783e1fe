package io.pgfleet.proxy;

import io.pgfleet.auth.Access;
import io.pgfleet.config.Config;
import io.pgfleet.tls.ClientTls;
import io.pgfleet.tls.HttpTls;
import io.pgfleet.tls.ServerTls;
import io.vertx.core.net.KeyCertOptions;
import org.jspecify.annotations.Nullable;

/** A configuration with the files that it names, all read and checked. A reload makes a new one. */
public record Setup(
    Config config,
    Access access,
    @Nullable ClientTls clientTls,
    ServerTls serverTls,
    @Nullable KeyCertOptions httpTls) {
  /** Throws {@link ConfigException} if any file cannot be used. */
  public static Setup of(Config config) {
    return new Setup(
        config,
        new Access(config),
        ClientTls.of(config),
        new ServerTls(config),
        HttpTls.of(config));
  }
}
