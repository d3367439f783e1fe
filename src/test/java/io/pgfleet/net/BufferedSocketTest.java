package io.pgfleet.net;

import static org.assertj.core.api.Assertions.assertThat;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.netty.buffer.UnpooledByteBufAllocator;
import io.netty.channel.embedded.EmbeddedChannel;
import io.pgfleet.wire.Backend;
import org.junit.jupiter.api.Test;

class BufferedSocketTest {
  @Test
  void whatIsWrittenToAClientThatHasLeftHoldsNoBuffer() {
    EmbeddedChannel channel = new EmbeddedChannel();
    UnpooledByteBufAllocator allocator = new UnpooledByteBufAllocator(true);
    channel.config().setAllocator(allocator);
    BufferedSocket socket = new BufferedSocket(channel);
    channel.pipeline().addLast(socket);
    channel.close();

    ByteBuf fromServer = Unpooled.buffer().writeZero(100);
    Backend.ready(socket.buffer(), Backend.IDLE);
    socket.forward(fromServer, 0, 100);

    assertThat(fromServer.refCnt()).isOne();
    assertThat(allocator.metric().usedDirectMemory() + allocator.metric().usedHeapMemory())
        .isZero();
  }
}
