package io.pgfleet.protocol;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import io.netty.buffer.ByteBuf;
import io.pgfleet.sql.SqlScan;
import io.pgfleet.sql.StatementName;
import io.pgfleet.wire.Frames;
import io.pgfleet.wire.Frontend;
import org.jspecify.annotations.Nullable;

/** The first query or Sync group of a waiting client, as far as it has arrived. */
final class QueuedRequest {
  private boolean replacesUnnamed;
  private boolean mayBeginTransaction;

  private final boolean hasFollowers;

  QueuedRequest(ClientSession session, ByteBuf buffered) {
    ByteBuf in = buffered.duplicate();
    byte type = 0;
    boolean whole = true;

    while (in.readableBytes() >= Frames.HEADER && !Frontend.isAnsweredByReady(type)) {
      boolean first = type == 0;
      type = in.readByte();
      int length = Math.max(0, in.readInt() - 4);
      whole = length <= in.readableBytes();
      ByteBuf body = in.readSlice(Math.min(length, in.readableBytes()));
      String name = type == Frontend.QUERY ? "" : string(body);
      replacesUnnamed |=
          first && name.isEmpty() && (type == Frontend.QUERY || type == Frontend.PARSE);
      if (type == Frontend.QUERY || type == Frontend.PARSE) {
        byte[] sql = string(body).getBytes(ISO_8859_1);
        mayBeginTransaction |= SqlScan.beginsTransaction(sql);

      } else if (type == Frontend.BIND) {
        StatementKey key = keyOf(session, string(body));
        mayBeginTransaction |= key != null && key.beginsTransaction();
      }
    }
    // What has not been read may have anything behind it.
    hasFollowers =
        !whole
            || !Frontend.isAnsweredByReady(type)
            || (in.isReadable() && in.getByte(in.readerIndex()) != Frontend.TERMINATE);
  }

  private static String string(ByteBuf body) {
    return body.bytesBefore((byte) 0) < 0
        ? body.readCharSequence(body.readableBytes(), ISO_8859_1).toString()
        : Frames.readRaw(body);
  }

  private static @Nullable StatementKey keyOf(ClientSession session, String rawName) {
    ClientStatement statement = session.statements.current(new StatementName(rawName));
    return rawName.isEmpty() ? session.unnamed.key() : statement == null ? null : statement.key();
  }

  /** Whether the request's first message drops the unnamed statement even if it fails. */
  boolean replacesUnnamed() {
    return replacesUnnamed;
  }

  boolean mayBeginTransaction() {
    return mayBeginTransaction;
  }

  /** Whether the buffer holds one whole query or Sync group, and nothing else. */
  static boolean isAlone(ByteBuf in) {
    long at = in.readerIndex();
    byte type = 0;
    while (!Frontend.isAnsweredByReady(type) && at + Frames.HEADER <= in.writerIndex()) {
      type = in.getByte((int) at);
      at += 1 + Math.max(4L, in.getInt((int) at + 1));
    }
    return Frontend.isAnsweredByReady(type) && at == in.writerIndex();
  }

  boolean hasFollowers() {
    return hasFollowers;
  }
}
