package io.pgfleet.cli;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.pgfleet.fixture.Unchecked;
import io.pgfleet.wire.Backend;
import io.pgfleet.wire.ErrorOrNotice;
import io.pgfleet.wire.Frontend;
import java.io.DataInputStream;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.Test;
import picocli.CommandLine;

class RemoteTest {
  @Test
  void aConnectionIsClosedAfterItsCommandFails() throws Exception {
    try (ServerSocket console = new ServerSocket(0, 1, InetAddress.getByName("127.0.0.1"))) {
      CompletableFuture<Byte> next =
          CompletableFuture.supplyAsync(() -> Unchecked.get(() -> refuseCommands(console)));
      Remote remote =
          CommandLine.populateCommand(
              new Remote(),
              "--to",
              "postgresql://admin:secret@127.0.0.1:" + console.getLocalPort() + "?sslmode=disable");

      assertThatThrownBy(() -> remote.ask("SHOW FLEET NODES")).hasMessage("no fleet");

      assertThat(next.get(10, TimeUnit.SECONDS)).isEqualTo(Frontend.TERMINATE);
    }
  }

  /** Admits a client and fails its SHOW commands. Returns the first type that is not a query. */
  private static byte refuseCommands(ServerSocket console) throws IOException {
    try (Socket client = console.accept()) {
      DataInputStream in = new DataInputStream(client.getInputStream());
      in.skipNBytes(in.readInt() - 4L);
      ByteBuf out = Unpooled.buffer();
      Backend.authentication(out, Backend.AUTH_OK, new byte[0]);
      Backend.parameterStatus(out, "server_version", "17.0");
      while (true) {
        Backend.ready(out, Backend.IDLE);
        out.readBytes(client.getOutputStream(), out.readableBytes());
        byte type = in.readByte();
        if (type != Frontend.QUERY) {
          return type;
        }
        if (new String(in.readNBytes(in.readInt() - 4), UTF_8).startsWith("SHOW")) {
          ErrorOrNotice.error(ErrorOrNotice.PROTOCOL_VIOLATION, "no fleet").write(out);
        } else {
          Backend.commandComplete(out, "SET");
        }
      }
    }
  }
}
