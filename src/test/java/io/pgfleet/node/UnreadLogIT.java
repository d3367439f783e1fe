package io.pgfleet.node;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.pgfleet.fixture.Endpoint;
import io.pgfleet.fixture.Pooler;
import io.pgfleet.fixture.Scratch;
import io.pgfleet.fixture.Shell;
import io.pgfleet.fixture.Slow;
import io.pgfleet.fixture.Wire;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStream;
import java.io.RandomAccessFile;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import org.junit.jupiter.api.Test;

/** A place for the log that nobody reads costs its own lines, and nothing else. */
class UnreadLogIT {
  private static final String APP = Pooler.app("postgres");

  private static Path pipe() {
    Path pipe = Scratch.folder().resolve("pipe");
    Shell.run("mkfifo", pipe).ok();
    return pipe;
  }

  /** Logs 2 MiB, which is more than a pipe and a queue hold. */
  private static void flood(Pooler node) {
    try (Wire console = new Wire(node)) {
      console
          .write(Wire.startup(Wire.V3_0, "pgbouncer", "admin"))
          .logIn(Endpoint.password("admin"));
      for (int i = 0; i < 256; i++) {
        assertThat(console.query("SET pool_mode = " + "x".repeat(8192))).contains("E 08P01");
      }
    }
  }

  private static void servesAndReloads(Pooler node) {
    assertThat(node.ask("select 1", "alice")).isEqualTo("1");
    node.console("RELOAD");
  }

  private static void exits(Pooler node) {
    node.signal("INT");
    assertThat(node.exitStatus()).isZero();
  }

  @Test
  void droppedLinesOfStandardErrorAreCountedAndTheFileGoesOn() throws IOException {
    Path pipe = pipe();
    Path file = Scratch.file("");
    int http = Scratch.port();
    try (RandomAccessFile unread = new RandomAccessFile(pipe.toFile(), "rw");
        Pooler node =
            new Pooler(APP + "logfile = " + file + "\n[pgfleet]\nhttp_listen = 127.0.0.1:" + http)
                .command("sh", "-c", "exec \"$@\" 2>\"$0\"", pipe.toString(), Pooler.LAUNCHER)
                .launch()) {
      await().until(() -> Files.readString(file).contains("process up"));
      flood(node);
      servesAndReloads(node);
      try (InputStream metrics =
          URI.create("http://127.0.0.1:" + http + "/metrics").toURL().openStream()) {
        assertThat(new String(metrics.readAllBytes(), UTF_8))
            .containsPattern("\npgfleet_log_dropped_lines_total [1-9]");
      }
      try (BufferedReader lines = Files.newBufferedReader(pipe)) {
        await()
            .pollInterval(Duration.ofNanos(1))
            .until(() -> lines.readLine().matches(".* WARNING [1-9]\\d* log lines were dropped.*"));
      }
      flood(node);
      exits(node);
      assertThat(unread.readLine()).isNotEmpty();
      assertThat(Files.readString(file)).endsWith("exiting\n");
    }
  }

  @Slow
  @Test
  void aLogFileThatNeverOpensAndASyslogThatNeverReadsStopNothing() throws IOException {
    Path programs = Scratch.folder();
    Path unopened = pipe();
    // It stands in for the logger program, and lives as long as the node.
    Files.writeString(programs.resolve("logger"), "#!/bin/sh\nexec tail --pid=$PPID -f /dev/null\n")
        .toFile()
        .setExecutable(true);
    try (Pooler node =
        new Pooler(APP + "syslog = 1")
            .environment("PATH", programs + ":" + System.getenv("PATH"))
            .start()) {
      flood(node);
      node.configure(APP + "syslog = 1\nlogfile = " + unopened);
      servesAndReloads(node);
      node.reload(APP + "logfile = " + unopened);
      exits(node);
      assertThat(node.log()).endsWith("exiting\n");
    }
  }
}
