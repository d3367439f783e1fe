package io.pgfleet.fleet;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import io.pgfleet.fixture.Authority;
import io.pgfleet.fixture.Endpoint;
import io.pgfleet.fixture.Nodes;
import io.pgfleet.fixture.Postgres;
import io.pgfleet.fixture.Scratch;
import io.pgfleet.fixture.Shell;
import io.pgfleet.fixture.Slow;
import io.pgfleet.fixture.Sql;
import io.vertx.core.json.JsonArray;
import io.vertx.core.json.JsonObject;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.Connection;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * Runs the image's own layers under bubblewrap, with a read-only root and the user that a pod would
 * have. This machine's Java and shell stand in for the base image.
 */
@Slow
class ImageIT {
  private static final Path ROOT = Scratch.folder();
  private static final List<String> PROGRAMS =
      List.of(
          "sh", "awk", "env", "grep", "id", "mkdir", "readlink", "sed", "setpriv", "true", "uname");
  private static JsonObject image;

  private final Authority authority = new Authority();
  private final Path files = Scratch.folder();
  private final Path log = files.resolve("log");
  private final Pod pod = new Pod("127.0.0.1", Scratch.port());
  private Process sandbox;

  private record Pod(String host, int port) implements Endpoint {}

  @BeforeAll
  static void unpack() throws IOException {
    Shell.require("bwrap");
    Shell.assume(System.getProperty("user.name").equals("root"), "only root can change its user");
    Shell.assume(
        Files.exists(Path.of("target/jib-image.tar")), "the profile all has built the image");
    Path parts = Scratch.folder();
    Shell.run("tar", "xf", "target/jib-image.tar", "-C", parts).ok();
    JsonObject manifest =
        new JsonArray(Files.readString(parts.resolve("manifest.json"))).getJsonObject(0);
    JsonViews.strings(manifest.getJsonArray("Layers"))
        .forEach(layer -> Shell.run("tar", "xf", parts.resolve(layer), "-C", ROOT).ok());
    image =
        new JsonObject(Files.readString(parts.resolve(manifest.getString("Config"))))
            .getJsonObject("config");
    Shell.run(
            "sh",
            "-ec",
            """
    cd "$0"; chmod 755 .
    mkdir -p base usr/lib usr/lib64 etc/pgfleet var/lib/pgfleet controller proc dev tmp
    ln -s usr/bin bin; ln -s usr/lib lib; ln -s usr/lib64 lib64
    cp -a /etc/java-* etc; echo 127.0.0.1 localhost >etc/hosts; echo nameserver 127.0.0.1 >etc/resolv.conf
    for name in %s; do ln -s "/base$(readlink -f "/usr/bin/$name")" "usr/bin/$name"; done
    """
                .formatted(String.join(" ", PROGRAMS)),
            ROOT)
        .ok();
  }

  @AfterEach
  void stop() {
    if (sandbox != null) {
      sandbox.descendants().forEach(ProcessHandle::destroyForcibly);
    }
  }

  /** The operator gives the first id, and OpenShift one such as the second. */
  @ParameterizedTest
  @ValueSource(ints = {998, 1_000_680_000})
  void itServesAsACloudNativePgPoolerAndDrainsOnSigint(int uid) throws Exception {
    try (Postgres server = tlsServer()) {
      server.install(
          "pg_hba.conf",
          "local all all trust\nhostssl all pooler all cert\nhostssl all all all scram-sha-256\nhost all postgres all scram-sha-256\n");
      server.start().admin("postgres", "create role pooler login");
      server.admin(
          "postgres",
          """
    create function user_search(uname text) returns table (usename name, passwd text) language sql security definer
      as 'select usename, passwd from pg_catalog.pg_shadow where usename = $1'
    """);
      String database = server.newDatabase();
      writePoolerFiles(server);
      List<String> mounts = List.of("--bind", files.toString(), "/controller");
      Shell.run("chown", "-R", uid, files).ok();
      start(
          uid,
          mounts,
          Map.of(
              "PGFLEET_CLUSTER_LISTEN",
              "127.0.0.1:" + Scratch.port(),
              "PGFLEET_CLUSTER_SECRET",
              Nodes.SECRET,
              "PGFLEET_CONNECTION_BUDGET",
              "5",
              "PGFLEET_DRAIN_PATIENCE",
              "600"),
          List.of("/usr/bin/pgbouncer", "/controller/configs/pgbouncer.ini"));

      try (Connection client = pod.connect(database, "alice", "sslmode", "require")) {
        assertThat(Sql.value(client, "select current_user")).isEqualTo("alice");
        await()
            .untilAsserted(
                () ->
                    assertThat(
                            console(uid, mounts, "SHOW FLEET BUDGET")
                                .getJsonObject(0)
                                .getInteger("fenced"))
                        .isOne());
        // The operator reads these tables by position.
        assertThat(console(uid, mounts, "SHOW POOLS").getJsonObject(0).fieldNames()).hasSize(17);
        if (uid == 998) {
          assertThat(console(uid, mounts, "SHOW STATS").getJsonObject(0).fieldNames()).hasSize(23);
          console(uid, mounts, "RELOAD");
        }

        Shell.run("kill", "-INT", sandbox.descendants().findAny().orElseThrow().pid()).ok();
        await().until(() -> Files.readString(log).contains("got SIGINT, shutting down, draining"));
        assertThat(Sql.value(client, "select 6 * 7")).isEqualTo("42");
      }
      await().until(() -> !sandbox.isAlive());
      assertThat(sandbox.exitValue()).isZero();
      assertThat(Files.readAllLines(log))
          .anyMatch(line -> line.contains("on the native transport"))
          .allMatch(line -> line.matches("[-\\d]+ [\\d:.]+ \\S+ \\[\\d+] LOG .*"));
    }
  }

  @Test
  void itServesAsAPodOfTheChartWithTlsFromSecrets() throws Exception {
    try (Postgres server = tlsServer().start()) {
      Map<String, JsonObject> objects =
          Chart.render(
              "pgfleet",
              """
    databases: {app: %s}
    tls: {client: {secretName: pool-tls}, server: {secretName: db-ca}}
    """
                  .formatted(server.entry(server.newDatabase())));
      JsonObject spec =
          objects
              .get("StatefulSet pgfleet")
              .getJsonObject("spec")
              .getJsonObject("template")
              .getJsonObject("spec");
      JsonObject container = spec.getJsonArray("containers").getJsonObject(0);
      Authority.Issued own = authority.issue("127.0.0.1");
      write(
          "config/pgbouncer.ini",
          objects.get("ConfigMap pgfleet").getJsonObject("data").getString("pgbouncer.ini"));
      write("secret/cluster.secret", Nodes.SECRET);
      write("secret/userlist.txt", "\"alice\" \"alice-secret\"\n\"health\" \"health-secret\"\n");
      write("client-tls/tls.crt", Files.readString(own.certificate()));
      write("client-tls/tls.key", Files.readString(own.key()));
      write("server-tls/ca.crt", Files.readString(authority.root()));
      List<String> mounts = new ArrayList<>(List.of("--tmpfs", "/etc/pgfleet"));
      for (JsonObject mount : JsonViews.objects(container.getJsonArray("volumeMounts"))) {
        Path volume = Files.createDirectories(files.resolve(mount.getString("name")));
        mounts.addAll(
            List.of(
                mount.getBoolean("readOnly", false) ? "--ro-bind" : "--bind",
                volume.toString(),
                mount.getString("mountPath")));
      }
      // The kubelet leaves the volumes to root, and opens them to fsGroup.
      int uid = spec.getJsonObject("securityContext").getInteger("runAsUser");
      Shell.run(
              "sh", "-ec", "cd $0; chgrp -R $1 .; chmod 0440 */*; chmod 2770 state tmp", files, uid)
          .ok();
      int http = Scratch.port();
      start(
          uid,
          mounts,
          Map.of(
              "PGFLEET_LISTEN_ADDR",
              pod.host(),
              "PGFLEET_LISTEN_PORT",
              "" + pod.port(),
              "PGFLEET_HTTP_LISTEN",
              "127.0.0.1:" + http,
              "PGFLEET_CLUSTER_LISTEN",
              "[127.0.0.1]:" + Scratch.port(),
              "PGFLEET_CLUSTER_DNS",
              "localhost"),
          Stream.of(image.getJsonArray("Entrypoint"), container.getJsonArray("args"))
              .flatMap(words -> JsonViews.strings(words).stream())
              .toList());

      try (Connection client =
          pod.connect(
              "app",
              "alice",
              "sslmode",
              "verify-full",
              "sslrootcert",
              authority.root().toString())) {
        assertThat(Sql.value(client, "select ssl from pg_stat_ssl where pid = pg_backend_pid()"))
            .isEqualTo("t");
      }

      JsonObject probe = container.getJsonObject("readinessProbe").getJsonObject("httpGet");
      String url =
          "%s://127.0.0.1:%d%s".formatted(probe.getString("scheme"), http, probe.getString("path"));
      await()
          .untilAsserted(
              () ->
                  Shell.run("curl", "-fsS", "--noproxy", "*", "--cacert", authority.root(), url)
                      .ok());
      assertThat(Files.readString(log)).doesNotContain("WARNING", "ERROR");
      assertThatThrownBy(() -> pod.connect("app", "alice", "sslmode", "disable"))
          .hasMessageContaining("SSL required");
    }
  }

  private Postgres tlsServer() throws IOException {
    Postgres server = Postgres.create("ssl = on", "ssl_ca_file = 'ca.crt'");
    Authority.Issued issued = authority.issue("127.0.0.1");
    server.install("server.crt", Files.readString(issued.certificate()));
    server.install("server.key", Files.readString(issued.key()));
    server.install("ca.crt", Files.readString(authority.root()));
    return server;
  }

  /** Writes the settings that CloudNativePG gives a Pooler, except that these keep to loopback. */
  private void writePoolerFiles(Postgres server) throws IOException {
    Authority.Issued lookup = authority.issue("pooler");
    Authority.Issued own = authority.issue("127.0.0.1");
    Files.createDirectory(files.resolve("run"));
    write("configs/ca.crt", Files.readString(authority.root()));
    write("configs/lookup.crt", Files.readString(lookup.certificate()));
    write("configs/lookup.key", Files.readString(lookup.key()));
    write("configs/own.crt", Files.readString(own.certificate()));
    write("configs/own.key", Files.readString(own.key()));
    write(
        "configs/pg_hba.conf",
        "local pgbouncer pgbouncer peer\nhost all all 0.0.0.0/0 md5\nhost all all ::/0 md5\n");
    write(
        "configs/pgbouncer.ini",
        """
    [databases]
    * = host=127.0.0.1 port=%d
    [pgbouncer]
    listen_addr = 127.0.0.1
    listen_port = %d
    unix_socket_dir = /controller/run
    pool_mode = transaction
    admin_users = pgbouncer
    log_stats = 0
    ignore_startup_parameters = extra_float_digits,options
    auth_type = hba
    auth_hba_file = /controller/configs/pg_hba.conf
    auth_user = pooler
    auth_dbname = postgres
    auth_query = SELECT usename, passwd FROM public.user_search($1)
    client_tls_sslmode = prefer
    client_tls_ca_file = /controller/configs/ca.crt
    client_tls_cert_file = /controller/configs/own.crt
    client_tls_key_file = /controller/configs/own.key
    server_tls_sslmode = verify-ca
    server_tls_ca_file = /controller/configs/ca.crt
    server_tls_cert_file = /controller/configs/lookup.crt
    server_tls_key_file = /controller/configs/lookup.key
    """
            .formatted(server.port(), pod.port()));
  }

  private void write(String name, String content) throws IOException {
    Files.createDirectories(files.resolve(name).getParent());
    Files.writeString(files.resolve(name), content);
  }

  private void start(
      int uid, List<String> mounts, Map<String, String> environment, List<String> command)
      throws IOException {
    sandbox =
        new ProcessBuilder(inSandbox(uid, mounts, environment, command))
            .redirectErrorStream(true)
            .redirectOutput(log.toFile())
            .start();
    await().until(() -> Files.readString(log).contains("process up") || !sandbox.isAlive());
    assertThat(sandbox.isAlive()).as(Files.readString(log)).isTrue();
  }

  /** Asks as the operator does: as pgbouncer, on the Unix socket, with no password. */
  private JsonArray console(int uid, List<String> mounts, String command) {
    String url = "postgresql://pgbouncer@:%d/pgbouncer?host=/controller/run".formatted(pod.port());
    return new JsonObject(
            Shell.run(
                    inSandbox(
                            uid,
                            mounts,
                            Map.of(),
                            List.of(
                                "/usr/bin/pgbouncer", "console", "--json", "--to", url, command))
                        .toArray())
                .ok())
        .getJsonArray("rows");
  }

  private static List<String> inSandbox(
      int uid, List<String> mounts, Map<String, String> environment, List<String> command) {
    List<String> words =
        new ArrayList<>(
            List.of(
                "bwrap",
                "--ro-bind",
                ROOT.toString(),
                "/",
                "--ro-bind",
                "/usr/lib",
                "/usr/lib",
                "--ro-bind-try",
                "/usr/lib64",
                "/usr/lib64",
                "--tmpfs",
                "/base",
                "--perms",
                "0755",
                "--dir",
                "/base/usr",
                "--ro-bind",
                "/usr/bin",
                "/base/usr/bin",
                "--proc",
                "/proc",
                "--dev",
                "/dev",
                "--chdir",
                "/",
                "--cap-add",
                "ALL"));
    words.addAll(mounts);
    words.addAll(
        List.of(
            "/usr/bin/setpriv",
            "--reuid=" + uid,
            "--regid=" + uid,
            "--clear-groups",
            "env",
            "-i",
            "PATH=/usr/local/bin:/usr/bin",
            "JAVA_HOME=" + System.getProperty("java.home"),
            "PGFLEET_JAVA_OPTS=-XX:TieredStopAtLevel=1"));
    words.addAll(JsonViews.strings(image.getJsonArray("Env")));
    environment.forEach((name, value) -> words.add(name + "=" + value));
    words.addAll(command);
    return words;
  }
}
