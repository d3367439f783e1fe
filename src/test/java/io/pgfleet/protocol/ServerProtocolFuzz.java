package io.pgfleet.protocol;

import static org.assertj.core.api.Assertions.assertThat;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.pgfleet.catalog.CatalogWatch;
import io.pgfleet.config.Assignment;
import io.pgfleet.config.Config;
import io.pgfleet.config.PoolMode;
import io.pgfleet.config.Section;
import io.pgfleet.config.SessionState;
import io.pgfleet.config.Target;
import io.pgfleet.memory.MemoryAccount;
import io.pgfleet.memory.MemoryHolder;
import io.pgfleet.parameters.Parameters;
import io.pgfleet.parameters.ServerParameters;
import io.pgfleet.stats.Counters;
import io.pgfleet.wire.Frames;
import io.pgfleet.wire.MessageSink;
import io.pgfleet.wire.ProtocolException;
import java.util.List;

/**
 * Framing in both directions. The input is pieces of a side, a length and so many bytes. Whatever
 * comes in, each side gets whole messages, and the client only those that it can have asked for.
 */
public final class ServerProtocolFuzz {
  private static final Config CONFIG =
      Config.of(
          "fuzz",
          List.of(new Assignment(Section.PGBOUNCER, "max_prepared_statements", "2", "fuzz")));

  private ServerProtocolFuzz() {}

  private record Written(ByteBuf buffer) implements MessageSink {
    @Override
    public void forward(ByteBuf source, int index, int length) {
      buffer.writeBytes(source, index, length);
    }
  }

  public static void fuzzerTestOneInput(byte[] input) {
    RelaySettings settings =
        RelaySettings.of(CONFIG, PoolMode.TRANSACTION, SessionState.PRESERVE, Target.READ_WRITE);
    Written toServer = new Written(Unpooled.buffer());
    ServerProtocol protocol =
        new ServerProtocol(
            toServer,
            settings,
            new ServerParameters(CONFIG, settings.state()),
            new CatalogWatch(() -> {}, 0));
    ClientSession session =
        new ClientSession(
            Parameters.NONE, Parameters.NONE, new MemoryHolder(MemoryAccount.NODE, null));
    Written toClient = new Written(Unpooled.buffer());
    protocol.link(session, toClient, settings, new Counters());
    ByteBuf fromClient = Unpooled.buffer();
    ByteBuf fromServer = Unpooled.buffer();
    try {
      for (ByteBuf pieces = Unpooled.wrappedBuffer(input); pieces.readableBytes() >= 2; ) {
        (pieces.readByte() % 2 == 0 ? fromClient : fromServer)
            .writeBytes(pieces, Math.min(pieces.readUnsignedByte(), pieces.readableBytes()));
        protocol.fromServer(fromServer, 0);
        protocol.fromClient(fromClient, false, 0);
      }
    } catch (ProtocolException closesTheConnection) {
      assertThat(closesTheConnection).message().isNotBlank();
      return;
    } finally {
      session.end();
    }
    String sent = types(toServer.buffer, protocol.canTellServer());
    String heard = types(toClient.buffer, protocol.canTellClient());
    String asked = types(fromClient.slice(0, fromClient.readerIndex()), false);
    assertThat(sent).matches("[QFPBDECHSdcf]*");
    assertThat(count(heard, "Z")).as("ReadyForQuery").isLessThanOrEqualTo(count(asked, "QFS"));
    assertThat(count(heard, "1")).as("ParseComplete").isLessThanOrEqualTo(count(asked, "P"));
    assertThat(count(heard, "2")).as("BindComplete").isLessThanOrEqualTo(count(asked, "B"));
    assertThat(count(heard, "3")).as("CloseComplete").isLessThanOrEqualTo(count(asked, "C"));
  }

  /** The type of each message, also of one that has only begun, unless all must be whole. */
  private static String types(ByteBuf messages, boolean whole) {
    StringBuilder types = new StringBuilder();
    while (messages.isReadable()) {
      types.append((char) messages.getUnsignedByte(messages.readerIndex()));
      if (Frames.take(messages, Integer.MAX_VALUE) == null) {
        assertThat(whole).as("the last message is cut off").isFalse();
        break;
      }
    }
    return types.toString();
  }

  private static long count(String types, String wanted) {
    return types.chars().filter(type -> wanted.indexOf(type) >= 0).count();
  }
}
