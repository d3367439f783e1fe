package io.pgfleet.auth;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.pgfleet.fixture.Attempt;
import io.pgfleet.fixture.Endpoint;
import io.pgfleet.fixture.Pooler;
import io.pgfleet.fixture.Postgres;
import io.pgfleet.fixture.Script;
import io.pgfleet.fixture.Wire;
import java.util.Base64;
import java.util.List;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** A user's replaced password logs in for {@code client_password_grace}, and for no longer. */
class ClientPasswordGraceIT {
  private static final String FORCED =
      "[databases]\napp = " + Postgres.shared().entry("postgres") + " user=alice\n[pgbouncer]\n";

  private static Pooler node;

  @BeforeAll
  static void start() {
    node = Pooler.start(FORCED);
  }

  @AfterAll
  static void stop() {
    node.close();
  }

  private static String ini(String type, int grace) {
    return FORCED + "auth_type = " + type + "\n[pgfleet]\nclient_password_grace = " + grace;
  }

  private static void writeUsers(Pooler to, String lines) {
    to.write("users", "\"admin\" \"admin-secret\"\n\"alice\" \"alice-secret\"\n" + lines);
  }

  /** The form is plain, md5, or the letter with which a SCRAM secret's salt is filled. */
  private static String carol(String form, String password) {
    Base64.Encoder base64 = Base64.getEncoder();
    ScramSecret keys =
        ScramSecret.derive(password, form.substring(0, 1).repeat(16).getBytes(UTF_8), 16);
    return "\"carol\" \"%s\"\n"
        .formatted(
            switch (form) {
              case "plain" -> password;
              case "md5" -> "md5" + Md5Secret.of("carol", password.getBytes(UTF_8)).hash();
              default ->
                  "SCRAM-SHA-256$16:%s$%s:%s"
                      .formatted(
                          base64.encodeToString(keys.salt),
                          base64.encodeToString(keys.storedKey),
                          base64.encodeToString(keys.serverKey));
            });
  }

  private static List<String> reload(String type, int grace, String users) {
    writeUsers(node, users);
    return node.configure(ini(type, grace)).warnings("RELOAD");
  }

  private static Attempt with(Pooler to, String password) {
    return new Attempt(to, "app", "carol").with("password", password);
  }

  @ParameterizedTest
  @CsvSource({
    "scram-sha-256, plain, plain",
    "scram-sha-256, plain, a",
    "scram-sha-256, a, plain",
    "scram-sha-256, a, a",
    "md5, md5, md5",
    "md5, plain, md5",
    "md5, a, plain",
    "plain, a, b",
    "plain, md5, plain"
  })
  void bothPasswordsWorkUntilTheGraceEnds(String type, String oldForm, String newForm) {
    reload(type, 0, carol(oldForm, "one"));
    reload(type, 600, carol(newForm, "two"));
    with(node, "one").getsIn();
    with(node, "two").getsIn();
    with(node, "three").staysOut("authentication failed");
    reload(type, 0, carol(newForm, "two"));
    with(node, "one").staysOut("authentication failed");
    reload(type, 600, carol(newForm, "two"));
    with(node, "one").staysOut("authentication failed");
  }

  @Test
  void aRemovedUserStopsAtOnceAndAGraceEndsByItself() {
    reload("scram-sha-256", 600, carol("plain", "one"));
    reload("scram-sha-256", 600, "");
    with(node, "one").staysOut("authentication failed");
    reload("scram-sha-256", 1, carol("plain", "two"));
    with(node, "one").staysOut("authentication failed");
    reload("scram-sha-256", 1, carol("plain", "three"));
    await().untilAsserted(() -> with(node, "two").staysOut("authentication failed"));
  }

  @Test
  void twoLinesForOneUserDrawAWarning() {
    assertThat(reload("scram-sha-256", 0, carol("plain", "one") + carol("plain", "two")))
        .singleElement()
        .asString()
        .containsPattern("users:4: user \"carol\" is also on \\S+users:3")
        .doesNotContain("\"one\"");
  }

  @Test
  void aPushedChangeOutlivesARestartAndSaysWhatCannotWork() {
    try (Pooler pushed = new Pooler(ini("scram-sha-256", 600))) {
      writeUsers(pushed, carol("a", "one"));
      pushed.start().console("FLEET PUSH WITH USERS");
      writeUsers(pushed, carol("a", "two"));
      pushed.console("FLEET PUSH WITH USERS");
      pushed.kill();
      with(pushed.start(), "two").getsIn();
      assertThat(pushed.console("SHOW FLEET OLD_PASSWORDS")).isEmpty();
      with(pushed, "one").getsIn();
      assertThat(pushed.console("SHOW FLEET OLD_PASSWORDS"))
          .isNotEmpty()
          .allSatisfy(
              row ->
                  assertThat(row)
                      .containsEntry("user", "carol")
                      .containsEntry("addr", "127.0.0.1"));

      writeUsers(pushed, carol("b", "three"));
      assertThat(pushed.warnings("FLEET PUSH WITH USERS DRY_RUN"))
          .anyMatch(warning -> warning.contains("cannot keep the old password of carol"));
      assertThat(pushed.warnings("FLEET PUSH WITH USERS"))
          .anyMatch(warning -> warning.contains("cannot keep the old password of carol"));
      with(pushed, "three").getsIn();
      with(pushed, "two").staysOut("authentication failed");
    }
  }

  @Test
  void aSecondStartupMessageAndAWrongSaslLengthAreRefusedAsByPostgresql() {
    reload("scram-sha-256", 0, "");
    byte[] first = "n,,n=,r=abcdefghijklmnop".getBytes(UTF_8);
    byte[] startup = Wire.startup(Wire.V3_0, "app", "alice");
    for (Endpoint to : List.of(Postgres.shared(), node)) {
      for (byte[] answer :
          List.of(
              startup,
              new Script().message('p', "SCRAM-SHA-256", first.length - 1, first).bytes(),
              new Script().message('p', "SCRAM-SHA-256", first.length + 1, first).bytes())) {
        try (Wire client = new Wire(to).write(startup)) {
          assertThat(client.next()).isEqualTo("R 10");
          assertThat(client.write(answer).next()).startsWith("E ");
        }
      }
    }
  }
}
