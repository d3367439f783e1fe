package io.pgfleet.sql;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import io.netty.buffer.ByteBuf;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/** A statement's name, of which PostgreSQL compares the first 63 bytes. */
public final class StatementName implements Comparable<StatementName> {
  public static final int SIGNIFICANT = 63;

  private final byte[] bytes;
  private int length;

  /** Creates a reusable name for {@link #fill}, so that a lookup allocates nothing. */
  public StatementName() {
    bytes = new byte[SIGNIFICANT];
  }

  public StatementName(String raw) {
    bytes = raw.substring(0, Math.min(SIGNIFICANT, raw.length())).getBytes(ISO_8859_1);
    length = bytes.length;
  }

  public StatementName fill(ByteBuf in, int from, int to) {
    length = Math.min(SIGNIFICANT, to - from);
    in.getBytes(from, bytes, 0, length);
    return this;
  }

  /** Returns a copy that is safe to keep, because the next {@link #fill} does not change it. */
  public StatementName copy() {
    return new StatementName(toString());
  }

  public boolean startsWith(byte[] prefix) {
    return length >= prefix.length
        && Arrays.equals(bytes, 0, prefix.length, prefix, 0, prefix.length);
  }

  /** Ordering keeps a HashMap fast when the hashes of a client's names collide. */
  @Override
  public int compareTo(StatementName other) {
    return Arrays.compare(bytes, 0, length, other.bytes, 0, other.length);
  }

  /** Returns the name as a raw string. */
  @Override
  public String toString() {
    return new String(bytes, 0, length, ISO_8859_1);
  }

  @Override
  public boolean equals(@Nullable Object other) {
    return other instanceof StatementName that
        && Arrays.equals(bytes, 0, length, that.bytes, 0, that.length);
  }

  @Override
  public int hashCode() {
    int hash = 0;
    for (int i = 0; i < length; i++) {
      hash = hash * 31 + bytes[i];
    }
    return hash;
  }
}
