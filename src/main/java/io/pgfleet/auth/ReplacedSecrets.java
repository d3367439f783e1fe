package io.pgfleet.auth;

import io.pgfleet.config.Config;
import io.pgfleet.config.Database;
import io.pgfleet.config.Settings;
import io.pgfleet.config.Values;
import java.util.HashMap;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** Keeps the secrets that a reload or push recently replaced, for servers that still use them. */
final class ReplacedSecrets {
  static final ReplacedSecrets NONE = new ReplacedSecrets(Map.of());

  /** Identifies whose secret it is. {@code entry} is null for a user of {@code auth_file}. */
  private record Owner(@Nullable String entry, String user) {}

  private record Replaced(Secret secret, long at) {}

  private final Map<Owner, Replaced> secrets;

  private ReplacedSecrets(Map<Owner, Replaced> secrets) {
    this.secrets = secrets;
  }

  /** Adds the secrets that this change replaces, and drops those past their grace period. */
  ReplacedSecrets after(AuthRules before, AuthRules now) {
    Map<Owner, Secret> old = all(before);
    Map<Owner, Replaced> kept = new HashMap<>();
    long time = System.nanoTime();
    all(now)
        .forEach(
            (owner, secret) -> {
              Secret was = old.get(owner);
              Replaced last =
                  was != null && !was.equals(secret) ? new Replaced(was, time) : secrets.get(owner);
              if (last != null && isYoung(last, now.config())) {
                kept.put(owner, last);
              }
            });
    return new ReplacedSecrets(kept);
  }

  private static Map<Owner, Secret> all(AuthRules access) {
    Map<Owner, Secret> all = new HashMap<>();
    access
        .users()
        .forEach(user -> all.compute(new Owner(null, user), (owner, none) -> access.secret(user)));
    for (Database database : access.config().databases()) {
      String user = database.forcedUser();
      if (user != null) {
        all.compute(owner(database, user), (owner, none) -> AuthRules.inEntry(database, user));
      }
    }
    return all;
  }

  /** The key includes hosts and ports, so an old password is never sent to a different server. */
  private static Owner owner(Database database, String user) {
    Values values = database.values();
    return new Owner(
        (database.automatic() ? "*" : database.name()) + values.get(Settings.HOST) + values.ports(),
        user);
  }

  /**
   * Returns the user's replaced secret, if it is still in its grace period. {@code database} is
   * null unless its entry gives the password.
   */
  @Nullable Secret of(@Nullable Database database, String user, Config config) {
    Replaced last = secrets.get(database == null ? new Owner(null, user) : owner(database, user));
    return last != null && isYoung(last, config) ? last.secret : null;
  }

  private static boolean isYoung(Replaced replaced, Config config) {
    return System.nanoTime() - replaced.at < config.get(Settings.SERVER_PASSWORD_GRACE).toNanos();
  }
}
