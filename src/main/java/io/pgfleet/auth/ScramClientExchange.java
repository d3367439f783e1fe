package io.pgfleet.auth;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.US_ASCII;
import static java.util.Objects.requireNonNull;

import com.ongres.scram.common.ClientFinalMessage;
import com.ongres.scram.common.ClientFirstMessage;
import com.ongres.scram.common.Gs2CbindFlag;
import com.ongres.scram.common.ScramFunctions;
import com.ongres.scram.common.ScramMechanism;
import com.ongres.scram.common.ServerFinalMessage;
import com.ongres.scram.common.ServerFirstMessage;
import com.ongres.scram.common.exception.ScramParseException;
import com.ongres.scram.common.util.TlsServerEndpoint;
import io.pgfleet.wire.ProtocolException;
import java.nio.ByteBuffer;
import java.security.SecureRandom;
import java.util.Base64;
import java.util.List;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * The client's side of SCRAM-SHA-256, for one login to a server.
 *
 * <p>It uses the library's message classes but not its {@code ScramClient}, which needs a password
 * or keys before it has seen the salt, and so would derive the keys again for every connection.
 */
final class ScramClientExchange {
  private static final SecureRandom RANDOM = new SecureRandom();
  private static final int NONCE_CHARACTERS = 24;

  private static final int MAX_SALT_BYTES = 770;

  /** A dummy user name. PostgreSQL ignores the name, but the library refuses an empty one. */
  private static final String IGNORED_NAME = "*";

  /** Messages are matched first, as the library throws unchecked errors on a missing attribute. */
  private static final Pattern SERVER_FIRST = Pattern.compile("r=[^,]+,s=[^,]+,i=[1-9]\\d*(,.*)?");

  private static final Pattern SERVER_FINAL = Pattern.compile("v=[A-Za-z0-9+/]{43}=");

  /** The message that the server must sign, and the keys that verify the signature. */
  private record Expected(ScramSecret keys, String authMessage) {}

  private final String user;
  private final Secret secret;
  private final byte @Nullable [] binding;
  private final ClientFirstMessage first;
  private @Nullable Expected expected;
  private boolean otherKeys;

  /**
   * Chooses among the mechanisms that the server offered.
   *
   * @param secret a password, or a SCRAM secret with its client key
   * @param tlsBinding the channel binding data; empty if there is none
   */
  ScramClientExchange(String user, Secret secret, byte[] tlsBinding, List<String> offered) {
    this.user = user;
    this.secret = secret;
    boolean canBind = tlsBinding.length > 0;
    boolean bound = canBind && offered.contains(ScramMechanism.SCRAM_SHA_256_PLUS.getName());
    Gs2CbindFlag unbound = canBind ? Gs2CbindFlag.CLIENT_YES_SERVER_NOT : Gs2CbindFlag.CLIENT_NOT;
    binding = bound ? tlsBinding : null;
    first =
        new ClientFirstMessage(
            bound ? Gs2CbindFlag.CHANNEL_BINDING_REQUIRED : unbound,
            bound ? TlsServerEndpoint.TLS_SERVER_END_POINT : null,
            null,
            IGNORED_NAME,
            ScramFunctions.nonce(NONCE_CHARACTERS, RANDOM));
  }

  /** Returns the body of the SASLInitialResponse message. */
  byte[] firstMessage() {
    ScramMechanism chosen =
        binding == null ? ScramMechanism.SCRAM_SHA_256 : ScramMechanism.SCRAM_SHA_256_PLUS;
    byte[] mechanism = (chosen.getName() + "\0").getBytes(US_ASCII);
    byte[] message = first.toString().getBytes(US_ASCII);
    return ByteBuffer.allocate(mechanism.length + Integer.BYTES + message.length)
        .put(mechanism)
        .putInt(message.length)
        .put(message)
        .array();
  }

  /** Returns the client-final message, with the proof that answers the server's challenge. */
  byte[] finalMessage(byte[] serverFirst) {
    String text = new String(serverFirst, ISO_8859_1);
    if (!SERVER_FIRST.matcher(text).matches()) {
      throw malformed();
    }
    ServerFirstMessage challenge;
    byte[] salt;
    try {
      challenge = ServerFirstMessage.parseFrom(text, first.getClientNonce());
      salt = Base64.getDecoder().decode(challenge.getSalt());
    } catch (ScramParseException | IllegalArgumentException e) {
      throw malformed();
    }
    int iterations = challenge.getIterationCount();
    if (salt.length == 0 || salt.length > MAX_SALT_BYTES) {
      throw malformed();
    } else if (iterations > Secret.MAX_SERVER_ITERATIONS) {
      throw new ProtocolException(
          "server login failed: the server asks for %d SCRAM iterations, and the limit is %d"
              .formatted(iterations, Secret.MAX_SERVER_ITERATIONS));
    }
    ScramSecret keys = keys(salt, iterations);
    // The signature covers the server's extensions, which the library drops, so restore them.
    String authMessage =
        ScramFunctions.authMessage(first, challenge, binding).replace(challenge.toString(), text);
    expected = new Expected(keys, authMessage);
    byte[] proof =
        ScramFunctions.clientProof(
            requireNonNull(keys.clientKey),
            ScramFunctions.clientSignature(ScramSecret.SHA_256, keys.storedKey, authMessage));
    return new ClientFinalMessage(first.getGs2Header(), binding, challenge.getNonce(), proof)
        .toString()
        .getBytes(ISO_8859_1);
  }

  private ScramSecret keys(byte[] salt, int iterations) {
    ScramSecret keys =
        secret instanceof PlainSecret plain
            ? plain.keysForServer(salt, iterations)
            : (ScramSecret) secret;
    if (!keys.madeWith(salt, iterations)) {
      otherKeys = true;
      throw new ProtocolException(
          "server login failed: the SCRAM secret of \""
              + user
              + "\" is not the server's; copy it from pg_authid");
    }
    return keys;
  }

  /** Whether the server's salt or iteration count showed that its secret differs from ours. */
  boolean hasOtherKeys() {
    return otherKeys;
  }

  /** Whether the server's last message proves that it knows the secret too. */
  boolean isSignedByServer(byte[] serverFinal) {
    String text = new String(serverFinal, ISO_8859_1);
    if (expected == null || !SERVER_FINAL.matcher(text).matches()) {
      return false;
    }
    try {
      byte[] signature = ServerFinalMessage.parseFrom(text).getVerifier();
      return signature != null
          && ScramFunctions.verifyServerSignature(
              ScramSecret.SHA_256, expected.keys.serverKey, expected.authMessage, signature);
    } catch (ScramParseException | IllegalArgumentException e) {
      return false;
    }
  }

  static ProtocolException malformed() {
    return new ProtocolException("server login failed: malformed SCRAM message");
  }
}
