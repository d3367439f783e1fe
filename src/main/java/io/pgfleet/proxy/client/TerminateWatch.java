package io.pgfleet.proxy.client;

import io.netty.buffer.ByteBuf;
import io.pgfleet.wire.Frames;
import io.pgfleet.wire.Frontend;
import java.util.concurrent.TimeUnit;

/** Tells a waiting client that has given up from one that sent its last work and left. */
final class TerminateWatch {
  /**
   * A Terminate that follows its work within this time belongs to it. One that comes later means
   * that the client gave up.
   */
  private static final long TOGETHER_NANOS = TimeUnit.MILLISECONDS.toNanos(20);

  /**
   * The same limit for work so long that the node stopped reading it, and so cannot tell when its
   * end was sent.
   */
  private static final long LONG_WORK_NANOS = TimeUnit.SECONDS.toNanos(1);

  private long workAt;
  private int buffered;

  /** The client has begun to wait, with this in its buffer. */
  void beginWait(ByteBuf in, long readAt) {
    workAt = readAt;
    buffered = in.readableBytes();
  }

  /** Whether the last read brought a Terminate that was sent well after the work before it. */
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

  /**
   * Whether the buffer's last bytes look like a Terminate. They may also be the end of another
   * message.
   */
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
