package io.pgfleet.auth;

import static java.nio.charset.StandardCharsets.US_ASCII;
import static java.nio.charset.StandardCharsets.UTF_8;

import io.pgfleet.wire.Backend;
import io.pgfleet.wire.ProtocolException;
import java.security.cert.X509Certificate;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Answers a server's authentication requests, and throws with the cause if it cannot. */
public final class ServerAuthenticator {
  private final String user;
  private final @Nullable Secret secret;
  private final byte[] binding;

  /** The SCRAM exchange, from the server's offer until its signature has been verified. */
  private @Nullable ScramClientExchange scram;

  private volatile boolean asked;
  private volatile boolean secretUnusable;

  /** {@code certificate} is the server's certificate, or null without TLS. */
  public ServerAuthenticator(
      String user, @Nullable Secret secret, @Nullable X509Certificate certificate) {
    this.user = user;
    this.secret = secret;
    this.binding = ScramServerExchange.binding(certificate);
  }

  /** Whether the answer may derive a key, and so needs a worker thread. */
  public boolean isCostly(int code) {
    return code == Backend.AUTH_SASL_CONTINUE && secret instanceof PlainSecret;
  }

  /** Returns the body of the password message to send; empty if the request needs no answer. */
  public byte[] answer(int code, byte[] data) {
    asked |= code != Backend.AUTH_OK;
    return switch (code) {
      case Backend.AUTH_OK -> accepted();
      case Backend.AUTH_PLAIN -> plain();
      case Backend.AUTH_MD5 -> md5(data);
      case Backend.AUTH_SASL -> scramFirst(List.of(new String(data, US_ASCII).split("\0")));
      case Backend.AUTH_SASL_CONTINUE -> scramFinal(data);
      case Backend.AUTH_SASL_FINAL -> verifyServer(data);
      default ->
          throw new ProtocolException(
              "server login failed: unsupported authentication method " + code);
    };
  }

  /** Whether a login that failed with this SQLSTATE might succeed with a different secret. */
  public boolean blamesSecret(String sqlState) {
    // PAM and LDAP, which cloud tokens also use, fail with 28000 rather than 28P01.
    return secretUnusable || (asked && sqlState.startsWith("28"));
  }

  private byte[] accepted() {
    asked = false;
    if (scram != null) {
      throw new ProtocolException("server login failed: the server did not finish SCRAM");
    }
    return new byte[0];
  }

  private byte[] plain() {
    if (secret instanceof PlainSecret plain) {
      return (plain.password() + "\0").getBytes(UTF_8);
    }
    throw unusable();
  }

  private byte[] md5(byte[] salt) {
    Md5Secret hash = Md5Secret.from(user, secret);
    if (hash == null) {
      throw unusable();
    }
    return hash.answer(salt);
  }

  private byte[] scramFirst(List<String> offered) {
    if (!(secret instanceof PlainSecret
        || (secret instanceof ScramSecret keys && keys.clientKey != null))) {
      throw unusable();
    }
    scram = new ScramClientExchange(user, secret, binding, offered);
    return scram.firstMessage();
  }

  private byte[] scramFinal(byte[] challenge) {
    if (scram == null) {
      throw ScramClientExchange.malformed();
    }
    try {
      return scram.finalMessage(challenge);
    } finally {
      secretUnusable = scram.hasOtherKeys();
    }
  }

  private byte[] verifyServer(byte[] data) {
    if (scram == null || !scram.isSignedByServer(data)) {
      throw new ProtocolException("server login failed: the server's SCRAM signature is wrong");
    }
    scram = null;
    return new byte[0];
  }

  private ProtocolException unusable() {
    secretUnusable = true;
    return new ProtocolException(
        "server login failed: "
            + (secret == null
                ? "no password is known for \"" + user + "\""
                : "wrong password type"));
  }
}
