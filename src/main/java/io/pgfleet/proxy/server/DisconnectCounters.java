package io.pgfleet.proxy.server;

import io.pgfleet.pool.CloseReason;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Stream;

/** Counts closed connections by the label of their reason. */
public final class DisconnectCounters {

  /** Names one count; {@code told} says that the client was sent an error. */
  public record Key(String side, String reason, boolean atLogin, boolean told) {
    public boolean isTimeout() {
      return Stream.of(CloseReason.values())
          .anyMatch(each -> each.isTimeout() && each.label().equals(reason));
    }
  }

  private final Map<Key, Long> counts = new ConcurrentHashMap<>();

  /** A count that only appeared with its first event would show Prometheus no increase. */
  public DisconnectCounters() {
    counts.put(new Key("client", CloseReason.OUT_OF_MEMORY.label(), false, true), 0L);
  }

  public void count(String side, CloseReason reason, boolean atLogin, boolean told) {
    counts.merge(new Key(side, reason.label(), atLogin, told), 1L, Long::sum);
  }

  public List<Map.Entry<Key, Long>> rows() {
    return Map.copyOf(counts).entrySet().stream()
        .sorted(Comparator.comparing(row -> row.getKey().toString()))
        .toList();
  }
}
