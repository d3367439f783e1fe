package io.pgfleet.session;

import static org.assertj.core.api.Assertions.assertThat;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.pgfleet.config.Assignment;
import io.pgfleet.config.Config;
import io.pgfleet.config.PoolMode;
import io.pgfleet.config.Section;
import io.pgfleet.config.SessionState;
import io.pgfleet.stats.Counters;
import io.pgfleet.wire.Frames;
import io.pgfleet.wire.Outbox;
import io.pgfleet.wire.ProtocolException;
import java.util.List;

/** Framing in both directions. The input is pieces of a side, a length and so many bytes. */
public final class ConversationFuzz {
  private static final Config CONFIG =
      Config.of(
          "fuzz",
          List.of(new Assignment(Section.PGBOUNCER, "max_prepared_statements", "2", "fuzz")));

  private ConversationFuzz() {}

  private record Written(ByteBuf buffer) implements Outbox {
    @Override
    public void forward(ByteBuf source, int index, int length) {
      buffer.writeBytes(source, index, length);
    }
  }

  public static void fuzzerTestOneInput(byte[] input) {
    LinkTerms terms = LinkTerms.of(CONFIG, PoolMode.TRANSACTION, SessionState.PRESERVE);
    Written toServer = new Written(Unpooled.buffer());
    Conversation talk = new Conversation(toServer, terms, new ServerParameters(CONFIG));
    Session session = new Session(Parameters.NONE, Parameters.NONE);
    talk.link(session, new Written(Unpooled.buffer()), terms, new Counters());
    ByteBuf fromClient = Unpooled.buffer();
    ByteBuf fromServer = Unpooled.buffer();
    try {
      for (ByteBuf pieces = Unpooled.wrappedBuffer(input); pieces.readableBytes() >= 2; ) {
        (pieces.readByte() % 2 == 0 ? fromClient : fromServer)
            .writeBytes(pieces, Math.min(pieces.readUnsignedByte(), pieces.readableBytes()));
        talk.fromServer(fromServer, 0);
        talk.fromClient(fromClient, false, 0);
      }
    } catch (ProtocolException | IndexOutOfBoundsException closesTheConnection) {
      return;
    }
    // Whatever came in, what went to the server is whole messages.
    while (talk.canTellServer() && toServer.buffer.isReadable()) {
      assertThat(Frames.take(toServer.buffer, Integer.MAX_VALUE)).isNotNull();
    }
  }
}
