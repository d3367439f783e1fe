package io.pgfleet.proxy;

import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/**
 * Counts closed connections by reason. Reasons may hold a client's text, so each is cut to a known
 * one.
 */
public final class Incidents {
  private static final List<String> REASONS =
      List.of(
          Journal.OUT_OF_MEMORY,
          "database removed",
          "client close request",
          "client unexpected eof",
          "client_login_timeout",
          "client_idle_timeout",
          "query_wait_timeout",
          "query_timeout",
          "query timeout",
          "idle transaction timeout",
          "transaction timeout",
          "connect timeout",
          "connect failed",
          "server idle timeout",
          "server lifetime over",
          "server conn crashed",
          "server login has been failing",
          "authentication failed",
          "no such database",
          "max_client_conn",
          "client connections exceeded",
          "TLS",
          "database configuration changed",
          "connection budget",
          "evicted",
          "pause mode",
          "client disconnect while server was not ready",
          "administrator command",
          "another server");

  /** Names one count; {@code told} says that the client was sent an error. */
  public record Key(String side, String reason, boolean atLogin, boolean told) {
    public boolean isTimeout() {
      return reason.endsWith("timeout") && !reason.equals("server idle timeout");
    }
  }

  private final Map<Key, Long> counts = new ConcurrentHashMap<>();

  void count(String side, String reason, boolean atLogin, boolean told) {
    counts.merge(
        new Key(
            side,
            REASONS.stream().filter(reason::contains).findFirst().orElse("other"),
            atLogin,
            told),
        1L,
        Long::sum);
  }

  public List<Map.Entry<Key, Long>> rows() {
    return Map.copyOf(counts).entrySet().stream()
        .sorted(Comparator.comparing(row -> row.getKey().toString()))
        .toList();
  }
}
