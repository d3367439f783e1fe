package io.pgfleet.proxy;

import static org.assertj.core.api.Assertions.assertThat;

import io.netty.buffer.Unpooled;
import io.pgfleet.config.Assignment;
import io.pgfleet.config.Config;
import io.pgfleet.config.Section;
import io.pgfleet.proxy.server.StartupParameters;
import io.pgfleet.wire.Frames;
import io.pgfleet.wire.ProtocolException;
import io.pgfleet.wire.StartupPacket;
import java.util.List;

/**
 * A connection's first message. What is kept of it as a setting cannot name a user or a database.
 */
public final class StartupFuzz {
  private static final Config CONFIG =
      Config.of(
          "fuzz", List.of(new Assignment(Section.DATABASES, "app", "session_state=off", "fuzz")));

  private StartupFuzz() {}

  public static void fuzzerTestOneInput(byte[] input) {
    try {
      if (StartupPacket.take(Unpooled.buffer().writeInt(input.length + 4).writeBytes(input))
          instanceof StartupPacket.Startup startup) {
        StartupParameters read = StartupParameters.read(startup, CONFIG, user -> false, "peer");
        assertThat(Frames.raw(read.user())).isNotEmpty().hasSizeLessThan(64);
        assertThat(startup.parameters().get("user")).startsWith(Frames.raw(read.user()));
        assertThat(read.parameters().keySet())
            .noneMatch(name -> name.matches("(?i)user|database|replication|options"));
      }
    } catch (ProtocolException refusal) {
      assertThat(refusal).message().isNotEmpty();
    }
  }
}
