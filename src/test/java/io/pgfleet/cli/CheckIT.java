package io.pgfleet.cli;

import static org.assertj.core.api.Assertions.assertThat;

import io.pgfleet.fixture.Pooler;
import io.pgfleet.fixture.Scratch;
import io.pgfleet.fixture.Shell;
import io.vertx.core.json.JsonObject;
import java.nio.file.Path;
import java.util.Map;
import org.junit.jupiter.api.Test;

class CheckIT {
  @Test
  void aFailureGivesItsCauseInPlainWords() {
    Path pidFile = Scratch.folder().resolve("missing/pid");
    try (Pooler node = new Pooler("pidfile = " + pidFile).launch()) {
      assertThat(node.exitStatus()).isOne();
      assertThat(node.log()).contains("no such file or directory").doesNotContain("Exception");
    }
    Shell.Result badUrl =
        Shell.run(Pooler.LAUNCHER, "status", "--to", "postgresql://admin:100%@127.0.0.1:1/");
    assertThat(badUrl.output()).contains("%25").doesNotContain("Exception", "100%");
    assertThat(badUrl.status()).isEqualTo(2);
  }

  @Test
  void printsTheEffectiveSettingsWithSecretsMasked() {
    Path file =
        Scratch.file(
            "[databases]\napp = host=db password=hunter2\n[pgbouncer]\npool_mode = transaction\npkt_buf = 8192\n");
    assertThat(Shell.run(Map.of("PGFLEET_THREADS", "3"), "", Pooler.LAUNCHER, "check", file).ok())
        .contains(
            "pool_mode = transaction",
            "threads = 3",
            "max_client_conn = 100",
            "app = host=db password=********",
            file + ":5: pkt_buf has no effect")
        .doesNotContain("hunter2");
    assertThat(
            new JsonObject(Shell.run(Pooler.LAUNCHER, "check", "--json", file).ok())
                .getJsonObject("pgbouncer")
                .getString("pool_mode"))
        .isEqualTo("transaction");
  }

  @Test
  void aBadFileExitsWithOneAndWrongUsageWithTwo() {
    Path file = Scratch.file("[pgbouncer]\nlisten_prot = 1\n");
    Shell.Result refused =
        new Shell.Result(
            1,
            file
                + ":2: unknown setting \"listen_prot\" in [pgbouncer]; the nearest is \"listen_port\"\n");
    assertThat(Shell.run(Pooler.LAUNCHER, "check", file)).isEqualTo(refused);
    assertThat(Shell.run(Pooler.LAUNCHER, file)).isEqualTo(refused);
    assertThat(Shell.run(Pooler.LAUNCHER, "check").status()).isEqualTo(2);
    assertThat(Shell.run(Pooler.LAUNCHER).status()).isEqualTo(2);
  }
}
