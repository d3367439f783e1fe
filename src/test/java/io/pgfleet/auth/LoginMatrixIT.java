package io.pgfleet.auth;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import com.unboundid.ldap.listener.InMemoryDirectoryServer;
import com.unboundid.ldap.listener.InMemoryDirectoryServerConfig;
import com.unboundid.ldap.listener.InMemoryListenerConfig;
import io.pgfleet.fixture.Attempt;
import io.pgfleet.fixture.Authority;
import io.pgfleet.fixture.Pooler;
import io.pgfleet.fixture.Postgres;
import io.pgfleet.fixture.Script;
import io.pgfleet.fixture.Shell;
import io.pgfleet.fixture.Wire;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.nio.file.Path;
import java.util.List;
import java.util.Random;
import java.util.function.Function;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * For each method, the right client gets in and each wrong one stays out. No log holds a secret.
 */
class LoginMatrixIT {
  private static final Postgres SERVER = Postgres.shared();
  private static final String DATABASE = SERVER.newDatabase();
  private static final String BASE = Pooler.app(DATABASE) + "verbose = 3\n";
  private static final Authority AUTHORITY = new Authority();
  private static final String TLS =
      AUTHORITY.issue("127.0.0.1").settings("client")
          + "client_tls_ca_file = "
          + AUTHORITY.root()
          + "\n";
  private static Pooler node;
  private static InMemoryDirectoryServer directory;

  @BeforeAll
  static void start() throws Exception {
    node = Pooler.start(BASE);
    InMemoryDirectoryServerConfig config = new InMemoryDirectoryServerConfig("dc=example");
    config.setListenerConfigs(
        InMemoryListenerConfig.createLDAPConfig("ldap", InetAddress.getLoopbackAddress(), 0, null));
    config.addAdditionalBindCredentials("cn=reader", "reader-secret");
    directory = new InMemoryDirectoryServer(config);
    directory.add("dn: dc=example", "objectClass: domain", "dc: example");
    directory.add(
        "dn: uid=alice,dc=example",
        "objectClass: inetOrgPerson",
        "uid: alice",
        "cn: a",
        "sn: a",
        "userPassword: directory-secret");
    directory.startListening();
  }

  @AfterAll
  static void stop() {
    directory.shutDown(true);
    node.close();
    assertThat(node.log())
        .contains("login attempt")
        .doesNotContain("-secret", "SCRAM-SHA-256$", "PRIVATE KEY");
  }

  /** By signal, since the console's own login changes with the method. */
  private static void use(String ini) {
    node.configure(BASE + ini).hangUp();
  }

  private static Attempt as(String user) {
    return new Attempt(node, "app", user);
  }

  private static Attempt secured(String user) {
    return as(user).with("sslmode", "verify-full").with("sslrootcert", AUTHORITY.root());
  }

  @ParameterizedTest
  @ValueSource(strings = {"scram-sha-256", "md5", "plain"})
  void passwords(String method) {
    use("auth_type = " + method);
    as("alice").getsIn();
    as("oldhash").getsIn();
    as("alice").with("password", "wrong-secret").staysOut("authentication failed");
    as("nobody").staysOut("authentication failed");
    assertThat(as("nobody").jdbc()).isEqualTo(as("alice").with("password", "wrong-secret").jdbc());
  }

  @Test
  void trustAndAny() {
    use("auth_type = trust");
    as("alice").with("password", "wrong-secret").getsIn();
    as("nobody").staysOut("authentication failed");
    use("auth_type = any\n[databases]\nforced = user=bob " + SERVER.entry(DATABASE));
    new Attempt(node, "forced", "nobody").getsIn();
    as("nobody").staysOut("bouncer config error");
  }

  @Test
  void certificates() {
    use(TLS + "auth_type = cert\nclient_tls_sslmode = verify-full");
    secured("alice").showing(AUTHORITY.issue("alice")).with("password", "").getsIn();
    secured("alice").showing(AUTHORITY.issue("bob")).staysOut("certificate authentication failed");
    as("alice").staysOut("SSL required");
  }

  @ParameterizedTest
  @ValueSource(strings = {"disable", "allow", "prefer", "require", "verify-ca", "verify-full"})
  void tlsModes(String mode) {
    use(TLS + "client_tls_sslmode = " + mode);
    Attempt right = secured("alice").showing(AUTHORITY.issue("alice"));
    if (mode.matches("require|verify.*")) {
      as("alice").staysOut("SSL required");
    } else {
      as("alice").getsIn();
    }
    if (mode.equals("disable")) {
      right.staysOut("does not support SSL");
      return;
    }
    right.getsIn();
    right.with("channel_binding", "require").getsIn();
    right.with("password", "wrong-secret").staysOut("authentication failed");
    Authority other = new Authority();
    right
        .with("sslrootcert", other.root())
        .staysOut("certificate verify failed|certification path");
    if (mode.startsWith("verify")) {
      String refused = "SSL|closed|connection attempt failed";
      secured("alice").staysOut(refused);
      secured("alice").showing(other.issue("alice")).staysOut(refused);
      secured("alice").showing(AUTHORITY.issue("alice", -1)).staysOut(refused);
    } else {
      secured("alice").getsIn();
    }
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "ldapprefix=\"uid=\" ldapsuffix=\",dc=example\"",
        "ldapbasedn=\"dc=example\" ldapbinddn=\"cn=reader\" ldapbindpasswd=reader-secret"
      })
  void ldap(String options) {
    use(
        "auth_type = ldap\nauth_ldap_options = ldapserver=127.0.0.1 ldapport="
            + directory.getListenPort()
            + " "
            + options);
    as("alice").with("password", "directory-secret").getsIn();
    as("alice").staysOut("LDAP authentication failed");
    as("al*").with("password", "directory-secret").staysOut("LDAP authentication failed");
    try (Wire empty = new Wire(node)) {
      assertThat(
              empty
                  .write(Wire.startup(Wire.V3_0, "app", "alice"))
                  .send(new Script().message('p', ""))
                  .untilClosed())
          .endsWith("E 08P01", "closed");
    }
  }

  @Test
  void hbaAsAWindowsEditorSavesIt() {
    node.write("friends", "\uFEFFbob,\r\n\"Zoë\"");
    Path ident =
        node.write(
            "ident",
            "\uFEFFcerts\tservice.example\thealth\r\nlocals \""
                + System.getProperty("user.name")
                + "\" bob");
    Path hba =
        node.write(
            "hba",
            String.join(
                "\r\n",
                "\uFEFF# rules",
                "",
                "local app all peer map=locals",
                "HOST all oldhash 127.0.0.0/8 REJECT",
                "hostssl\tapp\thealth\t127.0.0.1 255.255.255.255\tcert map=certs",
                "hostnossl app @friends all password",
                "hostssl all alice 127.0.0.1/32 scram-sha-256  # a comment",
                "host all all 192.0.2.0/24 trust"));
    use(
        TLS
            + "client_tls_sslmode = prefer\nauth_type = hba\nauth_hba_file = "
            + hba
            + "\nauth_ident_file = "
            + ident);
    as("oldhash").staysOut("login rejected");
    as("bob").getsIn();
    as("bob").with("password", "wrong-secret").staysOut("authentication failed");
    secured("bob").staysOut("no authentication method");
    secured("alice").getsIn();
    as("alice").staysOut("no authentication method");
    secured("health").showing(AUTHORITY.issue("service.example")).getsIn();
    secured("health")
        .showing(AUTHORITY.issue("health"))
        .staysOut("certificate authentication failed");
    secured("health").staysOut("certificate authentication failed");
    Shell.require("psql");
    assertThat(as("bob").with("host", node.folder()).with("password", "").psql()).isEqualTo("in");
    assertThat(as("alice").with("host", node.folder()).psql())
        .contains("unix socket login rejected");
  }

  @Test
  void anUnknownUserGetsASteadySalt() {
    use("");
    Function<String, String> salt =
        user -> {
          try (Wire client = new Wire(node)) {
            byte[] first = "n,,n=,r=nonce".getBytes(UTF_8);
            client
                .write(Wire.startup(Wire.V3_0, "app", user))
                .send(new Script().message('p', "SCRAM-SHA-256", first.length, first))
                .until("R", 2);
            return client.lastBody().replaceAll("(?s).*,s=", "");
          }
        };
    assertThat(salt.apply("nobody"))
        .isEqualTo(salt.apply("nobody"))
        .isNotEqualTo(salt.apply("noone"))
        .hasSameSizeAs(salt.apply("alice"));
  }

  @Test
  void longMessagesMayComeInPiecesAndHaveALimit() {
    String token = "t".repeat(8000) + "-secret";
    use(
        "auth_type = plain\nauth_file = "
            + node.write("tokens", "\"alice\" \"" + token + "\"")
            + "\n[databases]\napp = user=bob password=bob-secret "
            + SERVER.entry(DATABASE));
    Random random = new Random(1058);
    try (Wire client = new Wire(node);
        Wire greedy = new Wire(node)) {
      client
          .dribble(
              Wire.startup(Wire.V3_0, "app", "alice", "application_name", "n".repeat(5000)), random)
          .until("R", 1);
      assertThat(client.dribble(new Script().message('p', token).bytes(), random).until("Z", 1))
          .contains("R 0");
      assertThat(
              greedy
                  .write(Wire.startup(Wire.V3_0, "app", "alice"))
                  .write(Script.body('p', 70_000))
                  .untilClosed())
          .containsExactly("R 3", "E 08P01", "closed");
    }
  }

  @Test
  void theLoginTimeoutBoundsTheWholeExchange() {
    use("client_login_timeout = 0.3");
    try (Wire silent = new Wire(node);
        Wire halfway = new Wire(node)) {
      assertThat(halfway.write(Wire.startup(Wire.V3_0, "app", "alice")).untilClosed())
          .containsExactly("R 10", "E 08P01", "closed");
      assertThat(silent.untilClosed()).containsExactly("E 08P01", "closed");
      assertThat(silent.lastError()).contains("client_login_timeout");
    }
  }

  @Test
  void aDirectoryThatHangsHoldsUpNoQuery() throws Exception {
    use("");
    try (Wire running = Wire.open(node, "app");
        ServerSocket mute = new ServerSocket(0, 50, InetAddress.getLoopbackAddress())) {
      use(
          "auth_type = ldap\nauth_ldap_options = ldapserver=127.0.0.1 ldapprefix=uid= ldapport="
              + mute.getLocalPort());
      List<Wire> storm =
          Stream.generate(
                  () ->
                      new Wire(node)
                          .write(Wire.startup(Wire.V3_0, "app", "alice"))
                          .send(new Script().message('p', "any")))
              .limit(8)
              .toList();
      for (Wire login : storm) {
        assertThat(login.next()).isEqualTo("R 3");
      }
      assertThat(running.value("select 1")).isEqualTo("1");
      for (Wire login : storm) {
        assertThat(login.socket().getInputStream().available()).isZero();
        login.close();
      }
    }
  }
}
