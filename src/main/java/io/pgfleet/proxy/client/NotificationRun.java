package io.pgfleet.proxy.client;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufUtil;
import io.netty.buffer.Unpooled;
import io.pgfleet.memory.MemoryAccount;
import io.pgfleet.memory.SharedBytes;
import io.pgfleet.wire.Backend;
import io.pgfleet.wire.Frames;
import io.pgfleet.wire.ProtocolException;
import java.nio.charset.Charset;

/** Consecutive notifications of one channel, as whole messages in UTF-8, for all listeners. */
final class NotificationRun {
  /** About what its objects take. */
  private static final int OWN_BYTES = 150;

  final String channel;
  final SharedBytes memory;

  /** Each listener's part of the memory. */
  final int share;

  private final byte[] messages;

  /** Makes a run whose memory each of the listeners must release. */
  NotificationRun(String channel, byte[] messages, int listeners) {
    this.channel = channel;
    this.messages = messages;
    memory = new SharedBytes(OWN_BYTES + messages.length);
    share = memory.hold(MemoryAccount.NODE, listeners);
  }

  int length() {
    return messages.length;
  }

  void write(ByteBuf out, String encoding) {
    if (encoding.equals("UTF8") || encoding.equals("SQL_ASCII")) {
      out.writeBytes(messages);
      return;
    }
    for (ByteBuf in = Unpooled.wrappedBuffer(messages); in.isReadable(); ) {
      ByteBuf body = requireNonNull(Frames.take(in, Integer.MAX_VALUE)).body();
      int pid = body.readInt();
      byte[] text = encoded(ByteBufUtil.getBytes(body), encoding);
      int mark = Frames.begin(out, Backend.NOTIFICATION);
      Frames.end(out.writeInt(pid).writeBytes(text), mark);
    }
  }

  private static byte[] encoded(byte[] utf8, String encoding) {
    String text = new String(utf8, UTF_8);
    if (text.length() == utf8.length) {
      return utf8;
    }
    String name = encoding.replace("WIN", "cp").replace("KOI8", "KOI8-");
    if (!Charset.isSupported(name) || !Charset.forName(name).newEncoder().canEncode(text)) {
      throw new ProtocolException("a notification cannot be converted to " + encoding);
    }
    return text.getBytes(Charset.forName(name));
  }
}
