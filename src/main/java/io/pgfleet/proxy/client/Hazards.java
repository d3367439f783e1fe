package io.pgfleet.proxy.client;

import io.pgfleet.protocol.Session;
import io.pgfleet.proxy.server.SocketViews;
import io.pgfleet.sql.Hazard;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/** Which application leaves what behind its transactions, and who is pinned. For any thread. */
public final class Hazards {
  /** Clients choose their application's name; past this many rows, new names share one. */
  private static final int MOST_ROWS = 2000;

  /** Names one row. */
  public record Key(String database, String user, String application, Hazard kind) {}

  /** How many transactions, and how many clients are pinned now. */
  public record Tally(long count, long pinned) {
    Tally plus(Tally other) {
      return new Tally(count + other.count, pinned + other.pinned);
    }
  }

  private final Map<Key, Tally> tallies = new ConcurrentHashMap<>();

  public Key key(ClientConnection connection, Session session, Hazard kind) {
    Key key =
        new Key(
            connection.database,
            connection.user,
            SocketViews.application(session.parameters()),
            kind);
    return tallies.size() < MOST_ROWS || tallies.containsKey(key)
        ? key
        : new Key("(other)", "(other)", "(other)", kind);
  }

  public void count(Key key) {
    tallies.merge(key, new Tally(1, 0), Tally::plus);
  }

  void pin(List<Key> keys, int change) {
    keys.forEach(key -> tallies.merge(key, new Tally(0, change), Tally::plus));
  }

  public List<Map.Entry<Key, Tally>> rows() {
    return Map.copyOf(tallies).entrySet().stream()
        .sorted(Comparator.comparing(row -> row.getKey().toString()))
        .toList();
  }
}
