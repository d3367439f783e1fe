package io.pgfleet.session;

import java.util.Arrays;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import org.jspecify.annotations.Nullable;

/**
 * A statement's text, kept once however many clients have prepared it, and counted against one
 * limit for the node. Any thread may use it.
 */
final class Text {
  private static final long MOST_BYTES = Runtime.getRuntime().maxMemory() / 4;

  /** About what a name, its entry and its statement take in a client's catalog. */
  private static final int HOLDER_BYTES = 200;

  private static final Interner<Text> ALL = new Interner<>();
  private static final AtomicLong HELD = new AtomicLong();

  final byte[] bytes;
  private final int hash;
  private final AtomicInteger holders = new AtomicInteger();

  private Text(byte[] bytes) {
    this.bytes = bytes;
    hash = Arrays.hashCode(bytes);
  }

  static Text of(byte[] bytes) {
    return ALL.intern(new Text(bytes));
  }

  static boolean hasRoomFor(int length) {
    return HELD.get() + length <= MOST_BYTES;
  }

  void hold() {
    HELD.addAndGet(HOLDER_BYTES + (holders.getAndIncrement() == 0 ? bytes.length : 0));
  }

  void release() {
    HELD.addAndGet(-HOLDER_BYTES - (holders.decrementAndGet() == 0 ? bytes.length : 0));
  }

  /** Whether any client has a statement with this text. */
  boolean isHeld() {
    return holders.get() > 0;
  }

  @Override
  public boolean equals(@Nullable Object other) {
    return other instanceof Text that && hash == that.hash && Arrays.equals(bytes, that.bytes);
  }

  @Override
  public int hashCode() {
    return hash;
  }
}
