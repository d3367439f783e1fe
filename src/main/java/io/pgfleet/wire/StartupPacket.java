package io.pgfleet.wire;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufUtil;
import java.nio.ByteBuffer;
import java.util.LinkedHashMap;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** The first message of a connection, which has a code in place of a type byte. */
public sealed interface StartupPacket {
  int PROTOCOL_3_0 = 3 << 16;
  int PROTOCOL_3_2 = PROTOCOL_3_0 | 2;
  int CANCEL_CODE = 80_877_102;
  int TLS_CODE = 80_877_103;
  int GSS_CODE = 80_877_104;

  /** PostgreSQL's own limit on the length of a startup packet. */
  int MAX_LENGTH = 10_004;

  record TlsRequest() implements StartupPacket {}

  record GssRequest() implements StartupPacket {}

  /** Asks to cancel the query of the session that was given this key. */
  record Cancel(ByteBuffer key) implements StartupPacket {}

  /** Starts a session. The parameters are raw strings, in the order sent. */
  record Startup(int version, Map<String, String> parameters) implements StartupPacket {}

  /** Reads the packet, or returns null if not all of it has arrived. */
  static @Nullable StartupPacket take(ByteBuf in) {
    if (in.readableBytes() < 4) {
      return null;
    }
    int length = in.getInt(in.readerIndex());
    if (length < 8 || length > MAX_LENGTH) {
      throw new ProtocolException("bad packet header");
    }
    if (in.readableBytes() < length) {
      return null;
    }
    int code = in.skipBytes(4).readInt();
    ByteBuf body = in.readSlice(length - 8);
    return switch (code) {
      case TLS_CODE -> new TlsRequest();
      case GSS_CODE -> new GssRequest();
      case CANCEL_CODE -> new Cancel(ByteBuffer.wrap(ByteBufUtil.getBytes(body)));
      default -> startup(code, body);
    };
  }

  private static Startup startup(int version, ByteBuf body) {
    if (version >>> 16 != 3) {
      throw new ProtocolException(
          "unsupported frontend protocol %d.%d: server supports 3.0 to 3.2"
              .formatted(version >>> 16, version & 0xFFFF));
    }
    Map<String, String> parameters = new LinkedHashMap<>();
    while (body.readableBytes() > 1 && body.getByte(body.readerIndex()) != 0) {
      parameters.put(Frames.readRaw(body), Frames.readRaw(body));
    }
    if (body.readableBytes() != 1 || body.readByte() != 0) {
      throw new ProtocolException(
          "invalid startup packet layout: expected terminator as last byte");
    }
    return new Startup(version, parameters);
  }

  static void writeStartup(ByteBuf out, Map<String, String> rawParameters) {
    int mark = out.writerIndex();
    out.writeInt(0).writeInt(PROTOCOL_3_0);
    rawParameters.forEach(
        (name, value) -> {
          Frames.writeRaw(out, name);
          Frames.writeRaw(out, value);
        });
    Frames.end(out.writeByte(0), mark);
  }

  static void writeTlsRequest(ByteBuf out) {
    out.writeInt(8).writeInt(TLS_CODE);
  }

  static void writeCancel(ByteBuf out, byte[] key) {
    out.writeInt(8 + key.length).writeInt(CANCEL_CODE).writeBytes(key);
  }
}
