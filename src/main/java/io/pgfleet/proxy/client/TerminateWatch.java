package io.pgfleet.proxy.client;

import io.netty.buffer.ByteBuf;
import io.pgfleet.wire.Frames;
import io.pgfleet.wire.Frontend;
import java.util.concurrent.TimeUnit;

/** Tells a waiting client that has given up from one that sent its last work and left. */
final class TerminateWatch {
  /** A driver's two writes are this close, and a person's or a timeout's second thought is not. */
  private static final long TOGETHER_NANOS = TimeUnit.MILLISECONDS.toNanos(20);

  /** For work so long that we stopped reading it, and so cannot tell when its end was sent. */
  private static final long LONG_WORK_NANOS = TimeUnit.SECONDS.toNanos(1);

  private long workAt;
  private int buffered;

  /** The client has begun to wait, with this in its buffer. */
  void waiting(ByteBuf in, long readAt) {
    workAt = readAt;
    buffered = in.readableBytes();
  }

  /** After a read: whether it has brought a Terminate that came well after the work before it. */
  boolean hasGivenUp(ByteBuf in, long now) {
    int before = buffered;
    buffered = in.readableBytes();
    boolean paused = before >= ClientConnection.READ_AHEAD;
    if (buffered == before) {
      return false;
    }
    if (!paused && buffered - before > Frames.HEADER) {
      workAt = now;
    }
    return now - workAt > (paused ? LONG_WORK_NANOS : TOGETHER_NANOS)
        && endsInTerminate(in)
        && isLastMessage(in);
  }

  /** By its last bytes, which may also be those of another message. */
  static boolean endsInTerminate(ByteBuf in) {
    return in.readableBytes() >= Frames.HEADER
        && in.getByte(in.writerIndex() - Frames.HEADER) == Frontend.TERMINATE
        && in.getInt(in.writerIndex() - 4) == 4;
  }

  private static boolean isLastMessage(ByteBuf in) {
    int last = in.writerIndex() - Frames.HEADER;
    long at = in.readerIndex();
    while (at < last) {
      at += 1 + Math.max(4L, in.getInt((int) at + 1));
    }
    return at == last;
  }
}
