package io.pgfleet.wire;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;

import io.netty.buffer.ByteBuf;
import org.jspecify.annotations.Nullable;

/** The messages that a client sends: their types, and writers for those that we send ourselves. */
public final class Frontend {
  public static final byte QUERY = 'Q';
  public static final byte FUNCTION_CALL = 'F';
  public static final byte PARSE = 'P';
  public static final byte BIND = 'B';
  public static final byte DESCRIBE = 'D';
  public static final byte EXECUTE = 'E';
  public static final byte CLOSE = 'C';
  public static final byte FLUSH = 'H';
  public static final byte SYNC = 'S';
  public static final byte COPY_DATA = 'd';
  public static final byte COPY_DONE = 'c';
  public static final byte COPY_FAIL = 'f';
  public static final byte PASSWORD = 'p';
  public static final byte TERMINATE = 'X';

  /** The byte by which a Describe or a Close names a prepared statement rather than a portal. */
  public static final byte STATEMENT = 'S';

  private static final int FIRST_USER_OID = 16_384;

  private Frontend() {}

  public static void query(ByteBuf out, String sql) {
    int mark = Frames.begin(out, QUERY);
    Frames.writeText(out, sql);
    Frames.end(out, mark);
  }

  /** Writes a Parse with no parameter types. */
  public static void parse(ByteBuf out, String rawName, String sql) {
    int mark = Frames.begin(out, PARSE);
    Frames.writeRaw(out, rawName);
    Frames.writeText(out, sql);
    Frames.end(out.writeShort(0), mark);
  }

  /** Binds the unnamed statement to the unnamed portal, with one parameter in text. */
  public static void bind(ByteBuf out, String parameter) {
    byte[] value = parameter.getBytes(UTF_8);
    int mark = Frames.begin(out, BIND);
    out.writeZero(2).writeShort(0).writeShort(1).writeInt(value.length).writeBytes(value);
    Frames.end(out.writeShort(0), mark);
  }

  /** Binds a statement that has no parameters. */
  public static void bindNothing(ByteBuf out, String rawPortal, String rawName) {
    int mark = Frames.begin(out, BIND);
    Frames.writeRaw(out, rawPortal);
    Frames.writeRaw(out, rawName);
    Frames.end(out.writeZero(6), mark);
  }

  /** Returns parameter {@code $number} of the Bind at the reader index; null if NULL or absent. */
  public static @Nullable String boundValue(ByteBuf in, int number) {
    ByteBuf body =
        in.slice(
                in.readerIndex(),
                (int) Math.min(in.readableBytes(), 1L + in.getInt(in.readerIndex() + 1)))
            .skipBytes(Frames.HEADER);
    try {
      Frames.readRaw(body);
      Frames.readRaw(body);
      if (body.skipBytes(2 * body.readUnsignedShort()).readUnsignedShort() < number) {
        return null;
      }
      for (int before = number - 1; before > 0; before--) {
        body.skipBytes(Math.max(0, body.readInt()));
      }
      int length = body.readInt();
      return length < 0 || length > body.readableBytes()
          ? null
          : body.readCharSequence(length, ISO_8859_1).toString();
    } catch (IndexOutOfBoundsException e) {
      return null;
    }
  }

  /**
   * Returns the number of parameter values in the Bind at the reader index, or -1 if the count has
   * not arrived. {@code namesEnd} is the index of the zero byte that ends the statement's name.
   */
  public static int boundCount(ByteBuf in, int namesEnd) {
    int formats = namesEnd + 1;
    int count =
        formats + 2 > in.writerIndex() ? formats : formats + 2 + 2 * in.getUnsignedShort(formats);
    if (count + 2 > in.readerIndex() + 1L + in.getInt(in.readerIndex() + 1)) {
      throw new ProtocolException("insufficient data left in message");
    }
    return count + 2 > in.writerIndex() ? -1 : in.getUnsignedShort(count);
  }

  /**
   * Whether the Parse at the reader index gives any parameter a user-defined type. {@code index} is
   * where its list of types begins.
   */
  public static boolean hasUserTypes(ByteBuf in, int index) {
    int end = in.readerIndex() + 1 + in.getInt(in.readerIndex() + 1);
    for (int at = index + Short.BYTES; at + Integer.BYTES <= end; at += Integer.BYTES) {
      if (in.getUnsignedInt(at) >= FIRST_USER_OID) {
        return true;
      }
    }
    return false;
  }

  /** Writes an Execute with no row limit. */
  public static void execute(ByteBuf out, String rawPortal) {
    int mark = Frames.begin(out, EXECUTE);
    Frames.writeRaw(out, rawPortal);
    Frames.end(out.writeInt(0), mark);
  }

  /** Whether this message needs a server if sent between transactions. Throws if it is unknown. */
  public static boolean needsServer(byte type) {
    return switch (type) {
      case QUERY, FUNCTION_CALL, PARSE, BIND, DESCRIBE, EXECUTE, CLOSE, SYNC -> true;
      case FLUSH, COPY_DATA, COPY_DONE, COPY_FAIL, TERMINATE -> false;
      default -> throw unknown(type);
    };
  }

  public static ProtocolException unknown(byte type) {
    return new ProtocolException("invalid frontend message type " + (type & 0xFF));
  }

  /** Writes a Describe or a Close, according to {@code type}, for a prepared statement. */
  public static void describeOrClose(ByteBuf out, byte type, String rawName) {
    int mark = Frames.begin(out, type);
    Frames.writeRaw(out.writeByte(STATEMENT), rawName);
    Frames.end(out, mark);
  }

  public static void closePortal(ByteBuf out, String rawName) {
    int mark = Frames.begin(out, CLOSE);
    Frames.writeRaw(out.writeByte('P'), rawName);
    Frames.end(out, mark);
  }

  public static void password(ByteBuf out, byte[] body) {
    out.writeByte(PASSWORD).writeInt(4 + body.length).writeBytes(body);
  }

  /** Whether the server's answer to a message of this type ends with a ReadyForQuery. */
  public static boolean isAnsweredByReady(byte type) {
    return type == QUERY || type == SYNC || type == FUNCTION_CALL;
  }

  /** Whether the buffer, which holds at least a header, begins with a Sync. */
  public static boolean isSync(ByteBuf in) {
    return in.getByte(in.readerIndex()) == SYNC && in.getInt(in.readerIndex() + 1) == Integer.BYTES;
  }
}
