package io.pgfleet.proxy;

import static org.assertj.core.api.Assertions.assertThat;

import io.netty.buffer.Unpooled;
import io.pgfleet.config.Assignment;
import io.pgfleet.config.Config;
import io.pgfleet.config.Section;
import io.pgfleet.wire.Opening;
import io.pgfleet.wire.ProtocolException;
import java.util.List;

/** A connection's first message. */
public final class StartupFuzz {
  private static final Config CONFIG =
      Config.of(
          "fuzz", List.of(new Assignment(Section.DATABASES, "app", "session_state=off", "fuzz")));

  private StartupFuzz() {}

  public static void fuzzerTestOneInput(byte[] input) {
    try {
      if (Opening.take(Unpooled.buffer().writeInt(input.length + 4).writeBytes(input))
          instanceof Opening.Startup startup) {
        assertThat(StartupParameters.read(startup, CONFIG, user -> false, "peer").user())
            .isNotEmpty();
      }
    } catch (ProtocolException refusal) {
      assertThat(refusal).message().isNotEmpty();
    }
  }
}
