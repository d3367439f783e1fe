package io.pgfleet.auth;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.pgfleet.fixture.Attempt;
import io.pgfleet.fixture.Endpoint;
import io.pgfleet.fixture.Pooler;
import io.pgfleet.fixture.Postgres;
import io.pgfleet.fixture.Scratch;
import io.pgfleet.fixture.Wire;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class AuthQueryIT {
  private static final Postgres SERVER = Postgres.shared();
  private static final String DATABASE = SERVER.newDatabase();
  private static Pooler node;

  @BeforeAll
  static void start() throws IOException {
    SERVER.admin(
        DATABASE,
        "create role pgfleet login password 'pgfleet-secret'; create role expired login password 'expired-secret' valid until '2001-01-01'; create role \"Zoë\" login password 'I\u00ADX-secret'");
    SERVER.admin(DATABASE, Files.readString(Path.of("conf/auth-query.sql")));
    String stored =
        SERVER.admin(DATABASE, "select rolpassword from pg_authid where rolname = 'bob'");
    node =
        Pooler.serving(
            DATABASE,
            "verbose = 3\ndefault_pool_size = 1\nauth_user = pgfleet\nauth_query = SELECT * FROM pgfleet.user_lookup($1)\nauth_file = "
                + Scratch.file(
                    "\"pgfleet\" \"pgfleet-secret\"\n\"admin\" \"admin-secret\"\n\"bob\" \""
                        + stored
                        + "\"")
                + "\n[databases]\ncold = auth_dbname=app "
                + SERVER.entry("postgres")
                + "\nloose = user=pgfleet auth_query='select * from user_lookup($1)' connect_query='set search_path = pgfleet' "
                + SERVER.entry(DATABASE));
  }

  @AfterAll
  static void stop() {
    node.close();
    assertThat(node.log()).doesNotContain("-secret", "SCRAM-SHA-256$");
  }

  @ParameterizedTest
  @ValueSource(strings = {"alice", "bob", "pgfleet"})
  void scramPassesThroughAlsoAfterAReconnect(String user) {
    for (int round = 0; round < 2; round++) {
      new Attempt(node, "app", user).getsIn();
      node.console("RECONNECT");
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"expired", "postgres", "nobody", "alice'' or true --"})
  void othersLookLikeAWrongPassword(String user) {
    assertThat(new Attempt(node, "app", user).jdbc())
        .contains("authentication failed")
        .isEqualTo(new Attempt(node, "app", "alice").with("password", "wrong").jdbc());
  }

  @Test
  void passwordsAreNormalisedAsInPostgres() {
    assertThat(new Attempt(node, "app", "Zoë").with("password", "\u2168-secret").jdbc())
        .isEqualTo("in");
  }

  @Test
  void onlyTheLookupRoleMayCallTheFunction() {
    assertThatThrownBy(() -> node.ask("select pgfleet.user_lookup('bob')", "alice"))
        .hasMessageContaining("permission denied");
  }

  @Test
  void aClientOfTheSamePoolCannotSteerTheQuery() {
    try (Wire client = Wire.open(node, "loose")) {
      client.query(
          "create function public.user_lookup(text, out text, out text) language sql as $$ select $1, 'stolen' $$;"
              + "create function public.steer() returns text language sql as $$ select set_config('search_path', 'public', false) $$");
      assertThat(client.value("select public.steer()")).isEqualTo("public");
    }
    new Attempt(node, "loose", "alice")
        .with("password", "stolen")
        .staysOut("authentication failed");
    new Attempt(node, "loose", "alice")
        .with("password", "stolen")
        .with("options", "-c search_path=public")
        .staysOut("authentication failed|unsupported startup");
    new Attempt(node, "loose", "alice").getsIn();
  }

  @Test
  void aNewProtocolClientOnAColdPoolNeedsNoNegotiation() {
    try (Wire client = new Wire(node)) {
      assertThat(
              client
                  .write(Wire.startup(Wire.V3_0 + 2, "cold", "alice"))
                  .logIn(Endpoint.password("alice")))
          .endsWith("Z I")
          .noneMatch(reply -> reply.startsWith("v"));
    }
  }
}
