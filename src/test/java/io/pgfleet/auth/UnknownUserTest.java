package io.pgfleet.auth;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;

import io.pgfleet.config.Config;
import io.pgfleet.config.IniFile;
import io.pgfleet.fixture.Scratch;
import io.pgfleet.wire.Backend;
import java.util.Base64;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.junit.jupiter.api.Test;

/** What a stranger is asked must not say whether a user exists. */
class UnknownUserTest {
  private static final String SECRET = "[pgfleet]\ncluster_secret = " + "s".repeat(32);
  private static final Secret MD5 = Secret.parse("md5" + "0".repeat(32));

  private static Config config(String users, String lines) {
    String file =
        Scratch.file("[pgbouncer]\nauth_file = " + Scratch.file(users) + "\n" + lines).toString();
    return Config.of(file, IniFile.read(file));
  }

  private static String stored(String user, int iterations, int saltBytes) {
    Base64.Encoder base64 = Base64.getEncoder();
    ScramSecret keys = ScramSecret.derive(user, new byte[saltBytes], 1);
    return "\"%s\" \"SCRAM-SHA-256$%d:%s$%s:%s\"\n"
        .formatted(
            user,
            iterations,
            base64.encodeToString(keys.salt),
            base64.encodeToString(keys.storedKey),
            base64.encodeToString(keys.serverKey));
  }

  /** The salt and iterations that this user is given, or "md5". */
  private static String challenge(AuthRules access, String user) {
    LoginAttempt attempt =
        new LoginAttempt(user, "app", false, null, name -> false, Set.of(), null);
    AuthStep.Ask ask =
        (AuthStep.Ask)
            access.begin(
                access.method(attempt),
                attempt,
                access.users().contains(user),
                access.secret(user));
    if (ask.code() == Backend.AUTH_MD5) {
      return "md5";
    }
    AuthStep.Ask salted =
        (AuthStep.Ask) ask.next().apply("SCRAM-SHA-256\0\0\0\0\tn,,n=,r=x".getBytes(ISO_8859_1));
    return new String(salted.data(), ISO_8859_1).replaceFirst(".*,s=", "");
  }

  @Test
  void theSaltFollowsTheClustersSecretAndNoPassword() {
    String salt = challenge(new AuthRules(config(stored("a", 4096, 16), SECRET)), "nobody");
    String inFile = "[pgfleet]\ncluster_secret_file = " + Scratch.file("s".repeat(32) + "\n");
    assertThat(challenge(new AuthRules(config(stored("b", 4096, 16), inFile)), "nobody"))
        .isEqualTo(salt);
    assertThat(challenge(new AuthRules(config(stored("a", 4096, 16), SECRET + "t")), "nobody"))
        .isNotEqualTo(salt);
  }

  @Test
  void iterationsAndSaltLengthAreThoseOfMostUsers() {
    AuthRules access =
        new AuthRules(
            config(stored("a", 9000, 40) + stored("b", 9000, 40) + stored("c", 10, 16), SECRET));
    assertThat(challenge(access, "nobody"))
        .endsWith(",i=9000")
        .hasSameSizeAs(challenge(access, "a"));
  }

  @Test
  void withAuthQueryTheFirstStrangerAfterAStartIsAskedForScram() {
    AuthRules access = new AuthRules(config("\"lookup\" \"x\"", "auth_user = lookup\n" + SECRET));
    assertThat(challenge(access, "nobody")).endsWith(",i=4096");
  }

  @Test
  void oneOddUserDoesNotChangeWhatStrangersAreAsked() {
    AuthRules access = new AuthRules(config("", "auth_user = lookup\n" + SECRET));
    access.recordQueriedSecret(ScramSecret.derive("a", new byte[16], 7));
    access.recordQueriedSecret(ScramSecret.derive("b", new byte[16], 7));
    for (int i = 0; i < 5; i++) {
      access.recordQueriedSecret(MD5);
    }
    assertThat(challenge(access, "nobody")).endsWith(",i=7");
  }

  @Test
  void aReloadKeepsWhatAuthQueryHasShown() {
    Config config = config("", "auth_user = lookup\n" + SECRET);
    AuthRules access = new AuthRules(config);
    access.recordQueriedSecret(ScramSecret.derive("a", new byte[16], 7));
    assertThat(challenge(access.next(config, Map.of(), List.of()), "nobody")).endsWith(",i=7");
  }
}
