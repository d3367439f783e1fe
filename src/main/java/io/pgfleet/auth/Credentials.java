package io.pgfleet.auth;

import org.jspecify.annotations.Nullable;

/** Chooses between what is configured for a pool's user and what its clients' logins revealed. */
public final class Credentials {
  private volatile @Nullable Secret learned;

  /** Keeps a secret that a client proved, unless the one at hand is the same and can do more. */
  public void learn(@Nullable Secret secret) {
    boolean keyless = secret instanceof ScramSecret scram && scram.clientKey == null;
    if (secret != null && !(secret.equals(learned) && (keyless || secret instanceof PlainSecret))) {
      learned = secret;
    }
  }

  /** The secret to show a server. */
  public @Nullable Secret best(@Nullable Secret configured) {
    Secret proven = learned;
    if (configured == null || configured instanceof PlainSecret) {
      return configured == null ? proven : configured;
    }
    return configured.equals(proven) || proven instanceof PlainSecret ? proven : configured;
  }
}
