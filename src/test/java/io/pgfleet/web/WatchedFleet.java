package io.pgfleet.web;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.pgfleet.fixture.Browser;
import io.pgfleet.fixture.Nodes;
import io.pgfleet.fixture.Pooler;
import io.pgfleet.fixture.Scratch;
import io.pgfleet.fixture.Unchecked;
import java.io.InputStream;
import java.net.URI;

/** A fleet, and a browser on the dashboard of its node n0. */
final class WatchedFleet implements AutoCloseable {
  static final String BUDGET = "[pgfleet]\nconnection_budget = 8\nhealth_check_user = health\n";

  final Nodes nodes;
  final Browser page = new Browser();
  final int port = Scratch.port();
  private boolean closed;

  WatchedFleet(int count, String ini) {
    nodes = new Nodes(count, ini);
    nodes.get(0).environment("PGFLEET_HTTP_LISTEN", "127.0.0.1:" + port);
    page.emulate(1280, "light");
  }

  /** If that fails, no browser is left running. */
  WatchedFleet start() {
    try {
      nodes.start();
      open("");
      awaitWell();
      return this;
    } catch (RuntimeException | AssertionError e) {
      close();
      throw e;
    }
  }

  Pooler node(int index) {
    return nodes.get(index);
  }

  void open(String fragment) {
    page.open("http://127.0.0.1:" + port + "/#" + fragment);
  }

  String scrape() {
    return Unchecked.get(
        () -> {
          try (InputStream in =
              URI.create("http://127.0.0.1:" + port + "/metrics").toURL().openStream()) {
            return new String(in.readAllBytes(), UTF_8);
          }
        });
  }

  void awaitWell() {
    page.awaitText("verdict", "^All is well$");
    assertThat(page.run("return document.getElementById('health').className")).isEqualTo("good");
  }

  /** The page says it with its time, in another colour than green, and so does {@code status}. */
  void awaitTrouble(String pattern) {
    page.awaitText("health", pattern + ".* since \\d\\d:\\d\\d:\\d\\d");
    assertThat(page.run("return document.getElementById('health').className")).isIn("warn", "bad");
    assertThat(node(0).tool("status").ok())
        .matches("(?s)(ERROR|WARNING): .*")
        .containsPattern(pattern + ".*since");
  }

  /** Waits until the page has polled twice more, and so has drawn at least once. */
  void awaitRefresh() {
    page.run("performance.clearResourceTimings()");
    page.awaitTrue("performance.getEntriesByType('resource').length >= 2");
  }

  @Override
  public void close() {
    try (nodes) {
      if (!closed) {
        closed = true;
        page.close();
      }
    }
  }
}
