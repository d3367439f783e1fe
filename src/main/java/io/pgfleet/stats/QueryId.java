package io.pgfleet.stats;

import java.util.HexFormat;
import org.jspecify.annotations.Nullable;

/**
 * Names a shape by a digest of its whole text, the same in every database, on every node and after
 * a restart.
 */
public record QueryId(long digest) {
  /** Reads an id as the tables print it, in any letter case, and returns null if it is none. */
  public static @Nullable QueryId parse(String text) {
    return text.matches("\\p{XDigit}{16}")
        ? new QueryId(HexFormat.fromHexDigitsToLong(text))
        : null;
  }

  @Override
  public String toString() {
    return HexFormat.of().toHexDigits(digest);
  }
}
