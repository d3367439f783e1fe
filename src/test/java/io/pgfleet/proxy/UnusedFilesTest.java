package io.pgfleet.proxy;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.pgfleet.auth.LoginAttempt;
import io.pgfleet.config.AuthType;
import io.pgfleet.config.Config;
import io.pgfleet.config.ConfigException;
import io.pgfleet.config.IniFile;
import io.pgfleet.fixture.Authority;
import io.pgfleet.fixture.Scratch;
import io.pgfleet.proxy.server.LoadedConfig;
import io.pgfleet.tls.ServerTls;
import java.net.InetAddress;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Files that PgBouncer can do without, and TLS choices that it takes. */
class UnusedFilesTest {
  private static final String CLIENT_TLS =
      "client_tls_sslmode = require\n" + new Authority().issue("localhost").settings("client");

  private static LoadedConfig read(String lines) {
    String file = Scratch.file("[pgbouncer]\n" + lines).toString();
    return LoadedConfig.of(Config.of(file, IniFile.read(file)), Map.of(), List.of());
  }

  private static String hba(String rules) {
    return "auth_type = hba\nauth_hba_file = " + Scratch.file(rules) + "\n";
  }

  private static AuthType methodOnLoopback(LoadedConfig loaded) {
    InetAddress loopback = InetAddress.getLoopbackAddress();
    return loaded
        .access()
        .method(new LoginAttempt("alice", "app", false, loopback, name -> false, Set.of(), null))
        .type();
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "auth_file = /missing",
        "server_tls_ca_file = /missing",
        "server_tls_ca_file = /missing\nserver_tls_sslmode = require",
        "server_tls_cert_file = /missing\nserver_tls_key_file = /missing"
      })
  void aMissingFileIsAWarning(String lines) {
    LoadedConfig loaded = read(lines);
    assertThat(loaded.warnings()).singleElement().asString().contains(":2: ", "no such file");
    assertThat(ServerTls.forHealth(loaded.config(), List.of(), refusal -> {}).getKeyCertOptions())
        .isNull();
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "auth_hba_file = /missing\nauth_ident_file = /missing",
        "client_tls_cert_file = /missing\nclient_tls_ca_file = /missing",
        "server_tls_sslmode = disable\nserver_tls_cert_file = /missing"
      })
  void aFileOfAFeatureThatIsOffIsNotRead(String lines) {
    assertThat(read(lines).warnings()).isEmpty();
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "server_tls_sslmode = verify-ca\nserver_tls_ca_file = /missing",
        "server_tls_sslmode = require\nserver_tls_cert_file = /missing",
        "auth_type = hba\nauth_hba_file = /missing"
      })
  void aFileThatGuardsSomethingMustBeThere(String lines) {
    assertThatThrownBy(() -> read(lines)).isInstanceOf(ConfigException.class);
  }

  @ParameterizedTest
  @ValueSource(strings = {"disable", "prefer"})
  void aFileThatAnEntryMissesIsOneWarning(String globalMode) {
    LoadedConfig loaded =
        read(
            "server_tls_ca_file = /missing\nserver_tls_sslmode = "
                + globalMode
                + "\n[databases]\napp = host=127.0.0.1 sslmode=require");

    assertThat(loaded.warnings()).singleElement().asString().contains(":2: ", "no such file");
  }

  @Test
  void aReloadMayNotLoseAFileButMayGoOnWithoutOne() {
    LoadedConfig with = read("auth_file = " + Scratch.file("\"alice\" \"x\""));
    LoadedConfig without = read("auth_file = /missing");
    assertThatThrownBy(() -> with.next(without.config(), Map.of(), List.of()))
        .hasMessageContaining("no such file");
    assertThat(without.next(without.config(), Map.of(), List.of()).warnings()).hasSize(1);
    assertThat(without.next(with.config(), Map.of(), List.of()).access().users())
        .containsExactly("alice");
  }

  @Test
  void aReloadMayNotLoseACertificateThatOnlyAnEntryUses() {
    String ini =
        "server_tls_sslmode = disable\n%s\n[databases]\napp = host=127.0.0.1 sslmode=prefer";
    LoadedConfig with = read(ini.formatted(new Authority().issue("alice").settings("server")));
    LoadedConfig without =
        read(ini.formatted("server_tls_cert_file = /missing\nserver_tls_key_file = /missing"));
    assertThatThrownBy(() -> with.next(without.config(), Map.of(), List.of()))
        .hasMessageContaining("no such file");
  }

  @Test
  void aBrokenUserFileIsAnErrorUnlessNoLoginUsesIt() {
    String broken = "auth_file = " + Scratch.file("no quotes") + "\n";
    assertThatThrownBy(() -> read(broken)).hasMessageContaining("double quotes");
    assertThat(read(broken + "auth_type = any").warnings()).hasSize(1);
  }

  @Test
  void anythingMayStandBetweenANameAndItsPassword() {
    assertThat(read("auth_file = " + Scratch.file("\"a\",\"x\"\n\"b\" = \"y\"")).access().users())
        .containsOnly("a", "b");
  }

  @Test
  void anIdentFileMattersOnlyToRulesThatNameItsMaps() {
    String missing = "auth_ident_file = /missing";
    assertThat(read(hba("local all all peer") + missing).warnings()).hasSize(1);
    assertThatThrownBy(() -> read(hba("local all all peer map=m") + missing))
        .hasMessageContaining("no such file");
    assertThat(
            read(hba("local all all peer map=m\nhost all all all md5 map=m")
                    + "auth_ident_file = "
                    + Scratch.file("m root alice\nm /^(.*)$ \\1\nm two"))
                .warnings())
        .hasSize(3);
  }

  @Test
  void anAddressWithBitsBeyondItsMaskIsNeverTrustedAndStillRejected() {
    String rest = "\nhost all all all md5";
    LoadedConfig trusting = read(hba("host all all 127.0.0.1/8 trust" + rest));
    assertThat(methodOnLoopback(trusting)).isEqualTo(AuthType.MD5);
    assertThat(trusting.warnings()).singleElement().asString().contains("127.0.0.0");
    assertThat(methodOnLoopback(read(hba("host all all 127.0.0.1/8 reject" + rest))))
        .isEqualTo(AuthType.REJECT);
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "client_tls_protocols =",
        "client_tls_protocols = !tlsv1.0,!tlsv1.1",
        "client_tls_ciphers =",
        "client_tls_ciphers = HIGH:MEDIUM:+3DES:!aNULL",
        "client_tls_ecdhcurve =",
        "client_tls_ecdhcurve = prime256v1",
        "client_tls13_ciphers = TLS_AES_128_CCM_SHA256:TLS_AES_256_GCM_SHA384",
        "client_tls_protocols = tlsv1.2\nclient_tls13_ciphers = unused",
        "server_tls_protocols =\nserver_tls_ciphers ="
      })
  void tlsChoicesAreTaken(String lines) {
    assertThat(read(CLIENT_TLS + lines).clientTls()).isNotNull();
  }
}
