package io.pgfleet.net;

import io.netty.util.NetUtil;
import io.pgfleet.common.LogFields;
import io.pgfleet.config.Config;
import io.pgfleet.config.HostPort;
import io.pgfleet.config.Settings;
import java.net.InetSocketAddress;
import java.util.function.Supplier;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Logs connections in PgBouncer's form and with its reasons, which operators search for. */
public final class ConnectionLog {
  public static final Logger LOG = LoggerFactory.getLogger(ConnectionLog.class);

  private ConnectionLog() {}

  public static String address(InetSocketAddress address) {
    return new HostPort(NetUtil.toAddressString(address.getAddress()), address.getPort())
        .toString();
  }

  public static void closing(
      Config config, Supplier<ConnectionLabel> label, String reason, long sinceMillis) {
    if (config.get(Settings.LOG_DISCONNECTIONS)) {
      LOG.info(
          "{} closing because: {} (age={}s)",
          label.get(),
          LogFields.of("reason", reason),
          (System.currentTimeMillis() - sinceMillis) / 1000);
    }
  }
}
