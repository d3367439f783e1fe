package io.pgfleet.console;

import static java.util.Objects.requireNonNullElse;

import io.pgfleet.common.ControlLoop;
import io.pgfleet.config.Config;
import io.pgfleet.config.Database;
import io.pgfleet.endpoint.Address;
import io.pgfleet.endpoint.DnsCache;
import io.vertx.core.Future;
import io.vertx.core.net.NetClient;
import io.vertx.core.net.NetClientOptions;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * Tests whether a database's servers accept a connection, on the control loop. It does not log in.
 */
public final class ServerProbe {
  private static final int CONNECT_MILLIS = 2000;
  private static final int LOOKUP_MILLIS = 3000;

  private final ControlLoop control;
  private final DnsCache dns;

  /** The client is kept in a field, since Vert.x closes one that nothing refers to. */
  private @Nullable NetClient client;

  public ServerProbe(ControlLoop control, DnsCache dns) {
    this.control = control;
    this.dns = dns;
  }

  /** Succeeds if any of the database's addresses accepts a connection. */
  public Future<?> reach(Config config, Database database) {
    Supplier<@Nullable List<Address>> addresses = () -> dns.addresses(config, database.values());
    long deadline = System.nanoTime() + TimeUnit.MILLISECONDS.toNanos(LOOKUP_MILLIS);
    return control
        .until(() -> addresses.get() != null || System.nanoTime() - deadline > 0)
        .map(known -> requireNonNullElse(addresses.get(), List.<Address>of()))
        .compose(
            found ->
                found.isEmpty()
                    ? Future.failedFuture("the name has no address")
                    : Future.any(
                        found.stream()
                            .map(
                                address ->
                                    client()
                                        .connect(address.socket())
                                        .compose(socket -> socket.close()))
                            .toList()));
  }

  private NetClient client() {
    if (client == null) {
      client =
          control.vertx().createNetClient(new NetClientOptions().setConnectTimeout(CONNECT_MILLIS));
    }
    return client;
  }
}
