package io.pgfleet.auth;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.US_ASCII;
import static java.util.Objects.requireNonNull;

import com.ongres.scram.common.ScramFunctions;
import com.ongres.scram.common.util.TlsServerEndpoint;
import io.pgfleet.wire.Backend;
import java.nio.ByteBuffer;
import java.security.GeneralSecurityException;
import java.security.MessageDigest;
import java.security.SecureRandom;
import java.security.cert.X509Certificate;
import java.util.Base64;
import java.util.function.Supplier;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** The server's side of SCRAM-SHA-256 (RFC 5802), with channel binding under TLS. */
final class ScramServerExchange {
  private static final SecureRandom RANDOM = new SecureRandom();
  private static final String PLAIN_MECHANISM = "SCRAM-SHA-256";
  private static final String BOUND_MECHANISM = "SCRAM-SHA-256-PLUS";
  private static final AuthStep FAILED = new AuthStep.Refuse("SASL authentication failed");
  private static final Pattern FIRST =
      Pattern.compile(
          "(?s)([^\0]*)\0....((n|y|p=tls-server-end-point),,)(n=[^,]*,r=([!-+\\--~]+)(?:,.*)?)");
  private static final Pattern LAST =
      Pattern.compile("(?s)(c=([^,]*),r=([^,]*)(?:,.*)?),p=([A-Za-z0-9+/]{43}=)");

  private final String user;
  private final @Nullable Secret secret;

  /** The replaced secret that also admits the user, or null. */
  private final @Nullable Secret old;

  private final int iterations;
  private final byte[] binding;

  ScramServerExchange(
      LoginAttempt attempt, @Nullable Secret secret, @Nullable Secret old, int iterations) {
    this.old = old;
    this.user = attempt.user();
    this.secret = secret;
    this.iterations = iterations;
    this.binding = binding(attempt.ourCertificate());
  }

  /** Returns the channel binding data for a certificate; empty if binding is not possible. */
  static byte[] binding(@Nullable X509Certificate certificate) {
    try {
      return certificate == null
          ? new byte[0]
          : TlsServerEndpoint.getChannelBindingHash(certificate);
    } catch (GeneralSecurityException e) {
      return new byte[0];
    }
  }

  /** Starts the exchange for a user whose secret or old secret is a stored SCRAM secret. */
  AuthStep start() {
    ScramSecret stored = (ScramSecret) requireNonNull(secret instanceof ScramSecret ? secret : old);
    return offer(
        secret instanceof PlainSecret,
        () ->
            secret instanceof PlainSecret plain
                ? plain.keysForClients(stored.salt, stored.iterations)
                : stored);
  }

  /** Starts the exchange for a user who has no stored SCRAM secret, or who does not exist. */
  AuthStep start(SaltKey saltKey, int saltBytes) {
    return offer(
        !saltKey.isLoaded() || (secret instanceof PlainSecret plain && !plain.hasKeysForClients()),
        () -> keys(saltKey.salt(user, saltBytes)));
  }

  private AuthStep offer(boolean costly, Supplier<ScramSecret> keys) {
    String mechanisms =
        (binding.length > 0 ? BOUND_MECHANISM + "\0" : "") + PLAIN_MECHANISM + "\0\0";
    return new AuthStep.Ask(
        Backend.AUTH_SASL,
        mechanisms.getBytes(US_ASCII),
        costly || old instanceof PlainSecret,
        body -> first(body, keys));
  }

  private AuthStep first(byte[] body, Supplier<ScramSecret> keySource) {
    Matcher first = FIRST.matcher(new String(body, ISO_8859_1));
    if (!first.matches()) {
      return FAILED;
    }
    if (ByteBuffer.wrap(body).getInt(first.end(1) + 1) != body.length - first.start(2)) {
      return FAILED;
    }
    boolean bound = first.group(3).startsWith("p");
    // "y" means the client can bind but saw no offer. If we offered, this is a downgrade.
    boolean consistent = binding.length > 0 ? !first.group(3).equals("y") : !bound;
    if (!consistent || !first.group(1).equals(bound ? BOUND_MECHANISM : PLAIN_MECHANISM)) {
      return FAILED;
    }
    ScramSecret keys = keySource.get();
    ScramSecret oldKeys = oldKeysFor(keys);
    String nonce = first.group(5) + base64(ScramFunctions.salt(18, RANDOM));
    String reply = "r=" + nonce + ",s=" + base64(keys.salt) + ",i=" + keys.iterations;
    String channel =
        base64(
            (first.group(2) + (bound ? new String(binding, ISO_8859_1) : "")).getBytes(ISO_8859_1));
    String soFar = first.group(4) + "," + reply + ",";
    return new AuthStep.Ask(
        Backend.AUTH_SASL_CONTINUE,
        reply.getBytes(ISO_8859_1),
        false,
        answer -> last(answer, keys, oldKeys, channel, nonce, soFar));
  }

  /** Returns the old secret's keys under the challenge's salt, or null if it has none. */
  private @Nullable ScramSecret oldKeysFor(ScramSecret challenge) {
    if (old instanceof PlainSecret plain) {
      return plain.keysForClients(challenge.salt, challenge.iterations);
    }
    return old instanceof ScramSecret stored
            && stored.madeWith(challenge.salt, challenge.iterations)
        ? stored
        : null;
  }

  private AuthStep last(
      byte[] body,
      ScramSecret keys,
      @Nullable ScramSecret oldKeys,
      String channel,
      String nonce,
      String soFar) {
    Matcher last = LAST.matcher(new String(body, ISO_8859_1));
    if (!last.matches() || !last.group(2).equals(channel) || !last.group(3).equals(nonce)) {
      return FAILED;
    }
    byte[] transcript = (soFar + last.group(1)).getBytes(ISO_8859_1);
    byte[] proof = Base64.getDecoder().decode(last.group(4));
    ScramSecret proved = proved(keys, proof, transcript);
    if (proved != null) {
      return new AuthStep.Admit(
          signature(proved, transcript), secret instanceof ScramSecret ? proved : secret);
    }
    proved = oldKeys == null ? null : proved(oldKeys, proof, transcript);
    // A server that still has the old secret needs this key, which only a client can reveal.
    return proved == null
        ? FAILED
        : new AuthStep.Admit(
            signature(proved, transcript), old instanceof ScramSecret ? proved : null, true);
  }

  /**
   * Returns the keys with the client key that the proof reveals, or null if the proof is not for
   * them.
   */
  private static @Nullable ScramSecret proved(ScramSecret keys, byte[] proof, byte[] transcript) {
    // The proof is the client key XOR the signature, so the same operation gives the key back.
    byte[] clientKey = ScramFunctions.clientProof(proof, hmac(keys.storedKey, transcript));
    return MessageDigest.isEqual(
            ScramFunctions.storedKey(ScramSecret.SHA_256, clientKey), keys.storedKey)
        ? keys.withClientKey(clientKey)
        : null;
  }

  private static String signature(ScramSecret keys, byte[] transcript) {
    return "v=" + base64(hmac(keys.serverKey, transcript));
  }

  private ScramSecret keys(byte[] salt) {
    if (secret instanceof PlainSecret plain) {
      return plain.keysForClients(salt, iterations);
    }
    byte[] unmatchable = ScramFunctions.salt(ScramSecret.KEY_BYTES, RANDOM);
    return new ScramSecret(iterations, salt, unmatchable, unmatchable, null);
  }

  private static byte[] hmac(byte[] key, byte[] message) {
    return ScramFunctions.hmac(ScramSecret.SHA_256, key, message);
  }

  private static String base64(byte[] bytes) {
    return Base64.getEncoder().encodeToString(bytes);
  }
}
