package io.pgfleet.auth;

import static java.nio.charset.StandardCharsets.US_ASCII;
import static java.nio.charset.StandardCharsets.UTF_8;

import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.util.HexFormat;
import org.jspecify.annotations.Nullable;

/** The MD5 of a password and a user name, in hexadecimal. */
record Md5Secret(String hash) implements Secret {
  static Md5Secret of(String user, byte[] password) {
    return new Md5Secret(md5(password, user.getBytes(UTF_8)));
  }

  /** Converts a secret to MD5 form. Returns null for a SCRAM secret, which cannot be converted. */
  static @Nullable Md5Secret from(String user, @Nullable Secret secret) {
    if (secret instanceof PlainSecret plain) {
      return of(user, plain.password().getBytes(UTF_8));
    }
    return secret instanceof Md5Secret md5 ? md5 : null;
  }

  /** The body of the password message that answers a challenge with this salt. */
  byte[] answer(byte[] salt) {
    return ("md5" + md5(hash.getBytes(US_ASCII), salt) + "\0").getBytes(US_ASCII);
  }

  @Override
  public boolean accepts(String user, byte[] password) {
    return MessageDigest.isEqual(
        of(user, password).hash.getBytes(US_ASCII), hash.getBytes(US_ASCII));
  }

  private static String md5(byte[] first, byte[] second) {
    try {
      MessageDigest digest = MessageDigest.getInstance("MD5");
      digest.update(first);
      return HexFormat.of().formatHex(digest.digest(second));
    } catch (NoSuchAlgorithmException e) {
      throw new IllegalStateException(e);
    }
  }

  @Override
  public String toString() {
    return "an MD5 secret";
  }
}
