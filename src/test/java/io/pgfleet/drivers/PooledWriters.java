package io.pgfleet.drivers;

import static org.awaitility.Awaitility.await;

import ch.qos.logback.classic.Level;
import ch.qos.logback.classic.Logger;
import com.zaxxer.hikari.HikariDataSource;
import io.pgfleet.fixture.Endpoint;
import io.pgfleet.fixture.Unchecked;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import java.util.Queue;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.stream.Stream;
import org.slf4j.LoggerFactory;

/**
 * HikariCP, psycopg's pool and node-postgres, each of which inserts numbered rows in transactions
 * and in autocommit. An outcome is a line "ok ID", or "error ID SQLSTATE MESSAGE".
 */
final class PooledWriters implements AutoCloseable {
  private static final Path SCRIPTS = Path.of("src/test/resources/drivers").toAbsolutePath();

  private final String run = UUID.randomUUID().toString().substring(0, 8);
  private final Queue<String> outcomes = new ConcurrentLinkedQueue<>();
  private final List<Process> scripts = new ArrayList<>();
  private final List<CompletableFuture<?>> threads = new ArrayList<>();
  private final HikariDataSource hikari;
  private volatile boolean stopped;

  /** The pools have their defaults, but for a lifetime in seconds that is not zero. */
  PooledWriters(Endpoint to, int lifetime) {
    ((Logger) LoggerFactory.getLogger("com.zaxxer")).setLevel(Level.OFF);
    hikari = to.hikari(10);
    if (lifetime > 0) {
      hikari.setMaxLifetime(lifetime * 1000L);
    }
    for (String name : List.of("transaction0", "transaction1", "autocommit0", "autocommit1")) {
      threads.add(Unchecked.async(() -> write("hikari-" + run + "-" + name)));
    }
    script(to, lifetime, "psycopg", "/usr/bin/python3", "-uB", SCRIPTS.resolve("write_psycopg.py"));
    script(
        to,
        lifetime,
        "node",
        "env",
        "NODE_PATH=" + Npm.install("node-postgres", Npm.NODE_POSTGRES),
        "node",
        SCRIPTS.resolve("write-node-postgres.cjs"));
  }

  private Void write(String name) throws InterruptedException {
    for (int serial = 0; !stopped; serial++) {
      String id = name + "-" + serial;
      try (Connection connection = hikari.getConnection();
          PreparedStatement insert = connection.prepareStatement("insert into writes values (?)")) {
        connection.setAutoCommit(name.contains("autocommit"));
        insert.setString(1, id);
        insert.execute();
        if (!connection.getAutoCommit()) {
          Thread.sleep(10);
          connection.commit();
        }
        outcomes.add("ok " + id);
      } catch (SQLException e) {
        outcomes.add("error " + id + " " + e.getSQLState() + " " + e.getMessage());
      }
      Thread.sleep(10);
    }
    return null;
  }

  private void script(Endpoint to, int lifetime, String name, Object... command) {
    ProcessBuilder builder =
        new ProcessBuilder(
                Stream.concat(Stream.of(command), Stream.of(name + "-" + run, lifetime))
                    .map(String::valueOf)
                    .toList())
            .redirectError(ProcessBuilder.Redirect.INHERIT);
    builder.environment().putAll(to.libpq("app", "alice"));
    Process process = Unchecked.get(builder::start);
    scripts.add(process);
    threads.add(
        Unchecked.async(
            () -> {
              process.inputReader().lines().forEach(outcomes::add);
              return null;
            }));
  }

  /** Waits until each driver has had more writes of both kinds acknowledged. */
  void awaitProgress() {
    int seen = outcomes.size();
    await()
        .until(
            () ->
                outcomes.stream()
                        .skip(seen)
                        .filter(line -> line.startsWith("ok "))
                        .map(line -> line.replaceAll("-\\d+$", ""))
                        .distinct()
                        .count()
                    == 12);
  }

  /** Stops the writers, and returns every outcome. */
  List<String> finish() {
    stopped = true;
    scripts.forEach(process -> Unchecked.run(process.getOutputStream()::close));
    threads.forEach(CompletableFuture::join);
    return List.copyOf(outcomes);
  }

  @Override
  public void close() {
    stopped = true;
    scripts.forEach(Process::destroyForcibly);
    hikari.close();
  }
}
