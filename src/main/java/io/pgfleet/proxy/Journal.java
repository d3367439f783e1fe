package io.pgfleet.proxy;

import io.netty.util.NetUtil;
import io.pgfleet.config.Causes;
import io.pgfleet.config.Config;
import io.pgfleet.config.HostPort;
import io.pgfleet.config.Settings;
import io.pgfleet.wire.ProtocolException;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.util.function.Supplier;
import org.apache.commons.lang3.exception.ExceptionUtils;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Log lines about connections, in PgBouncer's form and with its reasons, which operators search
 * for.
 */
final class Journal {
  static final Logger LOG = LoggerFactory.getLogger(Journal.class);

  static final String OUT_OF_MEMORY = "out of memory";

  /** The JVM exits when its heap is full, so the error that we catch is of the other kind. */
  private static final String NO_BUFFER =
      OUT_OF_MEMORY + ": the pooler has no room for another network buffer";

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
  static String reasonFor(Throwable thrown) {
    if (isOutOfMemory(thrown)) {
      return NO_BUFFER;
    }
    if (thrown instanceof ProtocolException) {
      return Causes.of(thrown);
    }
    if (thrown instanceof IndexOutOfBoundsException) {
      return "bad packet";
    }
    LOG.error("closing a connection after an unexpected error", thrown);
    return "internal error in the pooler";
  }

  /** Why a server's stream has ended, which is not always the server's doing. */
  static String lossOfServer(@Nullable Throwable cause) {
    if (cause == null) {
      return "server conn crashed?";
    }
    return isOutOfMemory(cause) ? NO_BUFFER : "server conn crashed? " + Causes.root(cause);
  }

  /** Why a client's stream has ended. */
  static String lossOfClient(@Nullable Throwable cause) {
    if (cause != null && isOutOfMemory(cause)) {
      return NO_BUFFER;
    }
    return cause == null || cause instanceof IOException
        ? "client unexpected eof"
        : "TLS error: " + Causes.root(cause);
  }

  private static boolean isOutOfMemory(Throwable failure) {
    return ExceptionUtils.indexOfType(failure, OutOfMemoryError.class) >= 0;
  }
}
