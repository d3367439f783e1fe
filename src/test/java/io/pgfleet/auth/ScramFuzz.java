package io.pgfleet.auth;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.pgfleet.wire.Backend;
import io.pgfleet.wire.ProtocolException;
import java.nio.charset.StandardCharsets;
import java.util.Set;

/** Both sides of SCRAM, and stored secrets. Without the password, no input logs in. */
public final class ScramFuzz {
  private static final Secret SECRET = ScramSecret.derive("not in any input", new byte[16], 1);

  private ScramFuzz() {}

  public static void fuzzerTestOneInput(byte[] input) {
    String[] messages = new String(input, StandardCharsets.ISO_8859_1).split("\n", -1);
    Secret.parse(messages[0]);
    Step step =
        new ScramExchange(
                new Caller("alice", "app", false, null, name -> false, Set.of(), null), SECRET, 1)
            .start();

    for (int i = 0; i < messages.length && step instanceof Step.Ask ask; i++) {
      String nonce = new String(ask.data(), StandardCharsets.ISO_8859_1).split(",")[0];
      step =
          ask.next()
              .apply(messages[i].replace("NONCE", nonce).getBytes(StandardCharsets.ISO_8859_1));
    }
    assertThat(step).isNotInstanceOf(Step.Admit.class);
    Responder responder = new Responder("alice", SECRET, null);
    String ours =
        new String(responder.answer(Backend.AUTH_SASL, "SCRAM-SHA-256\0".getBytes(UTF_8)), UTF_8)
            .replaceFirst("(?s).*,", "");
    assertThatThrownBy(
            () -> {
              responder.answer(
                  Backend.AUTH_SASL_CONTINUE,
                  messages[0].replace("NONCE", ours).getBytes(StandardCharsets.ISO_8859_1));
              responder.answer(
                  Backend.AUTH_SASL_FINAL,
                  messages[messages.length - 1].getBytes(StandardCharsets.ISO_8859_1));
            })
        .isInstanceOf(ProtocolException.class);
  }
}
