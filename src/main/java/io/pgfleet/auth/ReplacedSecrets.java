package io.pgfleet.auth;

import io.pgfleet.config.Config;
import io.pgfleet.config.Database;
import io.pgfleet.config.Settings;
import io.pgfleet.config.Values;
import java.util.HashMap;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** The secrets that reloads and pushes have lately replaced, for servers that still want them. */
final class ReplacedSecrets {
  static final ReplacedSecrets NONE = new ReplacedSecrets(Map.of());

  /** The entry is null for a user of {@code auth_file}. */
  private record Owner(@Nullable String entry, String user) {}

  private record Replaced(Secret secret, long at) {}

  private final Map<Owner, Replaced> secrets;

  private ReplacedSecrets(Map<Owner, Replaced> secrets) {
    this.secrets = secrets;
  }

  /** Those that are still young enough, and those that this change replaces. */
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

  /** An entry's password is for its own server, and is not shown to the next. */
  private static Owner owner(Database database, String user) {
    Values values = database.values();
    return new Owner(
        (database.automatic() ? "*" : database.name()) + values.get(Settings.HOST) + values.ports(),
        user);
  }

  /** The database is null unless its entry gives the password. */
  @Nullable Secret of(@Nullable Database database, String user, Config config) {
    Replaced last = secrets.get(database == null ? new Owner(null, user) : owner(database, user));
    return last != null && isYoung(last, config) ? last.secret : null;
  }

  private static boolean isYoung(Replaced replaced, Config config) {
    return System.nanoTime() - replaced.at < config.get(Settings.SERVER_PASSWORD_GRACE).toNanos();
  }
}
