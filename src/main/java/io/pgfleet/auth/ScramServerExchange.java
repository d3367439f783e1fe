package io.pgfleet.auth;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.US_ASCII;
import static java.util.Objects.requireNonNull;

import com.ongres.scram.common.ScramFunctions;
import com.ongres.scram.common.util.TlsServerEndpoint;
import io.pgfleet.wire.Backend;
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
  private final int iterations;
  private final byte[] binding;

  ScramServerExchange(LoginAttempt attempt, @Nullable Secret secret, int iterations) {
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

  /** Starts the exchange for a user who has a stored SCRAM secret. */
  AuthStep start() {
    ScramSecret stored = (ScramSecret) requireNonNull(secret);
    return offer(false, () -> stored);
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
        Backend.AUTH_SASL, mechanisms.getBytes(US_ASCII), costly, body -> first(body, keys));
  }

  private AuthStep first(byte[] body, Supplier<ScramSecret> keySource) {
    Matcher first = FIRST.matcher(new String(body, ISO_8859_1));
    if (!first.matches()) {
      return FAILED;
    }
    boolean bound = first.group(3).startsWith("p");
    // "y" means the client can bind but saw no offer. If we offered, this is a downgrade.
    boolean consistent = binding.length > 0 ? !first.group(3).equals("y") : !bound;
    if (!consistent || !first.group(1).equals(bound ? BOUND_MECHANISM : PLAIN_MECHANISM)) {
      return FAILED;
    }
    ScramSecret keys = keySource.get();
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
        answer -> last(answer, keys, channel, nonce, soFar));
  }

  private AuthStep last(byte[] body, ScramSecret keys, String channel, String nonce, String soFar) {
    Matcher last = LAST.matcher(new String(body, ISO_8859_1));
    if (!last.matches() || !last.group(2).equals(channel) || !last.group(3).equals(nonce)) {
      return FAILED;
    }
    byte[] transcript = (soFar + last.group(1)).getBytes(ISO_8859_1);
    // The proof is the client key XOR the signature, so the same operation gives the key back.
    byte[] clientKey =
        ScramFunctions.clientProof(
            Base64.getDecoder().decode(last.group(4)), hmac(keys.storedKey, transcript));
    if (!MessageDigest.isEqual(
        ScramFunctions.storedKey(ScramSecret.SHA_256, clientKey), keys.storedKey)) {
      return FAILED;
    }
    return new AuthStep.Admit(
        "v=" + base64(hmac(keys.serverKey, transcript)),
        secret instanceof ScramSecret ? keys.withClientKey(clientKey) : secret);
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
