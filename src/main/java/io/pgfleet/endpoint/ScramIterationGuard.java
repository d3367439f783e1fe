package io.pgfleet.endpoint;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import io.netty.buffer.ByteBuf;
import io.netty.channel.ChannelHandlerContext;
import io.netty.handler.codec.ByteToMessageDecoder;
import io.pgfleet.auth.Secret;
import io.pgfleet.wire.Backend;
import io.pgfleet.wire.ErrorOrNotice;
import io.pgfleet.wire.Frames;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * Reads a health connection's login ahead of Vert.x's client, and turns a SCRAM challenge with too
 * many iterations into an error. That client has no limit of its own, and derives its key on the
 * control loop, which a server could so stop for many minutes.
 */
final class ScramIterationGuard extends ByteToMessageDecoder {
  private static final int MAX_MESSAGE_BYTES = 1 << 20;
  private static final Pattern CHALLENGE = Pattern.compile("(?s)[^,]*,[^,]*,i=([0-9]{1,9})(,.*)?");

  /** Whether the one byte that answers the request for TLS is still to come. */
  private boolean awaitsTlsAnswer;

  ScramIterationGuard(boolean asksForTls) {
    awaitsTlsAnswer = asksForTls;
  }

  @Override
  protected void decode(ChannelHandlerContext context, ByteBuf in, List<Object> out) {
    if (awaitsTlsAnswer) {
      awaitsTlsAnswer = false;
      out.add(in.readRetainedSlice(in.readableBytes()));
      return;
    }
    if (in.readableBytes() < Frames.HEADER) {
      return;
    }
    int length = in.getInt(in.readerIndex() + 1);
    if (length < Integer.BYTES || length > MAX_MESSAGE_BYTES) {
      in.skipBytes(in.readableBytes());
      out.add(error(context, "the server's answer is not PostgreSQL's protocol"));
      return;
    }
    if (in.readableBytes() <= length) {
      return;
    }
    ByteBuf message = in.readSlice(1 + length);
    out.add(
        isTooCostly(message)
            ? error(
                context,
                "the server's SCRAM challenge is malformed, or asks for over "
                    + Secret.MAX_SERVER_ITERATIONS
                    + " iterations")
            : message.retain());
    if (message.getByte(0) == Backend.READY) {
      context.pipeline().remove(this);
    }
  }

  private static boolean isTooCostly(ByteBuf message) {
    int start = Frames.HEADER + Integer.BYTES;
    if (message.getByte(0) != Backend.AUTHENTICATION
        || message.readableBytes() < start
        || message.getInt(Frames.HEADER) != Backend.AUTH_SASL_CONTINUE) {
      return false;
    }
    Matcher challenge =
        CHALLENGE.matcher(message.toString(start, message.readableBytes() - start, ISO_8859_1));
    return !challenge.matches()
        || Integer.parseInt(challenge.group(1)) > Secret.MAX_SERVER_ITERATIONS;
  }

  private static ByteBuf error(ChannelHandlerContext context, String text) {
    ByteBuf buffer = context.alloc().buffer();
    ErrorOrNotice.of("FATAL", ErrorOrNotice.PROTOCOL_VIOLATION, text).write(buffer);
    return buffer;
  }
}
