package io.pgfleet.proxy.client;

import io.pgfleet.config.Config;
import io.pgfleet.config.Database;
import io.pgfleet.config.Settings;
import io.pgfleet.pool.CloseReason;
import java.util.HashMap;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** Counts the clients that have logged in, against the three limits on them. For any thread. */
public final class ClientLimits {
  private final Map<String, Integer> byDatabase = new HashMap<>();
  private final Map<String, Integer> byUser = new HashMap<>();
  private int total;

  /** Returns why one more client would be too many, or null. The console has no database. */
  public synchronized @Nullable CloseReason objection(
      Config config, @Nullable Database database, String name, String user) {
    boolean console = name.equals(Database.CONSOLE);
    if (console && config.get(Settings.ADMIN_USERS).contains(user)) {
      return null;
    }
    if (!console && total >= config.get(Settings.MAX_CLIENT_CONN)) {
      return CloseReason.MAX_CLIENT_CONN;
    }
    if (isFull(
        ofDatabase(name),
        database == null
            ? config.get(Settings.MAX_DB_CLIENT_CONNECTIONS)
            : config.get(Settings.MAX_DB_CLIENT_CONNECTIONS, database))) {
      return CloseReason.MAX_DB_CLIENT_CONNECTIONS;
    }
    return isFull(ofUser(user), config.get(Settings.MAX_USER_CLIENT_CONNECTIONS, user))
        ? CloseReason.MAX_USER_CLIENT_CONNECTIONS
        : null;
  }

  private static boolean isFull(int count, int limit) {
    return limit > 0 && count >= limit;
  }

  /** Counts a client as logged in, or returns the reason why a limit refuses it. */
  public synchronized @Nullable CloseReason enter(
      Config config, @Nullable Database database, String name, String user, boolean exempt) {
    CloseReason objection = exempt ? null : objection(config, database, name, user);
    if (objection == null) {
      count(name, user, 1);
    }
    return objection;
  }

  public synchronized void leave(String database, String user) {
    count(database, user, -1);
  }

  private void count(String database, String user, int change) {
    total += change;
    byDatabase.merge(database, change, ClientLimits::sumOrNone);
    byUser.merge(user, change, ClientLimits::sumOrNone);
  }

  private static @Nullable Integer sumOrNone(int count, int change) {
    return count + change == 0 ? null : count + change;
  }

  /** Returns the number of clients, without the console's. */
  public synchronized int pooled() {
    return total - ofDatabase(Database.CONSOLE);
  }

  public synchronized int ofDatabase(String name) {
    return byDatabase.getOrDefault(name, 0);
  }

  public synchronized int ofUser(String name) {
    return byUser.getOrDefault(name, 0);
  }

  /** The users that have a client. */
  public synchronized Set<String> users() {
    return Set.copyOf(byUser.keySet());
  }
}
