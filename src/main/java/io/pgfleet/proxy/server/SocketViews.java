package io.pgfleet.proxy.server;

import static java.util.Objects.requireNonNullElse;

import io.pgfleet.net.BufferedSocket;
import io.pgfleet.parameters.Parameters;
import io.pgfleet.tls.Handshake;
import io.pgfleet.wire.Frames;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/** The values that a {@link SocketView} shows. */
public final class SocketViews {
  private SocketViews() {}

  public static long epochMillis(long nanoTime) {
    return System.currentTimeMillis() - TimeUnit.NANOSECONDS.toMillis(System.nanoTime() - nanoTime);
  }

  public static String application(Parameters parameters) {
    return Frames.text(requireNonNullElse(parameters.get("application_name"), ""));
  }

  public static String tls(@Nullable BufferedSocket socket) {
    Handshake handshake = socket == null ? null : socket.handshake();
    return handshake == null ? "" : handshake.describe();
  }
}
