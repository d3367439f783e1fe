package io.pgfleet.proxy;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.netty.buffer.ByteBuf;
import io.pgfleet.wire.Backend;
import io.pgfleet.wire.Frames;
import io.pgfleet.wire.ProtocolException;
import io.pgfleet.wire.Report;
import java.nio.charset.Charset;
import java.util.ArrayDeque;
import java.util.Arrays;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * One client's notifications, kept until it is between transactions. Only the hub calls from
 * another loop.
 */
final class Subscription {
  private static final int MOST_BYTES = 4 << 20;

  private final Client client;
  private final Guest guest;
  private final Hub hub;
  private final ArrayDeque<byte[]> backlog = new ArrayDeque<>(2);
  private @Nullable Runnable confirmed;
  private boolean listening;
  private long askedAt;
  private int bytes;

  Subscription(Client client, Hub hub) {
    this.client = client;
    this.hub = hub;
    guest = client.guest();
  }

  void change(Set<String> channels, Runnable then) {
    confirmed = then;
    listening = !channels.isEmpty();
    askedAt = System.nanoTime();
    hub.set(this, channels);
  }

  /** How long a change has been waiting for the hub; -1 if none is. */
  long pendingFor(long now) {
    return confirmed == null ? -1 : Math.max(0, now - askedAt);
  }

  void end() {
    confirmed = null;
    if (listening) {
      hub.set(this, Set.of());
    }
  }

  void confirm() {
    guest.listener.execute(
        () -> {
          Runnable then = confirmed;
          confirmed = null;
          if (then != null) {
            then.run();
          }
        });
  }

  void lose(Report why) {
    guest.listener.execute(
        () -> {
          listening = false;
          guest.dismiss(why.message(), why);
        });
  }

  /** Takes the body of a notification, in UTF-8. */
  void hear(byte[] body) {
    guest.listener.execute(
        () -> {
          backlog.add(body);
          bytes += body.length;
          if (bytes > MOST_BYTES) {
            guest.dismiss("the client has fallen 4 MiB behind its notifications");
          }
          client.resume(System.nanoTime());
        });
  }

  /** Writes what the socket will take. */
  void deliver(String encoding) {
    while (!backlog.isEmpty() && guest.duplex.isWritable()) {
      byte[] body = backlog.remove();
      bytes -= body.length;
      ByteBuf out = guest.duplex.buffer();
      byte[] text = encoded(Arrays.copyOfRange(body, 4, body.length), encoding);
      int mark = Frames.begin(out, Backend.NOTIFICATION);
      Frames.end(out.writeBytes(body, 0, 4).writeBytes(text), mark);
      guest.duplex.flush();
    }
  }

  private static byte[] encoded(byte[] utf8, String encoding) {
    String text = new String(utf8, UTF_8);
    if (text.length() == utf8.length || encoding.matches("UTF8|SQL_ASCII")) {
      return utf8;
    }
    String name = encoding.replace("WIN", "cp").replace("KOI8", "KOI8-");
    if (!Charset.isSupported(name) || !Charset.forName(name).newEncoder().canEncode(text)) {
      throw new ProtocolException("a notification cannot be converted to " + encoding);
    }
    return text.getBytes(Charset.forName(name));
  }
}
