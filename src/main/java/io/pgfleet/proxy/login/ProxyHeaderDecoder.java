package io.pgfleet.proxy.login;

import static java.util.Objects.requireNonNull;

import io.netty.buffer.ByteBuf;
import io.netty.channel.ChannelHandlerContext;
import io.netty.handler.codec.haproxy.HAProxyMessage;
import io.netty.handler.codec.haproxy.HAProxyMessageDecoder;
import io.netty.handler.codec.haproxy.HAProxyProxiedProtocol;
import io.netty.util.NetUtil;
import java.net.InetSocketAddress;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Netty's decoder of one PROXY header. It works on the socket's own inbox instead of standing in
 * the pipeline, so the header's bytes count as the client's memory and what follows stays in place.
 */
final class ProxyHeaderDecoder extends HAProxyMessageDecoder {
  /** Enough to tell either version from a startup message and from a TLS record. */
  static final int SIGNATURE_BYTES = 4;

  /** "PROX", and the first four bytes of version 2's signature. */
  private static final int TEXT_SIGNATURE = 0x50524F58;

  private static final int BINARY_SIGNATURE = 0x0D0A0D0A;

  static boolean isAtHeader(ByteBuf in) {
    int first = in.readableBytes() < SIGNATURE_BYTES ? 0 : in.getInt(in.readerIndex());
    return first == TEXT_SIGNATURE || first == BINARY_SIGNATURE;
  }

  /**
   * Takes the header, and gives the client's address; null until all of it has arrived. A header
   * that names no TCP client, as that of a health check, gives the sender's.
   */
  @Nullable InetSocketAddress take(
      ChannelHandlerContext context, ByteBuf in, InetSocketAddress sender) throws Exception {
    List<Object> decoded = new ArrayList<>(1);
    decode(context, in, decoded);
    if (decoded.isEmpty()) {
      return null;
    }
    HAProxyMessage header = (HAProxyMessage) decoded.get(0);
    try {
      HAProxyProxiedProtocol protocol = header.proxiedProtocol();
      return protocol == HAProxyProxiedProtocol.TCP4 || protocol == HAProxyProxiedProtocol.TCP6
          ? new InetSocketAddress(
              requireNonNull(NetUtil.createInetAddressFromIpAddressString(header.sourceAddress())),
              header.sourcePort())
          : sender;
    } finally {
      header.release();
    }
  }
}
