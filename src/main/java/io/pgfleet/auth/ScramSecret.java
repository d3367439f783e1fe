package io.pgfleet.auth;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.ongres.scram.common.ScramFunctions;
import com.ongres.scram.common.ScramMechanism;
import com.ongres.scram.common.StringPreparation;
import java.security.MessageDigest;
import java.util.Arrays;
import java.util.Base64;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** A SCRAM-SHA-256 secret. It can log in to a server once a client has revealed the client key. */
final class ScramSecret implements Secret {
  static final ScramMechanism SHA_256 = ScramMechanism.SCRAM_SHA_256;
  static final int KEY_BYTES = 32;

  private static final Pattern FORM =
      Pattern.compile(
          "SCRAM-SHA-256\\$([1-9]\\d{0,8}):((?:[\\w+/]{4})*[\\w+/]{2}[\\w+/=]{2})\\$([\\w+/]{43}=):([\\w+/]{43}=)"
              .replace("\\w", "A-Za-z0-9"));

  private static final Pattern MISPLACED_PADDING = Pattern.compile("=[^=]");

  final int iterations;
  final byte[] salt;
  final byte[] storedKey;
  final byte[] serverKey;
  final byte @Nullable [] clientKey;

  ScramSecret(
      int iterations,
      byte[] salt,
      byte[] storedKey,
      byte[] serverKey,
      byte @Nullable [] clientKey) {
    this.iterations = iterations;
    this.salt = salt;
    this.storedKey = storedKey;
    this.serverKey = serverKey;
    this.clientKey = clientKey;
  }

  static @Nullable ScramSecret parse(String text) {
    Matcher match = FORM.matcher(text);
    if (!match.matches() || MISPLACED_PADDING.matcher(match.group(2)).find()) {
      return null;
    }
    Base64.Decoder base64 = Base64.getDecoder();
    return new ScramSecret(
        Integer.parseInt(match.group(1)),
        base64.decode(match.group(2)),
        base64.decode(match.group(3)),
        base64.decode(match.group(4)),
        null);
  }

  static ScramSecret derive(String password, byte[] salt, int iterations) {
    byte[] salted =
        ScramFunctions.saltedPassword(
            SHA_256,
            StringPreparation.POSTGRESQL_PREPARATION,
            password.toCharArray(),
            salt,
            iterations);
    byte[] clientKey = ScramFunctions.clientKey(SHA_256, salted);
    return new ScramSecret(
        iterations,
        salt,
        ScramFunctions.storedKey(SHA_256, clientKey),
        ScramFunctions.serverKey(SHA_256, salted),
        clientKey);
  }

  boolean madeWith(byte[] otherSalt, int otherIterations) {
    return iterations == otherIterations && Arrays.equals(salt, otherSalt);
  }

  ScramSecret withClientKey(byte[] key) {
    return new ScramSecret(iterations, salt, storedKey, serverKey, key);
  }

  @Override
  public boolean accepts(String user, byte[] password) {
    return equals(derive(new String(password, UTF_8), salt, iterations));
  }

  @Override
  public boolean equals(@Nullable Object other) {
    return other instanceof ScramSecret scram && MessageDigest.isEqual(scram.storedKey, storedKey);
  }

  @Override
  public int hashCode() {
    return Arrays.hashCode(storedKey);
  }
}
