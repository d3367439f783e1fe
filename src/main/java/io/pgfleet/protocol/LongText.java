package io.pgfleet.protocol;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import io.netty.buffer.ByteBuf;
import io.pgfleet.sql.SettingSearch;
import io.pgfleet.wire.Frames;
import io.pgfleet.wire.MessageSink;

/**
 * Passes a message that is too long to scan on to the server, and searches it for the names of
 * custom settings on the way.
 */
final class LongText implements MessageSink {
  private final ProtocolState protocol;
  private final SettingSearch search = new SettingSearch();
  private long left;

  LongText(ProtocolState protocol, int bodyLength) {
    this.protocol = protocol;
    left = (long) Frames.HEADER + bodyLength;
  }

  @Override
  public ByteBuf buffer() {
    return protocol.toServer().buffer();
  }

  @Override
  public void forward(ByteBuf source, int index, int length) {
    protocol.toServer().forward(source, index, length);
    left -= length;
    if (protocol.settings().followsSql()) {
      protocol
          .possibleChanges()
          .raise(search.take(source.toString(index, length, ISO_8859_1), left == 0), null);
    }
  }
}
