package io.pgfleet.session;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import io.netty.buffer.ByteBuf;
import io.pgfleet.wire.Frames;
import io.pgfleet.wire.Frontend;
import org.jspecify.annotations.Nullable;

/** The first query or Sync group of a waiting client, as far as it has arrived. */
final class QueuedRequest {
  private boolean replacesUnnamed;
  private boolean mayBeginTransaction;
  private final boolean hasFollowers;

  QueuedRequest(Session session, ByteBuf buffered) {
    ByteBuf in = buffered.duplicate();
    byte type = 0;
    while (in.readableBytes() >= Frames.HEADER && !ends(type)) {
      boolean first = type == 0;
      type = in.readByte();
      int length = Math.max(0, in.readInt() - 4);
      ByteBuf body = in.readSlice(Math.min(length, in.readableBytes()));
      String name = type == Frontend.QUERY ? "" : string(body);
      replacesUnnamed |=
          first && name.isEmpty() && (type == Frontend.QUERY || type == Frontend.PARSE);
      if (type == Frontend.QUERY || type == Frontend.PARSE) {
        byte[] sql = string(body).getBytes(ISO_8859_1);
        mayBeginTransaction |= SqlScan.beginsTransaction(sql);
      } else if (type == Frontend.BIND) {
        Plan plan = planOf(session, string(body));
        mayBeginTransaction |= plan != null && plan.beginsTransaction();
      }
    }
    hasFollowers = in.isReadable() && in.getByte(in.readerIndex()) != Frontend.TERMINATE;
  }

  private static boolean ends(byte type) {
    return type == Frontend.SYNC || type == Frontend.QUERY || type == Frontend.FUNCTION_CALL;
  }

  private static String string(ByteBuf body) {
    return body.bytesBefore((byte) 0) < 0 ? "" : Frames.readRaw(body);
  }

  private static @Nullable Plan planOf(Session session, String rawName) {
    Statement statement = session.catalog.current(new Name(rawName));
    return rawName.isEmpty() ? session.unnamed.plan() : statement == null ? null : statement.plan();
  }

  /** Whether its first message drops the unnamed statement even if it fails. */
  boolean replacesUnnamed() {
    return replacesUnnamed;
  }

  boolean mayBeginTransaction() {
    return mayBeginTransaction;
  }

  boolean hasFollowers() {
    return hasFollowers;
  }
}
