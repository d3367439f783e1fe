package io.pgfleet.auth;

import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** The next step in a client's login. */
public sealed interface AuthStep {
  /**
   * Send an authentication request, and give the body of the answer to {@code next}.
   *
   * @param costly whether {@code next} may derive a key or wait, and so needs a worker thread
   */
  @SuppressWarnings("ArrayRecordComponent") // Steps are never compared.
  record Ask(int code, byte[] data, boolean costly, Function<byte[], AuthStep> next)
      implements AuthStep {}

  /**
   * The client has proved its identity.
   *
   * @param signature SCRAM's last message; empty for other methods
   * @param secret the secret with which the node can now log in to a server as this user
   * @param oldPassword whether only {@code client_password_grace} let the client in
   */
  record Admit(String signature, @Nullable Secret secret, boolean oldPassword) implements AuthStep {
    Admit(String signature, @Nullable Secret secret) {
      this(signature, secret, false);
    }
  }

  /** The login fails with this message, which must not reveal whether the user exists. */
  record Refuse(String message) implements AuthStep {}
}
