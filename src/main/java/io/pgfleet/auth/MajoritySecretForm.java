package io.pgfleet.auth;

import io.pgfleet.config.Config;
import io.pgfleet.config.Settings;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;

/**
 * Tracks the most common form of secret, so that unknown users get a typical challenge. A majority
 * is used so that trying one name does not change the next name's challenge. It is thread-safe.
 */
final class MajoritySecretForm {
  private static final int MAX_REMEMBERED = 64;

  private final int iterations;
  private final Set<Secret> recordQueriedSecret = new LinkedHashSet<>();
  private volatile SecretForm form;

  MajoritySecretForm(Config config, Map<String, Optional<Secret>> users) {
    iterations = config.get(Settings.SCRAM_ITERATIONS);
    Set<String> service = new HashSet<>();
    service.add(config.get(Settings.AUTH_USER));
    config.databases().forEach(database -> service.add(config.get(Settings.AUTH_USER, database)));
    service.remove("");
    boolean looksUp = !service.isEmpty();
    if (looksUp) {
      // These accounts must be in auth_file, so they are not typical of the server's users.
      service.add(config.healthUser());
      service.addAll(config.get(Settings.ADMIN_USERS));
      service.addAll(config.get(Settings.STATS_USERS));
    }
    List<Secret> secrets =
        users.entrySet().stream()
            .filter(user -> !service.contains(user.getKey()))
            .flatMap(user -> user.getValue().stream())
            .toList();
    form =
        SecretForm.usual(secrets, iterations)
            .orElse(looksUp ? SecretForm.POSTGRES : SecretForm.unsalted(iterations));
  }

  SecretForm form() {
    return form;
  }

  /** Records a secret from {@code auth_query}. From then on, the latest distinct ones decide. */
  synchronized void recordQueriedSecret(Secret secret) {
    if (recordQueriedSecret.add(secret)) {
      if (recordQueriedSecret.size() > MAX_REMEMBERED) {
        recordQueriedSecret.remove(recordQueriedSecret.iterator().next());
      }
      form = SecretForm.usual(recordQueriedSecret, iterations).orElseThrow();
    }
  }

  synchronized void passOn(MajoritySecretForm next) {
    recordQueriedSecret.forEach(next::recordQueriedSecret);
  }
}
