package io.pgfleet.proxy.client;

import io.pgfleet.sql.SessionStateKind;
import io.pgfleet.stats.ApplicationKey;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/** Which application leaves what behind its transactions, and who is pinned. For any thread. */
public final class SessionStateUsage {
  /** Clients choose their application's name; past this many rows, new names share one. */
  private static final int MAX_ROWS = 2000;

  /** Names one row. */
  public record Key(String database, String user, String application, SessionStateKind kind) {}

  /** How many transactions, and how many clients are pinned now. */
  public record Usage(long count, long pinned) {
    Usage plus(Usage other) {
      return new Usage(count + other.count, pinned + other.pinned);
    }
  }

  private final Map<Key, Usage> tallies = new ConcurrentHashMap<>();

  Key key(ApplicationKey application, SessionStateKind kind) {
    Key key = new Key(application.database(), application.user(), application.name(), kind);
    return tallies.size() < MAX_ROWS || tallies.containsKey(key)
        ? key
        : new Key("(other)", "(other)", "(other)", kind);
  }

  public void count(Key key) {
    tallies.merge(key, new Usage(1, 0), Usage::plus);
  }

  void pin(List<Key> keys, int change) {
    keys.forEach(key -> tallies.merge(key, new Usage(0, change), Usage::plus));
  }

  public List<Map.Entry<Key, Usage>> rows() {
    return Map.copyOf(tallies).entrySet().stream()
        .sorted(Comparator.comparing(row -> row.getKey().toString()))
        .toList();
  }
}
