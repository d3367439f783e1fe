package io.pgfleet.auth;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.ongres.scram.client.ScramClient;
import com.ongres.scram.common.StringPreparation;
import com.ongres.scram.common.exception.ScramException;
import io.pgfleet.fixture.Script;
import io.pgfleet.wire.Backend;
import io.pgfleet.wire.ProtocolException;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.Set;
import org.apache.commons.lang3.ArrayUtils;

/**
 * Both sides of SCRAM, and stored secrets. Without the password no input logs in, and with it any
 * does.
 */
public final class ScramFuzz {
  private static final Secret SECRET = ScramSecret.derive("not in any input", new byte[16], 1);

  private ScramFuzz() {}

  public static void fuzzerTestOneInput(byte[] input) throws ScramException {
    String[] messages = new String(input, StandardCharsets.ISO_8859_1).split("\n", -1);
    Secret.parse(messages[0]);
    noInputLogsIn(messages);
    noInputPassesForTheServer(messages);
    // The library's SASLprep refuses an empty password, which auth_file takes for none.
    String password = "p" + new String(input, UTF_8);
    Secret stored = ScramSecret.derive(password, new byte[16], 1);
    assertThat(independentClientGetsIn(password, stored)).isTrue();
    assertThat(independentClientGetsIn(password + "x", stored)).isFalse();
    assertThat(responderGetsIn(new PlainSecret(password), stored)).isTrue();
    assertThat(responderGetsIn(stored, stored)).isTrue();
    assertThat(responderGetsIn(new PlainSecret(password + "x"), stored)).isFalse();
  }

  private static AuthStep.Ask offer(Secret stored) {
    LoginAttempt alice =
        new LoginAttempt("alice", "app", false, null, name -> false, Set.of(), null);
    return (AuthStep.Ask) new ScramServerExchange(alice, stored, null, 1).start();
  }

  private static boolean independentClientGetsIn(String password, Secret stored)
      throws ScramException {
    ScramClient client =
        ScramClient.builder()
            .advertisedMechanisms(List.of("SCRAM-SHA-256"))
            .username("alice")
            .password(password.toCharArray())
            .stringPreparation(StringPreparation.POSTGRESQL_PREPARATION)
            .build();
    byte[] message = client.clientFirstMessage().toString().getBytes(UTF_8);
    byte[] first = Script.body("SCRAM-SHA-256", message.length, message);
    AuthStep.Ask challenge = (AuthStep.Ask) offer(stored).next().apply(first);
    client.serverFirstMessage(new String(challenge.data(), UTF_8));
    AuthStep last = challenge.next().apply(client.clientFinalMessage().toString().getBytes(UTF_8));
    return last instanceof AuthStep.Admit admit
        && !client.serverFinalMessage(admit.signature()).isError();
  }

  private static boolean responderGetsIn(Secret known, Secret stored) {
    ServerAuthenticator authenticator = new ServerAuthenticator("alice", known, null);
    AuthStep step = offer(stored);
    while (step instanceof AuthStep.Ask ask) {
      step = ask.next().apply(authenticator.answer(ask.code(), ask.data()));
    }
    if (step instanceof AuthStep.Admit admit) {
      authenticator.answer(Backend.AUTH_SASL_FINAL, admit.signature().getBytes(UTF_8));
      authenticator.answer(Backend.AUTH_OK, new byte[0]);
    }
    return step instanceof AuthStep.Admit;
  }

  private static void noInputLogsIn(String[] messages) {
    AuthStep step = offer(SECRET);
    for (int i = 0; i < messages.length && step instanceof AuthStep.Ask ask; i++) {
      String nonce = new String(ask.data(), StandardCharsets.ISO_8859_1).split(",")[0];
      step =
          ask.next()
              .apply(
                  withSaslLength(
                      messages[i].replace("NONCE", nonce).getBytes(StandardCharsets.ISO_8859_1),
                      i == 0));
    }
    assertThat(step).isNotInstanceOf(AuthStep.Admit.class);
  }

  private static void noInputPassesForTheServer(String[] messages) {
    ServerAuthenticator authenticator = new ServerAuthenticator("alice", SECRET, null);
    String ours =
        new String(
                authenticator.answer(Backend.AUTH_SASL, "SCRAM-SHA-256\0".getBytes(UTF_8)), UTF_8)
            .replaceFirst("(?s).*,", "");
    assertThatThrownBy(
            () -> {
              authenticator.answer(
                  Backend.AUTH_SASL_CONTINUE,
                  messages[0].replace("NONCE", ours).getBytes(StandardCharsets.ISO_8859_1));
              authenticator.answer(
                  Backend.AUTH_SASL_FINAL,
                  messages[messages.length - 1].getBytes(StandardCharsets.ISO_8859_1));
            })
        .isInstanceOf(ProtocolException.class);
  }

  /** Mends the length in a first message, which a random input would hardly ever get right. */
  private static byte[] withSaslLength(byte[] message, boolean first) {
    int at = ArrayUtils.indexOf(message, (byte) 0) + 1;
    if (first && at + Integer.BYTES <= message.length) {
      ByteBuffer.wrap(message).putInt(at, message.length - at - Integer.BYTES);
    }
    return message;
  }
}
