package io.pgfleet.stats;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.pgfleet.common.Digests;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.nio.ByteOrder;
import java.util.Arrays;
import java.util.concurrent.ThreadLocalRandom;
import org.apache.commons.lang3.ArrayUtils;
import org.jspecify.annotations.Nullable;

/** Identifies a shape by its database, the start of its text, and a hash of the whole text. */
final class ShapeKey {
  private static final int MAX_KEPT = 1024;
  private static final VarHandle LONGS =
      MethodHandles.byteArrayViewVarHandle(long[].class, ByteOrder.LITTLE_ENDIAN);

  /** The seed is secret, so that no client can choose texts whose hashes collide. */
  private static final long SEED = ThreadLocalRandom.current().nextLong();

  private static final long FACTOR = ThreadLocalRandom.current().nextLong() | 1;

  String database = "";
  private byte[] bytes = {};
  private int length;
  private long hash;

  /** A digest of the whole text, which is the same in every process. A probe has none. */
  private long id;

  /** Points this key at the caller's text without a copy, so that a lookup allocates nothing. */
  ShapeKey fill(String name, byte[] text, int count) {
    database = name;
    bytes = text;
    length = count;
    long sum = SEED;
    int at = 0;
    for (; at + Long.BYTES <= count; at += Long.BYTES) {
      sum = mix(sum ^ (long) LONGS.get(text, at));
    }
    long tail = 0;
    for (; at < count; at++) {
      tail = tail << Byte.SIZE | (text[at] & 0xFF);
    }
    hash = mix(sum ^ tail);
    return this;
  }

  private static long mix(long value) {
    return (value * FACTOR) ^ Math.multiplyHigh(value, FACTOR);
  }

  /** Returns an equal key that has its own copy of the text. */
  ShapeKey copy() {
    ShapeKey own = new ShapeKey();
    own.database = database;
    own.bytes = Arrays.copyOf(bytes, kept());
    own.length = length;
    own.hash = hash;
    own.id = Digests.of(Arrays.copyOf(bytes, length));
    return own;
  }

  void clear() {
    bytes = ArrayUtils.EMPTY_BYTE_ARRAY;
    length = 0;
  }

  private int kept() {
    return Math.min(length, MAX_KEPT);
  }

  @Nullable QueryId id() {
    return length == 0 ? null : new QueryId(id);
  }

  @Nullable String text() {
    return length == 0
        ? null
        : new String(bytes, 0, kept(), UTF_8) + (length > MAX_KEPT ? "..." : "");
  }

  @Override
  public boolean equals(@Nullable Object other) {
    return other instanceof ShapeKey that
        && hash == that.hash
        && length == that.length
        && database.equals(that.database)
        && Arrays.equals(bytes, 0, kept(), that.bytes, 0, kept());
  }

  @Override
  public int hashCode() {
    return Long.hashCode(hash) ^ database.hashCode();
  }
}
