package io.pgfleet.auth;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.US_ASCII;
import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import com.ongres.scram.common.ScramFunctions;
import io.pgfleet.wire.Backend;
import io.pgfleet.wire.ProtocolException;
import java.nio.ByteBuffer;
import java.security.MessageDigest;
import java.security.SecureRandom;
import java.security.cert.X509Certificate;
import java.util.Base64;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** Answers a server's authentication requests. One that it cannot answer throws, with the cause. */
public final class Responder {
  private static final SecureRandom RANDOM = new SecureRandom();
  private static final Pattern CHALLENGE =
      Pattern.compile(
          "r=([^,]+),s=((?=[^,])(?:[A-Za-z0-9+/]{4}){0,256}(?:[A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?),i=([1-9]\\d{0,6}|10000000)(,.*)?");

  private final String user;
  private final @Nullable Secret secret;
  private final byte[] binding;
  private final String nonce = Base64.getEncoder().encodeToString(ScramFunctions.salt(18, RANDOM));
  private @Nullable String channel;
  private byte @Nullable [] serverSignature;

  /** The certificate is the server's; null without TLS. */
  public Responder(String user, @Nullable Secret secret, @Nullable X509Certificate certificate) {
    this.user = user;
    this.secret = secret;
    this.binding = ScramExchange.binding(certificate);
  }

  /** Whether the answer may derive a key, and so needs a worker thread. */
  public boolean isCostly(int code) {
    return code == Backend.AUTH_SASL_CONTINUE && secret instanceof PlainSecret;
  }

  /** The body of the password message to send; empty if none is due. */
  public byte[] answer(int code, byte[] data) {
    return switch (code) {
      case Backend.AUTH_OK -> accepted();
      case Backend.AUTH_PLAIN -> plain();
      case Backend.AUTH_MD5 -> md5(data);
      case Backend.AUTH_SASL -> scramFirst(List.of(new String(data, US_ASCII).split("\0")));
      case Backend.AUTH_SASL_CONTINUE -> scramLast(new String(data, ISO_8859_1));
      case Backend.AUTH_SASL_FINAL -> verifyServer(data);
      default ->
          throw new ProtocolException(
              "server login failed: unsupported authentication method " + code);
    };
  }

  private byte[] accepted() {
    if (channel != null) {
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
        || (secret instanceof ScramSecret scram && scram.clientKey != null))) {
      throw unusable();
    }
    boolean bound = binding.length > 0 && offered.contains("SCRAM-SHA-256-PLUS");
    String unbound = binding.length > 0 ? "y,," : "n,,";
    String header = bound ? "p=tls-server-end-point,," : unbound;
    channel = header + (bound ? new String(binding, ISO_8859_1) : "");
    byte[] mechanism = (bound ? "SCRAM-SHA-256-PLUS\0" : "SCRAM-SHA-256\0").getBytes(US_ASCII);
    byte[] first = (header + "n=,r=" + nonce).getBytes(US_ASCII);
    return ByteBuffer.allocate(mechanism.length + 4 + first.length)
        .put(mechanism)
        .putInt(first.length)
        .put(first)
        .array();
  }

  private byte[] scramLast(String challenge) {
    Matcher match = CHALLENGE.matcher(challenge);
    if (channel == null || !match.matches() || !match.group(1).startsWith(nonce)) {
      throw new ProtocolException("server login failed: malformed SCRAM message");
    }
    byte[] salt = Base64.getDecoder().decode(match.group(2));
    int iterations = Integer.parseInt(match.group(3));
    ScramSecret keys =
        secret instanceof PlainSecret plain
            ? plain.keysForServer(salt, iterations)
            : (ScramSecret) requireNonNull(secret);
    if (!keys.madeWith(salt, iterations)) {
      throw new ProtocolException(
          "server login failed: the SCRAM secret of \""
              + user
              + "\" is not the server's; copy it from pg_authid");
    }
    String last =
        "c="
            + Base64.getEncoder().encodeToString(channel.getBytes(ISO_8859_1))
            + ",r="
            + match.group(1);
    String transcript = "n=,r=" + nonce + "," + challenge + "," + last;
    byte[] signature =
        ScramFunctions.serverSignature(ScramSecret.SHA_256, keys.serverKey, transcript);
    serverSignature = ("v=" + Base64.getEncoder().encodeToString(signature)).getBytes(US_ASCII);
    byte[] proof =
        ScramFunctions.clientProof(
            requireNonNull(keys.clientKey),
            ScramFunctions.clientSignature(ScramSecret.SHA_256, keys.storedKey, transcript));
    return (last + ",p=" + Base64.getEncoder().encodeToString(proof)).getBytes(ISO_8859_1);
  }

  private byte[] verifyServer(byte[] data) {
    if (serverSignature == null || !MessageDigest.isEqual(data, serverSignature)) {
      throw new ProtocolException("server login failed: the server's SCRAM signature is wrong");
    }
    channel = null;
    return new byte[0];
  }

  private ProtocolException unusable() {
    return new ProtocolException(
        "server login failed: "
            + (secret == null
                ? "no password is known for \"" + user + "\""
                : "wrong password type"));
  }
}
