package io.pgfleet.proxy.client;

import io.netty.buffer.ByteBuf;
import io.pgfleet.pool.CloseCause;
import io.pgfleet.wire.Frames;
import io.pgfleet.wire.Frontend;
import java.nio.charset.StandardCharsets;
import java.util.Set;
import java.util.concurrent.TimeUnit;

/**
 * When a client that has to go is closed. A close that its pool does not notice in time is an error
 * in the application, so a patient one waits for a good moment, and settles for less as time runs
 * out.
 */
final class GracefulClose {
  /**
   * How long a client must have been idle before it is closed. HikariCP tests a connection before
   * lending it, but only after half a second of idleness.
   */
  private static final long REST_NANOS = TimeUnit.MILLISECONDS.toNanos(600);

  /**
   * A shorter idle time, after which node-postgres has the connection back in its pool, where an
   * error is harmless.
   */
  private static final long PAUSE_NANOS = TimeUnit.MILLISECONDS.toNanos(20);

  /** The queries with which pools test a connection, and which no application needs answered. */
  private static final Set<String> PINGS = Set.of("", ";", "-- ping");

  private static final int MAX_PING_BYTES = 8;

  /** The least favourable moment at which the client may be closed. */
  private enum Moment {
    /** Only when the client's pool tests the connection. */
    TEST,
    REST,
    PAUSE,
    /** The end of a transaction, when the client is least likely to be sending. */
    REPLY,
    ANY_GAP
  }

  final CloseCause why;
  private long chosenAt;
  private Moment awaited = Moment.TEST;
  private boolean afterCommand = true;
  private boolean due;

  GracefulClose(CloseCause why) {
    this.why = why;
  }

  /** Whether the drain has chosen the client, which then no longer goes only at a test. */
  boolean isChosen() {
    return awaited != Moment.TEST;
  }

  void closeAtNextGap() {
    awaited = Moment.ANY_GAP;
  }

  /** Marks the close as due if the moment is good. It runs every few dozen milliseconds. */
  void consider(long idleSince, long patienceNanos, long now) {
    if (!isChosen()) {
      awaited = Moment.REST;
      chosenAt = now;
    }
    long waited = now - chosenAt;
    if (awaited != Moment.ANY_GAP && waited >= patienceNanos / 5 * 4) {
      awaited = waited < patienceNanos ? Moment.PAUSE : Moment.REPLY;
    }
    due |= now - idleSince >= (awaited != Moment.REST && afterCommand ? PAUSE_NANOS : REST_NANOS);
  }

  /**
   * Runs after each read from the server. A round trip that ran no command, such as a Parse, is a
   * bad moment, since the real request follows at once.
   */
  void replied(boolean ranCommand) {
    afterCommand = ranCommand;
    due = ranCommand && awaited == Moment.REPLY;
  }

  /** Whether to close a client that is between transactions, and has sent these bytes. */
  boolean isDue(ByteBuf sent) {
    due &= !sent.isReadable();
    return due || awaited == Moment.ANY_GAP || isPing(sent);
  }

  /**
   * Whether the request is a pool's connection test. If that fails, the pool takes another
   * connection and the application sees nothing.
   */
  static boolean isPing(ByteBuf sent) {
    int at = sent.readerIndex();
    if (sent.readableBytes() <= Frames.HEADER) {
      return false;
    }
    int text = at + Frames.HEADER;
    if (sent.getByte(at) == Frontend.PARSE && sent.getByte(text) == 0) {
      text++;
    } else if (sent.getByte(at) != Frontend.QUERY) {
      return false;
    }
    int length =
        sent.bytesBefore(text, Math.min(MAX_PING_BYTES, sent.writerIndex() - text), (byte) 0);
    return length >= 0 && PINGS.contains(sent.toString(text, length, StandardCharsets.US_ASCII));
  }
}
