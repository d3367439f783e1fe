package io.pgfleet.protocol;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import io.netty.buffer.ByteBuf;
import io.pgfleet.sql.SqlScan;
import io.pgfleet.sql.StatementName;
import io.pgfleet.sql.TransactionCommand;
import io.pgfleet.wire.Frames;
import io.pgfleet.wire.Frontend;
import java.util.HashMap;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** The first query or Sync group of a waiting client, as far as it has arrived. */
final class QueuedRequest {
  private boolean replacesUnnamed;
  private boolean mayBeginTransaction;

  private final boolean hasFollowers;

  /** What the first statement does, if it has arrived whole. */
  private @Nullable TransactionCommand firstCommand;

  private byte @Nullable [] firstSql;

  private boolean executes;
  private boolean hasSql;

  QueuedRequest(ClientSession session, ByteBuf buffered) {
    ByteBuf in = buffered.duplicate();
    byte type = 0;
    boolean whole = true;
    Map<String, byte[]> parsed = new HashMap<>();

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
        parsed.put(name, sql);
        runs(type == Frontend.QUERY && whole ? sql : null);
      } else if (type == Frontend.BIND) {
        String statement = string(body);
        StatementKey key = keyOf(session, statement);
        mayBeginTransaction |= key != null && key.beginsTransaction();
        runs(parsed.getOrDefault(statement, key == null ? new byte[0] : key.text));
      }
      if (type == Frontend.EXECUTE && firstCommand == null) {
        firstCommand = TransactionCommand.ORDINARY;
      }
      executes |= type == Frontend.QUERY || type == Frontend.EXECUTE;
      hasSql |= type != Frontend.CLOSE && type != Frontend.SYNC && type != Frontend.FLUSH;
    }
    // What has not been read may have anything behind it.
    hasFollowers =
        !whole
            || !Frontend.isAnsweredByReady(type)
            || (in.isReadable() && in.getByte(in.readerIndex()) != Frontend.TERMINATE);
  }

  private void runs(byte @Nullable [] sql) {
    if (firstCommand == null && sql != null) {
      firstCommand = TransactionCommand.of(sql, sql.length);
      firstSql = sql;
    }
  }

  /** Whether the first statement that the request runs is of this kind. */
  boolean startsWith(TransactionCommand command) {
    return executes && firstCommand == command;
  }

  /**
   * Whether the request does more than close statements, the errors of which drivers may ignore.
   */
  boolean hasSql() {
    return hasSql;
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

  /** Returns the text of the first statement that the request runs, if all of that has arrived. */
  byte @Nullable [] firstSql() {
    return executes ? firstSql : null;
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
