package io.pgfleet.auth;

import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** Chooses a pool's server secret: the configured one, or one revealed by a client's login. */
public final class Credentials {
  private volatile @Nullable Secret learned;

  /** The previous learned SCRAM secret. It is kept because no client will reveal its key again. */
  private volatile @Nullable ScramSecret former;

  /** Stores a secret that a client proved, unless an equal and no less usable one is stored. */
  public void learn(@Nullable Secret secret) {
    boolean keyless = isKeyless(secret);
    if (secret != null && !(secret.equals(learned) && (keyless || secret instanceof PlainSecret))) {
      if (learned instanceof ScramSecret keys && !keys.equals(secret)) {
        former = keys;
      }
      learned = secret;
    }
  }

  private static boolean isKeyless(@Nullable Secret secret) {
    return secret instanceof ScramSecret scram && scram.clientKey == null;
  }

  /** Whether the secrets are equal and, for SCRAM, both have or both lack the client key. */
  public static boolean areAlike(@Nullable Secret one, @Nullable Secret other) {
    return Objects.equals(one, other) && isKeyless(one) == isKeyless(other);
  }

  /** Returns the secret with which to log in to a server. */
  public @Nullable Secret best(@Nullable Secret configured) {
    Secret proven = learned;
    if (configured == null || configured instanceof PlainSecret) {
      return configured == null ? proven : configured;
    }
    ScramSecret before = former;
    if (configured.equals(before) && !configured.equals(proven)) {
      return before;
    }
    return configured.equals(proven) || proven instanceof PlainSecret ? proven : configured;
  }
}
