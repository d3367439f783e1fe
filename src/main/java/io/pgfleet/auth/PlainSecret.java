package io.pgfleet.auth;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.security.MessageDigest;
import org.jspecify.annotations.Nullable;

/** A plain password. It caches the SCRAM keys last derived for clients and for servers. */
public final class PlainSecret implements Secret {
  private final String password;
  private volatile @Nullable ScramSecret forClients;
  private volatile @Nullable ScramSecret forServers;

  /** Takes the text as a password, even if it looks like a hash. */
  public PlainSecret(String password) {
    this.password = password;
  }

  public String password() {
    return password;
  }

  @Override
  public boolean accepts(String user, byte[] given) {
    return MessageDigest.isEqual(given, password.getBytes(UTF_8));
  }

  boolean hasKeysForClients() {
    return forClients != null;
  }

  ScramSecret keysForClients(byte[] salt, int iterations) {
    ScramSecret keys = derived(forClients, salt, iterations);
    forClients = keys;
    return keys;
  }

  ScramSecret keysForServer(byte[] salt, int iterations) {
    ScramSecret keys = derived(forServers, salt, iterations);
    forServers = keys;
    return keys;
  }

  private ScramSecret derived(@Nullable ScramSecret last, byte[] salt, int iterations) {
    return last != null && last.madeWith(salt, iterations)
        ? last
        : ScramSecret.derive(password, salt, iterations);
  }

  @Override
  public boolean equals(@Nullable Object other) {
    return other instanceof PlainSecret plain && plain.accepts("", password.getBytes(UTF_8));
  }

  @Override
  public int hashCode() {
    return 0;
  }
}
