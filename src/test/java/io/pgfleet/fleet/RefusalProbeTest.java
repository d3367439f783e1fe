package io.pgfleet.fleet;

import static org.assertj.core.api.Assertions.assertThat;

import io.pgfleet.config.HostPort;
import io.pgfleet.fixture.Scratch;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import org.junit.jupiter.api.Test;

class RefusalProbeTest {
  @Test
  void onlyAClosedPortRefuses() throws IOException {
    HostPort place = new HostPort("127.0.0.1", Scratch.port());
    try (ServerSocket frozen =
        new ServerSocket(place.port(), 1, InetAddress.getByName(place.host()))) {
      assertThat(frozen.isBound()).isTrue();
      assertThat(RefusalProbe.refuses(place)).isFalse();
    }
    assertThat(RefusalProbe.refuses(place)).isTrue();
  }
}
