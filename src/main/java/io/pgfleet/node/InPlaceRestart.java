package io.pgfleet.node;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.pgfleet.common.ControlLoop;
import io.pgfleet.config.Config;
import io.pgfleet.config.ConfigException;
import io.pgfleet.config.Settings;
import io.pgfleet.pool.DatabaseFlags;
import io.vertx.core.Future;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Starts this node's successor on the same ports, and hands them over once it is ready. It runs on
 * the control loop.
 *
 * <p>The successor is no child of this process, so that systemd can watch it. It reports through a
 * file, which is its standard output: first its process id, and then {@link #READY} or why it gives
 * up.
 */
final class InPlaceRestart {
  static final String READY = "ready";

  private static final Logger LOG = LoggerFactory.getLogger(InPlaceRestart.class);
  private static final long POLL_MILLIS = 50;

  /** The successor gives up by itself long before this, unless it hangs. */
  private static final Duration TIMEOUT = Duration.ofMinutes(2);

  private final ControlLoop control;
  private final Supplier<Config> config;
  private final DatabaseFlags flags;
  private final Node.Launch launch;
  private boolean running;

  InPlaceRestart(
      ControlLoop control, Supplier<Config> config, DatabaseFlags flags, Node.Launch launch) {
    this.control = control;
    this.config = config;
    this.flags = flags;
    this.launch = launch;
  }

  /** Gives the successor's process id once it takes clients. After a failure it has ended. */
  Future<Long> startSuccessor() {
    String obstacle = obstacle(config.get());
    if (obstacle != null) {
      return Future.failedFuture(new ConfigException(obstacle));
    }
    LOG.info("starting a new node to replace this one");
    running = true;
    return control
        .context()
        .executeBlocking(this::launchAndWait, false)
        .andThen(over -> running = false);
  }

  private @Nullable String obstacle(Config now) {
    if (running) {
      return "another RESTART is under way";
    } else if (!now.get(Settings.SO_REUSEPORT)) {
      return "the node was started without so_reuseport = 1, so it cannot share its ports";
    } else if (now.get(Settings.CLUSTER_LISTEN).size() == 1) {
      return "cluster_listen needs a second address, for the new node to use while both run";
    } else if (now.get(Settings.UNIX_SOCKET_DIR).startsWith("@")) {
      return "an abstract Unix socket cannot be handed over";
    } else if (ProcessHandle.current().pid() == 1) {
      return "the node is its container's first process, whose exit would end the new node too";
    }
    return flags.allPaused() || !flags.named().isEmpty()
        ? "a database is paused or disabled, which the new node might not know"
        : null;
  }

  private long launchAndWait() throws IOException, InterruptedException {
    Path report = Files.createTempFile("pgfleet-restart", ".txt");
    try {
      List<String> command =
          new ArrayList<>(List.of("setsid", "-f", "sh", "-c", "echo $$; exec \"$@\"", "sh"));
      command.addAll(launch.successorCommand());
      int status =
          new ProcessBuilder(command)
              .redirectInput(new File("/dev/null"))
              .redirectOutput(report.toFile())
              .redirectError(ProcessBuilder.Redirect.INHERIT)
              .start()
              .waitFor();
      if (status != 0) {
        throw new ConfigException("setsid exited with status " + status);
      }
      return awaitReady(report);
    } finally {
      Files.delete(report);
    }
  }

  private static long awaitReady(Path report) throws IOException, InterruptedException {
    long pid = 0;
    for (long waited = 0; waited < TIMEOUT.toMillis(); waited += POLL_MILLIS) {
      Thread.sleep(POLL_MILLIS);
      boolean ended =
          pid != 0 && ProcessHandle.of(pid).flatMap(node -> node.info().command()).isEmpty();
      List<String> lines = new String(Files.readAllBytes(report), UTF_8).lines().toList();
      if (ended) {
        throw new ConfigException(
            "the new node has exited: "
                + (lines.size() > 1 ? lines.get(lines.size() - 1) : "see the log"));
      } else if (lines.contains(READY)) {
        return Long.parseLong(lines.get(0));
      }
      pid = lines.isEmpty() ? 0 : Long.parseLong(lines.get(0));
    }
    if (pid != 0) {
      ProcessHandle.of(pid).ifPresent(ProcessHandle::destroyForcibly);
    }
    throw new ConfigException("the new node did not start in " + TIMEOUT.toSeconds() + " seconds");
  }
}
