package io.pgfleet.protocol;

import io.pgfleet.common.Interner;
import io.pgfleet.memory.SharedBytes;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/** A statement's text, kept once however many clients have prepared it. Any thread may use it. */
final class StatementText {
  private static final Interner<StatementText> ALL = new Interner<>();

  final byte[] bytes;
  final SharedBytes memory;
  private final int hash;

  private StatementText(byte[] bytes) {
    this.bytes = bytes;
    memory = new SharedBytes(bytes.length);
    hash = Arrays.hashCode(bytes);
  }

  static StatementText of(byte[] bytes) {
    return ALL.intern(new StatementText(bytes));
  }

  @Override
  public boolean equals(@Nullable Object other) {
    return other instanceof StatementText that
        && hash == that.hash
        && Arrays.equals(bytes, that.bytes);
  }

  @Override
  public int hashCode() {
    return hash;
  }
}
