package io.pgfleet.drivers;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.pgfleet.fixture.Endpoint;
import io.pgfleet.fixture.Scratch;
import io.pgfleet.fixture.Shell;
import io.pgfleet.fixture.Unchecked;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.commons.lang3.StringUtils;

/** etcd and two Patroni members on loopback, with synchronous replication. */
final class Patroni implements AutoCloseable {
  /** PostgreSQL refuses to run as root. */
  private static final List<String> AS_OWNER =
      System.getProperty("user.name").equals("root")
          ? List.of("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups")
          : List.of();

  /** The timers are short, so that a failover takes seconds. */
  private static final String MEMBER =
      """
      scope: test
      name: %1$s
      restapi: {listen: '127.0.0.1:%4$d', connect_address: '127.0.0.1:%4$d'}
      etcd3: {host: '127.0.0.1:%5$d'}
      bootstrap:
        initdb: [no-sync, data-checksums, {encoding: UTF8}, {locale: C}]
        dcs:
          loop_wait: 1
          ttl: 30
          retry_timeout: 10
          master_start_timeout: 0
          synchronous_mode: true
          synchronous_mode_strict: true
          postgresql:
            use_pg_rewind: true
            remove_data_directory_on_diverged_timelines: true
            remove_data_directory_on_rewind_failure: true
            parameters: {fsync: 'off', wal_retrieve_retry_interval: 200ms, shared_buffers: 16MB}
      postgresql:
        listen: '127.0.0.1:%3$d'
        connect_address: '127.0.0.1:%3$d'
        bin_dir: %6$s
        data_dir: %2$s/%1$s
        pgpass: %2$s/%1$s.pgpass
        parameters: {unix_socket_directories: %2$s}
        pg_hba: [host all all 127.0.0.1/32 scram-sha-256, host replication all 127.0.0.1/32 scram-sha-256]
        authentication:
          superuser: {username: postgres, password: postgres-secret}
          replication: {username: replicator, password: replicator-secret}
      """;

  private final Path folder = Scratch.folder();
  private final Map<String, Integer> ports = Map.of("a", Scratch.port(), "b", Scratch.port());
  private final List<Process> processes = new ArrayList<>();

  Patroni start() {
    Shell.require("patroni");
    Shell.require("etcd");
    Scratch.atExit(this::close);
    if (!AS_OWNER.isEmpty()) {
      Shell.run("chown", "65534", folder).ok();
    }
    int etcd = Scratch.port();
    String clients = "http://127.0.0.1:" + etcd;
    String peers = "http://127.0.0.1:" + (etcd + 1);
    launch(
        "etcd",
        "etcd",
        "--listen-client-urls",
        clients,
        "--advertise-client-urls",
        clients,
        "--listen-peer-urls",
        peers,
        "--initial-advertise-peer-urls",
        peers,
        "--initial-cluster",
        "default=" + peers);
    Scratch.awaitListening(etcd);
    // A folder on the path may have links to only some of the programs.
    Path programs =
        Unchecked.get(
                () ->
                    Path.of(Shell.run("cluster/scratch-postgres", "bin").ok(), "initdb")
                        .toRealPath())
            .getParent();
    ports.forEach(
        (name, port) -> {
          String settings = MEMBER.formatted(name, folder, port, Scratch.port(), etcd, programs);
          Unchecked.run(() -> Files.writeString(folder.resolve(name + ".yml"), settings));
          launch(name, "patroni", name + ".yml");
        });
    awaitHealthy();
    return this;
  }

  private void launch(String log, String... command) {
    ProcessBuilder builder =
        new ProcessBuilder(Stream.concat(AS_OWNER.stream(), Stream.of(command)).toList())
            .directory(folder.toFile())
            .redirectErrorStream(true)
            .redirectOutput(folder.resolve(log + ".log").toFile());
    builder.environment().put("HOME", folder.toString());
    processes.add(Unchecked.get(builder::start));
  }

  /** Returns the right side of a line in {@code [databases]}. */
  String entry() {
    return "host=127.0.0.1,127.0.0.1 port=%d,%d dbname=postgres target_session_attrs=read-write"
        .formatted(ports.get("a"), ports.get("b"));
  }

  /** Returns a {@code patronictl} command, as an operator would type it. */
  List<String> control(String... words) {
    return Stream.concat(
            Stream.of("patronictl", "-c", folder.resolve("a.yml").toString()), Stream.of(words))
        .toList();
  }

  /** Waits for a leader that has a synchronous standby, and returns the leader's name. */
  String awaitHealthy() {
    String[] leader = new String[1];
    await()
        .pollInterval(Duration.ofMillis(500))
        .untilAsserted(
            () -> {
              leader[0] =
                  ports.keySet().stream()
                      .filter(this::hasSynchronousStandby)
                      .findAny()
                      .orElse(null);
              assertThat(leader[0]).as(this::logs).isNotNull();
              assertThat(Shell.run(control("list", "--format", "tsv").toArray()).output())
                  .contains("Leader\trunning")
                  .containsPattern("Sync Standby\t(running|streaming)");
            });
    return leader[0];
  }

  private String logs() {
    return ports.keySet().stream()
        .map(
            name ->
                StringUtils.right(
                    Unchecked.get(() -> Files.readString(folder.resolve(name + ".log"))), 2000))
        .collect(Collectors.joining("\n"));
  }

  private boolean hasSynchronousStandby(String member) {
    try {
      return sql(member, "select count(*) from pg_stat_replication where sync_state = 'sync'")
          .equals("1");
    } catch (Exception down) {
      return false;
    }
  }

  String sql(String member, String sql) {
    Endpoint server = () -> ports.get(member);
    return server.value("postgres", "postgres", sql);
  }

  /** Ends a member's PostgreSQL and all of its backends with SIGKILL. */
  void kill(String member) {
    Path pidFile = folder.resolve(member).resolve("postmaster.pid");
    if (Files.exists(pidFile)) {
      ProcessHandle.of(Long.parseLong(Unchecked.get(() -> Files.readAllLines(pidFile)).get(0)))
          .ifPresent(
              postmaster ->
                  Stream.concat(Stream.of(postmaster), postmaster.children())
                      .toList()
                      .forEach(ProcessHandle::destroyForcibly));
    }
  }

  @Override
  public synchronized void close() {
    if (!processes.isEmpty()) {
      processes.forEach(process -> process.destroyForcibly().onExit().join());
      processes.clear();
      ports.keySet().forEach(this::kill);
    }
  }
}
