package io.pgfleet.protocol;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.pgfleet.memory.MemoryAccount;
import io.pgfleet.parameters.LiteralSettings;
import io.pgfleet.sql.SqlFindings;
import io.pgfleet.stats.Shape;
import org.jspecify.annotations.Nullable;

/** A client's unnamed statement, as last confirmed. The array is reused, to make no garbage. */
final class UnnamedStatement {
  /**
   * A longer statement is not kept, so its client keeps the server connection until it has bound
   * the statement.
   */
  static final int MAX_BYTES = 1 << 20;

  private static final int SMALL = 1024;
  private static final byte[] EMPTY = {};

  /** Counts the client's unnamed statements; 0 while it has none. */
  long version;

  SqlFindings findings = SqlFindings.NONE;

  /** The shape by which the catalog judges a Bind, or null if there is no statement. */
  @Nullable Shape shape;

  /** Set if the client has had it described, and so relies on its columns. */
  @Nullable StatementKey described;

  /** The settings by which the server read the statement's literals. */
  LiteralSettings literalSettings = LiteralSettings.DEFAULT;

  /** Whether it has been bound, after which drivers parse anew rather than use it again. */
  boolean used;

  /** Whether its text was dropped for want of memory. */
  boolean wasShed;

  private @Nullable StatementKey undescribed;
  private long findingsBytes;
  private long serial;
  private byte[] body = EMPTY;
  private int length;

  /** Keeps what followed the name in a Parse; a length of 0 says that it was too long to keep. */
  void set(
      ByteBuf from, int bodyLength, SqlFindings found, Shape ofText, LiteralSettings readUnder) {
    if (body.length < bodyLength || (body.length > SMALL && body.length > 4 * bodyLength)) {
      body = new byte[bodyLength];
    }
    from.readBytes(body, 0, bodyLength);
    length = bodyLength;
    findings = found;
    shape = ofText;
    literalSettings = readUnder;
    described = null;
    undescribed = null;
    findingsBytes = found.bytes();
    wasShed = false;
    version = ++serial;
  }

  void clear() {
    version = 0;
    shape = null;
    findings = SqlFindings.NONE;
    findingsBytes = 0;
    wasShed = false;
    dropText();
  }

  void shed() {
    if (used && bytes() - findingsBytes >= MemoryAccount.LARGE_BYTES) {
      wasShed = true;
      dropText();
    }
  }

  private void dropText() {
    length = 0;
    described = null;
    undescribed = null;
    body = body.length > SMALL ? EMPTY : body;
  }

  long bytes() {
    long columns = described == null || described.columns == null ? 0 : described.columns.length;
    return body.length
        + findingsBytes
        + columns
        + (described == null && undescribed == null ? 0 : length);
  }

  /** Returns the statement's key, or null if there is no statement or its text was not kept. */
  @Nullable StatementKey key() {
    if (described != null || length == 0) {
      return described;
    }
    if (undescribed == null) {
      undescribed = StatementKey.parsed(Unpooled.wrappedBuffer(body), 0, length);
    }
    return undescribed;
  }
}
