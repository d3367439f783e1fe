package io.pgfleet.proxy;

import static java.util.Objects.requireNonNullElse;

import io.netty.util.NetUtil;
import io.pgfleet.config.Config;
import io.pgfleet.config.HostPort;
import io.pgfleet.config.Settings;
import io.pgfleet.wire.ProtocolException;
import java.net.InetSocketAddress;
import java.util.function.Supplier;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Log lines about connections, in PgBouncer's form and with its reasons, which operators search
 * for.
 */
final class Journal {
  static final Logger LOG = LoggerFactory.getLogger(Journal.class);

  private Journal() {}

  /** What a line about a connection starts with. */
  static String label(char side, long id, String database, String user, String address) {
    return side + "-0x" + Long.toHexString(id) + ": " + database + "/" + user + "@" + address;
  }

  static String address(InetSocketAddress address) {
    return new HostPort(NetUtil.toAddressString(address.getAddress()), address.getPort())
        .toString();
  }

  static void closing(Config config, Supplier<String> label, String reason, long sinceMillis) {
    if (config.get(Settings.LOG_DISCONNECTIONS)) {
      LOG.info(
          "{} closing because: {} (age={}s)",
          label.get(),
          reason,
          (System.currentTimeMillis() - sinceMillis) / 1000);
    }
  }

  /** Why a connection ends when handling its messages threw. */
  static String reasonFor(RuntimeException thrown) {
    if (thrown instanceof ProtocolException) {
      return String.valueOf(thrown.getMessage());
    }
    if (thrown instanceof IndexOutOfBoundsException) {
      return "bad packet";
    }
    LOG.error("closing a connection after an unexpected error", thrown);
    return "internal error in the pooler";
  }

  /** The innermost message of a network or TLS failure. */
  static String cause(Throwable failure) {
    Throwable root = org.apache.commons.lang3.exception.ExceptionUtils.getRootCause(failure);
    return requireNonNullElse(root.getMessage(), root.getClass().getSimpleName())
        .replaceFirst("^\\w+\\(\\.\\.\\) failed[^:]*: ", "");
  }
}
