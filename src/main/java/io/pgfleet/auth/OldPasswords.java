package io.pgfleet.auth;

import static java.util.Objects.requireNonNull;

import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Function;
import org.apache.commons.lang3.ObjectUtils;
import org.jspecify.annotations.Nullable;

/**
 * The replaced passwords with which clients may still log in. A pushed change counts from the time
 * of its push, so that it ends at one moment on every node, also on one that restarts or joins. A
 * password that was replaced while the grace was off never counts.
 */
final class OldPasswords {
  static final OldPasswords NONE = new OldPasswords(Map.of());

  /** A replaced password, and the time since the epoch at which it stops working. */
  record Old(Secret secret, long expiresMillis) {}

  private record Replaced(Secret secret, long atMillis, Duration grace) {
    /** A shorter grace takes effect at once, and a longer one only for later changes. */
    Replaced within(Duration present) {
      return new Replaced(secret, atMillis, ObjectUtils.min(grace, present));
    }

    long expiresMillis() {
      return atMillis + grace.toMillis();
    }

    boolean hasExpired() {
      return grace.isZero() || System.currentTimeMillis() >= expiresMillis();
    }
  }

  private final Map<String, Replaced> passwords;

  private OldPasswords(Map<String, Replaced> passwords) {
    this.passwords = passwords;
  }

  /**
   * Follows the users from one configuration to the next, through the generations that were pushed
   * between them.
   */
  OldPasswords after(
      Map<String, Optional<Secret>> before,
      List<PushedUsers> pushes,
      Map<String, Optional<Secret>> now,
      Duration grace) {
    if (grace.isZero()) {
      return NONE;
    }
    OldPasswords result = this;
    Map<String, Optional<Secret>> last = before;
    for (PushedUsers push : pushes) {
      Map<String, Optional<Secret>> next =
          push.files().isEmpty() ? last : UserFile.secrets(AuthChanges.passwords(push.files()));
      result = result.step(last, next, push.epochMillis(), push.grace());
      last = next;
    }
    return result.step(last, now, System.currentTimeMillis(), grace);
  }

  /** A user who is removed, or left without a password, keeps no old one. */
  private OldPasswords step(
      Map<String, Optional<Secret>> before,
      Map<String, Optional<Secret>> now,
      long atMillis,
      Duration grace) {
    Map<String, Replaced> kept = new HashMap<>();
    now.forEach(
        (user, secret) -> {
          Replaced last =
              before
                  .getOrDefault(user, Optional.empty())
                  .filter(old -> !secret.equals(Optional.of(old)))
                  .map(old -> new Replaced(old, atMillis, grace))
                  .orElse(passwords.get(user));
          if (secret.isPresent() && last != null && !last.within(grace).hasExpired()) {
            kept.put(user, last.within(grace));
          }
        });
    return new OldPasswords(kept);
  }

  @Nullable Old of(String user) {
    Replaced last = passwords.get(user);
    return last == null || last.hasExpired() ? null : new Old(last.secret, last.expiresMillis());
  }

  /** Returns the users whose old password one SCRAM challenge cannot test together with the new. */
  List<String> beyondScram(Function<String, @Nullable Secret> present) {
    return passwords.keySet().stream()
        .filter(
            user ->
                !shareChallenge(requireNonNull(passwords.get(user)).secret, present.apply(user)))
        .sorted()
        .toList();
  }

  /** A SCRAM challenge names one salt. A plain password fits any salt, and an MD5 hash none. */
  static boolean shareChallenge(Secret old, @Nullable Secret present) {
    if (old instanceof ScramSecret one && present instanceof ScramSecret other) {
      return one.madeWith(other.salt, other.iterations);
    }
    return old instanceof PlainSecret
        || present instanceof PlainSecret
        || !(old instanceof ScramSecret || present instanceof ScramSecret);
  }
}
