package io.pgfleet.auth;

import org.jspecify.annotations.Nullable;

/** A password, or a hash of one. No implementation reveals it in {@code toString}. */
public sealed interface Secret permits PlainSecret, Md5Secret, ScramSecret {
  /** The most SCRAM iterations that a server may ask for, as in PgBouncer. */
  int MAX_SERVER_ITERATIONS = 1_000_000;

  /** Reads a password as {@code auth_file} or {@code pg_authid} holds it; null if it is empty. */
  static @Nullable Secret parse(String text) {
    if (text.isEmpty()) {
      return null;
    }
    if (text.startsWith("md5") && text.matches("md5[0-9a-f]{32}")) {
      return new Md5Secret(text.substring(3));
    }
    ScramSecret scram = ScramSecret.parse(text);
    return scram != null ? scram : new PlainSecret(text);
  }

  /** Checks the user's password. This may derive a key, so do not call it on an event loop. */
  boolean accepts(String user, byte[] password);
}
