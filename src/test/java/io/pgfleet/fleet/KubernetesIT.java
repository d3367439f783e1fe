package io.pgfleet.fleet;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.pgfleet.fixture.Endpoint;
import io.pgfleet.fixture.Load;
import io.pgfleet.fixture.NameServer;
import io.pgfleet.fixture.Network;
import io.pgfleet.fixture.Nodes;
import io.pgfleet.fixture.Postgres;
import io.pgfleet.fixture.Scratch;
import io.pgfleet.fixture.Slow;
import io.pgfleet.fixture.Sql;
import io.pgfleet.fixture.Transfers;
import io.pgfleet.fixture.Unchecked;
import io.pgfleet.fixture.Watch;
import io.vertx.core.json.JsonObject;
import java.io.IOException;
import java.net.HttpURLConnection;
import java.net.URL;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.TimeUnit;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.yaml.snakeyaml.Yaml;

/**
 * Runs what the pods of {@code k8s/} would run, each in a network namespace with its own mounts and
 * a read-only root.
 */
@Slow
class KubernetesIT {
  private static final int BUDGET = 40;
  private static final int PODS = 5;
  private static final String SERVICES = "fleet.svc.cluster.local";
  private final JsonObject spec =
      new JsonObject(
              new Yaml()
                  .<Map<String, Object>>load(
                      Unchecked.get(() -> Files.readString(Path.of("k8s/stateful-set.yaml")))))
          .getJsonObject("spec")
          .getJsonObject("template")
          .getJsonObject("spec");
  private final JsonObject container = spec.getJsonArray("containers").getJsonObject(0);
  private final Map<Integer, Process> pods = new TreeMap<>();
  private final Map<Integer, Load> loads = new TreeMap<>();
  private final Transfers transfers = new Transfers();
  private final Path logs = Scratch.folder();
  private Network network;
  private NameServer names;

  /** A pod's port for clients. */
  private record Pod(String host, int port) implements Endpoint {}

  @Test
  void podsFindEachOtherByNameAndScaleWithinTheBudget() throws Exception {
    network = new Network(PODS + 1);
    names =
        new NameServer(network.ownAddress(), 53).set("postgres." + SERVICES, network.address(PODS));
    Postgres server =
        Postgres.create()
            .inside(network.namespace(PODS), network.address(PODS))
            .at(network.address(PODS), 5432)
            .start();
    server.admin("postgres", "create database app");
    server.admin("app", Transfers.SCHEMA);
    try (server;
        Watch watch = new Watch(server, "app")) {
      scaleTo(3);
      assertThat(console(0, "FLEET SET query_wait_timeout = 99")).hasSize(3);
      scaleTo(PODS);
      assertThat(Sql.column(console(4, "SHOW FLEET NODES"), "generation")).containsOnly("1");
      vanish(PODS - 1);
      scaleTo(2);
      loads.values().forEach(Load::close);
      assertThat(loads.values()).allSatisfy(load -> assertThat(load.errors()).isEmpty());
      assertThat(watch.peak()).isEqualTo(BUDGET);
      assertThat(transfers.cut()).isZero();
      transfers.audit(server, "app");
    } finally {
      pods.values().forEach(Process::destroyForcibly);
      loads.values().forEach(Load::close);
      names.close();
      network.close();
    }
  }

  private void scaleTo(int count) throws Exception {
    names.set(
        "pgfleet-members." + SERVICES,
        IntStream.range(0, count).mapToObj(network::address).toArray(String[]::new));
    for (int pod = pods.size(); pod < count; pod++) {
      pods.put(pod, launch(pod));
    }
    List<Integer> leaving = List.copyOf(pods.keySet()).subList(count, pods.size());
    leaving.forEach(pod -> pods.get(pod).destroy());
    for (int pod : leaving) {
      assertThat(
              pods.get(pod)
                  .waitFor(spec.getLong("terminationGracePeriodSeconds"), TimeUnit.SECONDS))
          .isTrue();
      assertThat(pods.remove(pod).exitValue()).isZero();
      loads.remove(pod).close();
    }
    for (int pod : pods.keySet()) {
      await()
          .untilAsserted(
              () ->
                  assertThat(isReady(pod))
                      .as(Files.readString(logs.resolve("pod" + pod)))
                      .isTrue());
      loads.computeIfAbsent(
          pod,
          absent ->
              new Load()
                  .add(
                      BUDGET / 2,
                      () -> pod(pod).connect("app", "alice", "preferQueryMode", "simple"),
                      transfers.taking(0.3)));
    }
    await()
        .untilAsserted(
            () ->
                assertThat(Sql.column(console(0, "SHOW FLEET BUDGET"), "used"))
                    .hasSize(count)
                    .isSubsetOf("" + BUDGET / count, "" + (BUDGET / count + 1)));
    loads.values().forEach(load -> load.awaitRounds(BUDGET / 2));
  }

  /** As when its machine is lost: no goodbye and no refusal, and later no name. */
  private void vanish(int pod) throws Exception {
    loads.remove(pod).close();
    IntStream.rangeClosed(0, PODS)
        .filter(other -> other != pod)
        .forEach(other -> network.cut(pod, other));
    pods.remove(pod).destroyForcibly().waitFor();
    await()
        .untilAsserted(
            () -> assertThat(Sql.column(console(0, "SHOW FLEET NODES"), "state")).contains("down"));
    assertThat(Sql.column(console(0, "FLEET SET query_wait_timeout = 98"), "result"))
        .filteredOn("applied"::equals)
        .hasSize(pod);
    scaleTo(pod);
    await()
        .untilAsserted(
            () ->
                assertThat(Sql.column(console(0, "SHOW FLEET NODES"), "state")).containsOnly("up"));
  }

  private Pod pod(int index) {
    return new Pod(network.address(index), port("postgres"));
  }

  private int port(String name) {
    return JsonViews.objects(container.getJsonArray("ports")).stream()
        .filter(port -> port.getString("name").equals(name))
        .findAny()
        .orElseThrow()
        .getInteger("containerPort");
  }

  private List<Map<String, String>> console(int pod, String command) throws SQLException {
    try (Connection admin = pod(pod).connect("pgbouncer", "admin", "preferQueryMode", "simple")) {
      return Sql.rows(admin, command);
    }
  }

  private boolean isReady(int pod) {
    JsonObject probe = container.getJsonObject("readinessProbe").getJsonObject("httpGet");
    try {
      HttpURLConnection request =
          (HttpURLConnection)
              new URL(
                      "http",
                      network.address(pod),
                      port(probe.getString("port")),
                      probe.getString("path"))
                  .openConnection(java.net.Proxy.NO_PROXY);
      return request.getResponseCode() == 200;
    } catch (IOException notYet) {
      return false;
    }
  }

  /** Does the kubelet's part: volumes, the resolver's file, the user and the environment. */
  private Process launch(int pod) throws IOException {
    Path files = Scratch.folder();
    Files.copy(
        Path.of("k8s/pgbouncer.ini"),
        Files.createDirectory(files.resolve("config")).resolve("pgbouncer.ini"));
    Files.writeString(
        Files.createDirectory(files.resolve("secret")).resolve("cluster.secret"), Nodes.SECRET);
    Files.writeString(
        files.resolve("secret/userlist.txt"),
        Stream.of("alice", "health", "admin")
            .map(user -> "\"%s\" \"%s\"\n".formatted(user, Endpoint.password(user)))
            .collect(Collectors.joining()));
    StringBuilder script =
        new StringBuilder(
"""
cp -a /etc etc; rm -f etc/resolv.conf; printf 'search %s\\nnameserver %s\\noptions ndots:5\\n' >etc/resolv.conf
mount --bind etc /etc; mount -t tmpfs none /var/lib; mount --bind "$0" /mnt
"""
                .formatted(SERVICES, network.ownAddress()));
    for (JsonObject mount : JsonViews.objects(container.getJsonArray("volumeMounts"))) {
      script.append(
          "mkdir -p %2$s; mount -t tmpfs none %2$s; [ ! -d %1$s ] || cp -R %1$s/. %2$s\n"
              .formatted(mount.getString("name"), mount.getString("mountPath")));
    }
    JsonObject identity = spec.getJsonObject("securityContext");
    script.append(
        "cd /; mount -o remount,bind,ro /; exec setpriv --reuid %d --regid %d --clear-groups --no-new-privs /mnt/bin/pgfleet \"$@\""
            .formatted(identity.getInteger("runAsUser"), identity.getInteger("runAsGroup")));
    List<String> command =
        new ArrayList<>(
            List.of(
                "ip",
                "netns",
                "exec",
                network.namespace(pod),
                "unshare",
                "--mount",
                "--propagation",
                "private",
                "sh",
                "-ec",
                script.toString(),
                Path.of("target/pgfleet").toAbsolutePath().toString()));
    command.addAll(JsonViews.strings(container.getJsonArray("args")));
    ProcessBuilder builder =
        new ProcessBuilder(command)
            .directory(files.toFile())
            .redirectErrorStream(true)
            .redirectOutput(logs.resolve("pod" + pod).toFile());
    Map<String, String> fields =
        Map.of("metadata.name", "pod" + pod, "status.podIP", network.address(pod));
    Map<String, String> environment = builder.environment();
    environment.put("PGFLEET_JAVA_OPTS", "-XX:TieredStopAtLevel=1");
    // These clients never leave by themselves.
    environment.put("PGFLEET_DRAIN_PATIENCE", "1");
    for (JsonObject variable : JsonViews.objects(container.getJsonArray("env"))) {
      environment.put(
          variable.getString("name"),
          variable.containsKey("value")
              ? Pattern.compile("\\$\\((\\w+)\\)")
                  .matcher(variable.getString("value"))
                  .replaceAll(name -> environment.get(name.group(1)))
              : fields.get(
                  variable
                      .getJsonObject("valueFrom")
                      .getJsonObject("fieldRef")
                      .getString("fieldPath")));
    }
    return builder.start();
  }
}
