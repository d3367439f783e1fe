package io.pgfleet.auth;

import org.jspecify.annotations.Nullable;

/** What is known of a user's password. No kind of it shows in {@code toString}. */
public sealed interface Secret permits PlainSecret, Md5Secret, ScramSecret {
  /** Reads a password as {@code auth_file} or {@code pg_authid} holds it; null if it is empty. */
  static @Nullable Secret parse(String text) {
    if (text.isEmpty()) {
      return null;
    }
    if (text.matches("md5[0-9a-f]{32}")) {
      return new Md5Secret(text.substring(3));
    }
    ScramSecret scram = ScramSecret.parse(text);
    return scram != null ? scram : new PlainSecret(text);
  }

  /** Whether this is the user's password. It may derive a key, so not for an event loop. */
  boolean accepts(String user, byte[] password);
}
