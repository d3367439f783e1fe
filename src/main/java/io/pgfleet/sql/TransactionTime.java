package io.pgfleet.sql;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;

/**
 * Finds the words by which SQL or a value can ask for the time at which its transaction began. It
 * does not lex, since {@code 'now'} counts in a literal and in a Bind too.
 */
public final class TransactionTime {
  private static final String[] WORDS = {
    "now",
    "today",
    "tomorrow",
    "yesterday",
    "localtime",
    "localtimestamp",
    "current_date",
    "current_time",
    "current_timestamp",
    "transaction_timestamp"
  };

  /** This function counts from today. It is also a common name of a column. */
  private static final String AGE = "age";

  private TransactionTime() {}

  public static boolean isMentionedIn(byte[] text) {
    return isMentionedIn(Unpooled.wrappedBuffer(text), 0, text.length);
  }

  public static boolean isMentionedIn(ByteBuf in, int from, int to) {
    int start = from;
    for (int at = from; at <= to; at++) {
      if (at == to || !isInWord(in.getByte(at))) {
        if (at - start >= AGE.length() && isTimeWord(in, start, at, to)) {
          return true;
        }
        start = at + 1;
      }
    }
    return false;
  }

  /** Digits do not count, since a date and a time can run together: {@code today10:00}. */
  private static boolean isInWord(byte c) {
    return ((c | 0x20) >= 'a' && (c | 0x20) <= 'z') || c == '_';
  }

  private static boolean isTimeWord(ByteBuf in, int start, int end, int limit) {
    for (String word : WORDS) {
      if (equals(in, start, end, word)) {
        return true;
      }
    }
    return equals(in, start, end, AGE) && mayBeCall(in, end, limit);
  }

  private static boolean equals(ByteBuf in, int start, int end, String word) {
    boolean same = end - start == word.length();
    for (int i = 0; same && i < word.length(); i++) {
      same = (in.getByte(start + i) | 0x20) == (word.charAt(i) | 0x20);
    }
    return same;
  }

  /** Whether a bracket comes next, or a comment that could hide one. */
  private static boolean mayBeCall(ByteBuf in, int from, int limit) {
    int at = from;
    while (at < limit && (in.getUnsignedByte(at) <= ' ' || in.getByte(at) == '"')) {
      at++;
    }
    return at < limit && "(/-".indexOf(in.getByte(at)) >= 0;
  }
}
