package io.pgfleet.proxy.login;

import io.netty.buffer.ByteBuf;
import io.netty.channel.ChannelHandlerContext;
import io.netty.handler.codec.ByteToMessageDecoder;
import java.net.InetSocketAddress;
import java.util.List;

/** Drops the PROXY header that some balancers put before an HTTP health check, if there is one. */
public final class OptionalProxyHeader extends ByteToMessageDecoder {
  private final ProxyHeaderDecoder decoder = new ProxyHeaderDecoder();

  @Override
  protected void decode(ChannelHandlerContext context, ByteBuf in, List<Object> out)
      throws Exception {
    if (in.readableBytes() >= ProxyHeaderDecoder.SIGNATURE_BYTES
        && (!ProxyHeaderDecoder.isAtHeader(in)
            || decoder.take(context, in, (InetSocketAddress) context.channel().remoteAddress())
                != null)) {
      context.pipeline().remove(this);
    }
  }
}
