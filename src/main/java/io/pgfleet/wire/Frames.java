package io.pgfleet.wire;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;

import io.netty.buffer.ByteBuf;
import org.jspecify.annotations.Nullable;

/** The frame around every message: a type byte, then a length that counts itself and the body. */
public final class Frames {
  /** The length of a message's header. */
  public static final int HEADER = 5;

  private Frames() {}

  /** Returns the body length of the message at the reader index. Its header must have arrived. */
  public static int bodyLength(ByteBuf in, long maxMessage) {
    return bodyLength(in, in.readerIndex(), maxMessage);
  }

  public static int bodyLength(ByteBuf in, int index, long maxMessage) {
    int length = in.getInt(index + 1);
    if (length < 4 || length > maxMessage || length == Integer.MAX_VALUE) {
      throw new ProtocolException("bad packet header");
    }
    return length - 4;
  }

  /** Reads the next message; null if it is incomplete. The body is a slice of {@code in}. */
  public static @Nullable Message take(ByteBuf in, int maxMessage) {
    if (in.readableBytes() < HEADER) {
      return null;
    }
    int length = bodyLength(in, maxMessage);
    if (in.readableBytes() < HEADER + length) {
      return null;
    }
    byte type = in.readByte();
    return new Message(type, in.skipBytes(4).readSlice(length));
  }

  /** Returns {@code body}, or throws if it has fewer than {@code bytes} bytes left to read. */
  public static ByteBuf atLeast(ByteBuf body, int bytes) {
    if (body.readableBytes() < bytes) {
      throw new ProtocolException("insufficient data left in message");
    }
    return body;
  }

  /** Starts a message, and gives the mark that {@link #end} needs. */
  public static int begin(ByteBuf out, byte type) {
    int mark = out.writeByte(type).writerIndex();
    out.writeInt(0);
    return mark;
  }

  public static void end(ByteBuf out, int mark) {
    out.setInt(mark, out.writerIndex() - mark);
  }

  /** Writes a message that has no body. */
  public static void empty(ByteBuf out, byte type) {
    out.writeByte(type).writeInt(4);
  }

  /** Writes text as UTF-8, with its terminator. */
  public static void writeText(ByteBuf out, String text) {
    out.writeCharSequence(text, UTF_8);
    out.writeByte(0);
  }

  /** Writes a string that {@link #readRaw} gave, with its terminator. */
  public static void writeRaw(ByteBuf out, String raw) {
    out.writeCharSequence(raw, ISO_8859_1);
    out.writeByte(0);
  }

  /** Reads a terminated string as UTF-8. */
  public static String readText(ByteBuf in) {
    return text(readRaw(in));
  }

  /** Reads a terminated string as one char per byte, which keeps it whole in any encoding. */
  public static String readRaw(ByteBuf in) {
    int length = terminator(in, in.readerIndex(), in.writerIndex()) - in.readerIndex();
    String raw = in.readCharSequence(length, ISO_8859_1).toString();
    in.skipBytes(1);
    return raw;
  }

  /** Decodes a raw string (one char per byte) as UTF-8. */
  public static String text(String raw) {
    return new String(raw.getBytes(ISO_8859_1), UTF_8);
  }

  /** Encodes text as UTF-8, and returns the bytes as a raw string (one char per byte). */
  public static String raw(String text) {
    return new String(text.getBytes(UTF_8), ISO_8859_1);
  }

  /** Like {@link #terminator}, but returns {@code limit} if the string has not ended by then. */
  public static int terminatorOrLimit(ByteBuf in, int from, int limit) {
    int index = from < limit ? in.indexOf(from, limit, (byte) 0) : -1;
    return index < 0 ? limit : index;
  }

  /** The index of the zero byte that ends the string at {@code from}. */
  public static int terminator(ByteBuf in, int from, int limit) {
    int index = terminatorOrLimit(in, from, limit);
    if (index == limit) {
      throw new ProtocolException("invalid string in message");
    }
    return index;
  }

  /** Lowers only the ASCII letters of a raw string, as PostgreSQL does in a multi-byte encoding. */
  public static String fold(String raw) {
    char[] chars = raw.toCharArray();
    for (int i = 0; i < chars.length; i++) {
      chars[i] = chars[i] >= 'A' && chars[i] <= 'Z' ? (char) (chars[i] + ' ') : chars[i];
    }
    return new String(chars);
  }
}
