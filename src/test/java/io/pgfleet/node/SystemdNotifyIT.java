package io.pgfleet.node;

import static org.assertj.core.api.Assertions.assertThat;

import io.pgfleet.fixture.Pooler;
import io.pgfleet.fixture.Shell;
import io.pgfleet.fixture.Slow;
import java.io.BufferedReader;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class SystemdNotifyIT {
  /** Prints each datagram on a line, after whether the node's port took a connection just then. */
  private static final String RECEIVER =
      """
      import socket, sys
      notices = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
      notices.bind(sys.argv[1].replace("@", "\\0"))
      notices.settimeout(60)
      print("bound", flush=True)
      while True:
          notice = notices.recv(4096).decode().replace("\\n", " ")
          with socket.socket() as client:
              closed = client.connect_ex(("127.0.0.1", int(sys.argv[2])))
          print("closed" if closed else "open", notice, flush=True)
      """;

  @Slow
  @ParameterizedTest
  @ValueSource(strings = {"", "@"})
  void itSaysWhenItServesReloadsAndStops(String prefix) throws Exception {
    Shell.require("python3");
    try (Pooler node = new Pooler(Pooler.app("postgres"))) {
      String socket = prefix + node.folder().resolve("notify");
      Process receiver =
          new ProcessBuilder("python3", "-c", RECEIVER, socket, String.valueOf(node.port()))
              .redirectErrorStream(true)
              .start();
      try (BufferedReader notices = receiver.inputReader()) {
        assertThat(notices.readLine()).isEqualTo("bound");
        node.command(Pooler.LAUNCHER, "--drain-on-sigterm")
            .environment("NOTIFY_SOCKET", socket)
            .launch();
        assertThat(notices.readLine()).isEqualTo("open READY=1");
        node.signal("HUP");
        assertThat(notices.readLine()).matches("open RELOADING=1 MONOTONIC_USEC=\\d+");
        assertThat(notices.readLine()).isEqualTo("open READY=1");
        node.signal("TERM");
        assertThat(notices.readLine()).endsWith(" STOPPING=1");
        assertThat(notices.readLine()).endsWith(" STATUS=draining EXTEND_TIMEOUT_USEC=35000000");
        assertThat(node.exitStatus()).isZero();
      } finally {
        receiver.destroyForcibly().waitFor();
      }
    }
  }

  @Slow
  @Test
  void aRestartNamesTheNewMainProcessAndNeverSaysThatTheServiceStops() throws Exception {
    Shell.require("python3");
    try (Pooler node = new Pooler(Pooler.app("postgres"))) {
      String socket = node.folder().resolve("notify").toString();
      Process receiver =
          new ProcessBuilder("python3", "-c", RECEIVER, socket, String.valueOf(node.port()))
              .redirectErrorStream(true)
              .start();
      try (BufferedReader notices = receiver.inputReader()) {
        assertThat(notices.readLine()).isEqualTo("bound");
        node.environment("NOTIFY_SOCKET", socket).environment("PGFLEET_SO_REUSEPORT", "1").start();
        assertThat(notices.readLine()).isEqualTo("open READY=1");

        node.console("RESTART");
        String handover = notices.readLine();
        assertThat(handover).startsWith("open MAINPID=");
        ProcessHandle successor =
            ProcessHandle.of(Long.parseLong(handover.split("=")[1])).orElseThrow();
        try {
          assertThat(node.exitStatus()).isZero();
          Shell.run("kill", "-HUP", successor.pid()).ok();
          assertThat(notices.readLine()).startsWith("open RELOADING=1");
        } finally {
          successor.destroyForcibly();
        }
      } finally {
        receiver.destroyForcibly().waitFor();
      }
    }
  }

  @Slow
  @Test
  void aSocketThatIsNotThereIsAWarning() {
    try (Pooler node = new Pooler(Pooler.app("postgres"))) {
      node.environment("NOTIFY_SOCKET", node.folder().resolve("absent").toString()).start();
      assertThat(node.log()).contains("cannot notify systemd");
      assertThat(node.ask("select 1", "alice")).isEqualTo("1");
    }
  }
}
