package io.pgfleet.proxy.client;

import io.pgfleet.stats.ShapeTable;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/**
 * Counts who logs in with a replaced password, for {@code SHOW OLD_PASSWORDS}. Any thread may use
 * it.
 */
public final class OldPasswordLogins {
  /**
   * Clients choose their application's name; past this many rows, new callers of a user share one.
   */
  private static final int MAX_ROWS = 1000;

  /** Who logged in. The expiry tells two changes of one user's password apart. */
  public record Caller(
      String user, String database, String application, String address, long expiresMillis) {}

  /** How often, and when last. */
  public record Logins(long count, long lastMillis) {}

  private final Map<Caller, Logins> logins = new HashMap<>();

  public synchronized void count(Caller caller) {
    long now = System.currentTimeMillis();
    logins.keySet().removeIf(each -> each.expiresMillis <= now);
    Caller row =
        logins.size() < MAX_ROWS || logins.containsKey(caller)
            ? caller
            : new Caller(
                caller.user,
                ShapeTable.OTHER,
                ShapeTable.OTHER,
                ShapeTable.OTHER,
                caller.expiresMillis);
    logins.merge(row, new Logins(1, now), (earlier, one) -> new Logins(earlier.count + 1, now));
  }

  /** Returns the callers whose old password has not expired, latest first. */
  public synchronized List<Map.Entry<Caller, Logins>> rows() {
    long now = System.currentTimeMillis();
    return Map.copyOf(logins).entrySet().stream()
        .filter(row -> row.getKey().expiresMillis > now)
        .sorted(Comparator.comparingLong(row -> -row.getValue().lastMillis))
        .toList();
  }
}
