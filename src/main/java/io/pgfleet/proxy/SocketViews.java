package io.pgfleet.proxy;

import static java.util.Objects.requireNonNullElse;

import io.pgfleet.session.Parameters;
import io.pgfleet.tls.Handshake;
import io.pgfleet.wire.Frames;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/** The values that a {@link SocketView} shows. */
final class SocketViews {
  private SocketViews() {}

  static long epochMillis(long nanoTime) {
    return System.currentTimeMillis() - TimeUnit.NANOSECONDS.toMillis(System.nanoTime() - nanoTime);
  }

  static String application(Parameters parameters) {
    return Frames.text(requireNonNullElse(parameters.get("application_name"), ""));
  }

  static String tls(@Nullable BufferedSocket socket) {
    Handshake handshake = socket == null ? null : socket.handshake();
    return handshake == null ? "" : handshake.describe();
  }
}
