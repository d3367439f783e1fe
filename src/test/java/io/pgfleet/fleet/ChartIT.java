package io.pgfleet.fleet;

import static org.assertj.core.api.Assertions.assertThat;

import io.pgfleet.cli.InProcess;
import io.pgfleet.fixture.Pooler;
import io.pgfleet.fixture.Scratch;
import io.pgfleet.fixture.Shell;
import io.pgfleet.fixture.Slow;
import io.vertx.core.json.JsonObject;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Renders the Helm chart, and checks the files that are shipped. */
@Slow
class ChartIT {
  @Test
  void theKustomizeBaseIsWhatTheChartRenders() throws IOException {
    Shell.require("helm");
    Shell.run("helm", "lint", "--strict", "k8s/chart").ok();
    Path rendered = Scratch.folder();
    Shell.run("k8s/render", rendered).ok();
    try (Stream<Path> all = Files.walk(rendered)) {
      List<Path> files = all.filter(Files::isRegularFile).toList();
      assertThat(files).hasSize(7);
      for (Path file : files) {
        assertThat(Files.readString(Path.of("k8s").resolve(rendered.relativize(file))).strip())
            .as("run k8s/render")
            .isEqualTo(Files.readString(file).strip());
      }
    }
  }

  @Test
  void valuesReachTheFileAsTheyWereMeant() {
    Map<String, JsonObject> objects =
        Chart.render(
            "shop",
            """
    databases: {app: null, shop: "host=a,b"}
    users: {bob: pool_size=3}
    pgbouncer: {max_packet_size: 2000000000, log_connections: off, server_login_retry: 0.5}
    pgfleet: {lazy_transactions: on}
    drain: {patience: 3600, timeout: 30}
    autoscaling: {enabled: true}
    """);
    Path ini =
        Scratch.file(
            objects.get("ConfigMap shop-pgfleet").getJsonObject("data").getString("pgbouncer.ini"));
    assertThat(InProcess.run("check", "--skip-missing-files", ini.toString()).ok())
        .contains(
            "max_packet_size = 2000000000",
            "log_connections = 0",
            "server_login_retry = 0.5",
            "lazy_transactions = on",
            "shop = host=a,b",
            "bob = pool_size=3",
            "cluster_dns = shop-pgfleet-members",
            "drain_patience = 3600")
        .doesNotContain("\napp = ");
    JsonObject set = objects.get("StatefulSet shop-pgfleet").getJsonObject("spec");
    assertThat(set.fieldNames()).doesNotContain("replicas");
    assertThat(
            set.getJsonObject("template")
                .getJsonObject("spec")
                .getInteger("terminationGracePeriodSeconds"))
        .isEqualTo(3645);
    assertThat(objects)
        .containsKeys("HorizontalPodAutoscaler shop-pgfleet", "Service shop-pgfleet-members");
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "replica=2",
        "replicas=0",
        "drain.patience=long",
        "pgfleet.drain_patience=1",
        "tls.server.sslmode=require"
      })
  void theSchemaRefusesAMistake(String value) {
    Shell.require("helm");
    Shell.Result result = Shell.run("helm", "template", "k8s/chart", "--set", value);
    assertThat(result.status()).isNotZero();
    assertThat(result.output()).contains("schema");
  }

  @ParameterizedTest
  @ValueSource(strings = {"conf/pgfleet.ini", "conf/fleet.ini", "k8s/pgbouncer.ini"})
  void aShippedFileLacksOnlyItsSecrets(String name) {
    Path file = Path.of(name);
    String output =
        Shell.run(
                "env",
                "-C",
                file.getParent(),
                Pooler.LAUNCHER,
                "check",
                "--skip-missing-files",
                file.getFileName())
            .ok();
    assertThat(output.lines().filter(line -> line.startsWith("; ")))
        .allMatch(line -> line.contains("no such file"));
  }
}
