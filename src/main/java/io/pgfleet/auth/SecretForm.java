package io.pgfleet.auth;

import java.util.Collection;
import java.util.Comparator;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Collectors;

/**
 * What an unauthenticated client can learn about a user's secret by starting a login.
 *
 * @param scram whether it is a stored SCRAM secret, for which the {@code md5} method uses SCRAM
 */
record SecretForm(boolean scram, int iterations, int saltBytes) {
  /** The salt length that PostgreSQL uses. */
  static final int SALT_BYTES = 16;

  /** What PostgreSQL 14 and later store by default. */
  static final SecretForm POSTGRES = new SecretForm(true, 4096, SALT_BYTES);

  private static final Comparator<SecretForm> TIES =
      Comparator.comparing(SecretForm::scram)
          .thenComparing(SecretForm::iterations)
          .thenComparing(SecretForm::saltBytes);

  /** Returns the form of a plain password or an MD5 secret. */
  static SecretForm unsalted(int iterations) {
    return new SecretForm(false, iterations, SALT_BYTES);
  }

  static SecretForm of(Secret secret, int iterations) {
    return secret instanceof ScramSecret stored
        ? new SecretForm(true, stored.iterations, stored.salt.length)
        : unsalted(iterations);
  }

  /** Returns the most frequent form. Ties are broken regardless of the order of the secrets. */
  static Optional<SecretForm> usual(Collection<Secret> secrets, int iterations) {
    return secrets.stream()
        .collect(Collectors.groupingBy(secret -> of(secret, iterations), Collectors.counting()))
        .entrySet()
        .stream()
        .max(Map.Entry.<SecretForm, Long>comparingByValue().thenComparing(Map.Entry::getKey, TIES))
        .map(Map.Entry::getKey);
  }
}
