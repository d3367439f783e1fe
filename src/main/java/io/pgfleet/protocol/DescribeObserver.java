package io.pgfleet.protocol;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufUtil;
import io.netty.buffer.Unpooled;
import io.pgfleet.wire.Backend;
import io.pgfleet.wire.Frames;

/** Reads the server's answer to a Describe of a statement. */
abstract class DescribeObserver implements ReplyObserver {
  /** A column's table and its number there, which PostgreSQL lets change under a statement. */
  private static final int ORIGIN_BYTES = 6;

  private static final int TYPE_AND_FORMAT_BYTES = 12;

  byte[] types = {0, 0};
  byte[] columns = {};

  @Override
  public final boolean reads() {
    return true;
  }

  @Override
  public final void saw(byte type, ByteBuf in, int index, int length) {
    if (type == Backend.PARAMETER_DESCRIPTION) {
      types = ByteBufUtil.getBytes(Frames.atLeast(in.slice(index, length), 2));
    } else if (type == Backend.ROW_DESCRIPTION) {
      ByteBuf body = Frames.atLeast(in.slice(index, length), 2);
      ByteBuf kept = Unpooled.buffer(length).writeShort(body.readShort());
      while (body.isReadable()) {
        Frames.writeRaw(kept, Frames.readRaw(body));
        kept.writeBytes(
            Frames.atLeast(body, ORIGIN_BYTES + TYPE_AND_FORMAT_BYTES).skipBytes(ORIGIN_BYTES),
            TYPE_AND_FORMAT_BYTES);
      }
      columns = ByteBufUtil.getBytes(kept);
    }
  }
}
