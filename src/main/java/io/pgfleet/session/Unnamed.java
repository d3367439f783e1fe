package io.pgfleet.session;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import org.jspecify.annotations.Nullable;

/** A client's unnamed statement, as last confirmed. The array is reused, to make no garbage. */
final class Unnamed {
  /** A longer one is not kept; its client keeps the server until it has been bound. */
  static final int MOST_BYTES = 1 << 20;

  private static final int SMALL = 1024;
  private static final byte[] EMPTY = {};

  /** Counts the client's unnamed statements; 0 while it has none. */
  long version;

  Findings findings = Findings.NONE;

  /** Set if the client has had it described, and so relies on its columns. */
  @Nullable Plan described;

  private long serial;
  private byte[] body = EMPTY;
  private int length;

  /** Keeps what followed the name in a Parse; a length of 0 says that it was too long to keep. */
  void set(ByteBuf from, int bodyLength, Findings found) {
    if (body.length < bodyLength || (body.length > SMALL && body.length > 4 * bodyLength)) {
      body = new byte[bodyLength];
    }
    from.readBytes(body, 0, bodyLength);
    length = bodyLength;
    findings = found;
    described = null;
    version = ++serial;
  }

  void clear() {
    version = 0;
    length = 0;
    findings = Findings.NONE;
    described = null;
    body = body.length > SMALL ? EMPTY : body;
  }

  /** Null if there is none, or it was not kept. */
  @Nullable Plan plan() {
    if (described != null || length == 0) {
      return described;
    }
    return Plan.parsed(Unpooled.wrappedBuffer(body), 0, length);
  }
}
