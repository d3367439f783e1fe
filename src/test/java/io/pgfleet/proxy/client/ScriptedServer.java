package io.pgfleet.proxy.client;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.netty.buffer.ByteBuf;
import io.pgfleet.fixture.Script;
import io.pgfleet.fixture.Wire;
import io.pgfleet.net.MemoryChannel;
import io.pgfleet.wire.Frames;
import io.pgfleet.wire.Message;
import java.util.ArrayList;
import java.util.List;

/**
 * One backend of a {@link MemoryNode}. It logs the node in and has no catalog, and the test gives
 * every other reply.
 */
final class ScriptedServer {
  static final Script READY = new Script().message('Z', 'I');

  final MemoryChannel channel = new MemoryChannel();
  private final MemoryNode node;
  private final List<String> requests = new ArrayList<>();
  private boolean started;
  private boolean working;

  ScriptedServer(MemoryNode node) {
    this.node = node;
  }

  /** The reply to a query that gives one row and leaves the server idle. */
  static Script row(String value) {
    return new Script()
        .message('D', (short) 1, value.length(), value.getBytes(UTF_8))
        .message('C', "SELECT 1")
        .message('Z', 'I');
  }

  static Script done(String tag, char status) {
    return new Script().message('C', tag).message('Z', status);
  }

  static Script error(String severity, String code) {
    return new Script().message('E', "S" + severity, "V" + severity, "C" + code, "Mscripted", "");
  }

  /** Reads what the node has written, and returns whether there was anything. */
  boolean step() {
    ByteBuf in = channel.written();
    int before = in.readerIndex();
    if (in.isReadable() && !started) {
      started = true;
      start(in.readSlice(in.readInt() - 4));
    }
    for (Message next = Frames.take(in, Integer.MAX_VALUE);
        next != null;
        next = Frames.take(in, Integer.MAX_VALUE)) {
      String text = next.type() == 'Q' ? " " + Frames.readText(next.body()) : "";
      if (text.contains("pg_db_role_setting")) {
        channel.receive(READY.bytes());
      } else if (next.type() != 'X') {
        working = true;
        requests.add((char) next.type() + text);
      }
    }
    if (channel.isOutputShutdown() && !working) {
      channel.hangUp();
    }
    return channel.step() || in.readerIndex() != before;
  }

  private void start(ByteBuf packet) {
    if (packet.readInt() != Wire.V3_0) {
      node.cancelled(this, packet.readInt());
      return;
    }
    channel.receive(
        new Script()
            .message('R', 0)
            .message('S', "client_encoding", "UTF8")
            .message('S', "TimeZone", "UTC")
            .message('K', node.loggedIn(this), 0)
            .message('Z', 'I')
            .bytes());
  }

  /** Returns the requests that have arrived since the last call. */
  List<String> requests() {
    List<String> arrived = List.copyOf(requests);
    requests.clear();
    return arrived;
  }

  void reply(Script replies) {
    reply(replies.bytes());
  }

  void reply(byte[] bytes) {
    working = false;
    channel.receive(bytes);
    node.settle();
  }

  void hangUp() {
    channel.hangUp();
    node.settle();
  }
}
