package io.pgfleet.endpoint;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.pgfleet.fixture.NameServer;
import io.pgfleet.fixture.Scratch;
import io.pgfleet.node.OneLoop;
import java.net.UnknownHostException;
import java.nio.file.Path;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

class ResolverTest {
  private final int port = Scratch.port();
  private final NameServer names =
      new NameServer("127.0.0.1", port)
          .set("db.one.test", "127.0.0.11")
          .set("db.two.test", "127.0.0.12");

  @AfterEach
  void stop() {
    names.close();
  }

  private String lookUp(String lines) {
    Path file = Scratch.file(lines + "\nnameserver 127.0.0.1:" + port);
    Resolver resolver = new Resolver(OneLoop.config("host=db", "resolv_conf=" + file));
    return resolver.lookUp("db").join().get(0).getHostAddress();
  }

  @Test
  void theLastSearchOrDomainLineCounts() {
    assertThat(lookUp("search one.test\nsearch none.test two.test")).isEqualTo("127.0.0.12");
    assertThat(lookUp("search one.test\ndomain two.test")).isEqualTo("127.0.0.12");
    assertThat(lookUp("domain one.test\nsearch two.test\nsearch")).isEqualTo("127.0.0.12");
  }

  @Test
  void aDomainLineNamesOneDomain() {
    assertThatThrownBy(() -> lookUp("domain none.test one.test"))
        .hasCauseInstanceOf(UnknownHostException.class);
  }
}
