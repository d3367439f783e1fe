package io.pgfleet.cli;

import io.pgfleet.config.Config;
import io.pgfleet.config.ConfigException;
import io.pgfleet.config.Settings;
import io.pgfleet.node.PidFile;
import java.io.File;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.TimeUnit;

/** Runs the node in the background by relaunching it with setsid, since a JVM cannot fork. */
final class Daemon {
  private static final long START_MILLIS = 60_000;
  private static final long POLL_MILLIS = 20;

  private Daemon() {}

  /** Returns once the node has written its pid file, and throws if the node does not start. */
  static int start(Config config, List<String> launch) throws IOException, InterruptedException {
    if (config.get(Settings.PIDFILE).isEmpty()) {
      throw new ConfigException("daemon needs pidfile configured");
    }
    PidFile pidFile = new PidFile(config);
    pidFile.check();
    List<String> command = new ArrayList<>(List.of("setsid"));
    command.addAll(launch);
    Process node =
        new ProcessBuilder(command)
            .redirectInput(new File("/dev/null"))
            .redirectOutput(ProcessBuilder.Redirect.DISCARD)
            .redirectError(ProcessBuilder.Redirect.DISCARD)
            .start();
    for (long waited = 0;
        waited < START_MILLIS && !node.waitFor(POLL_MILLIS, TimeUnit.MILLISECONDS);
        waited += POLL_MILLIS) {
      if (pidFile.holder().isPresent()) {
        return 0;
      }
    }
    node.destroyForcibly();
    throw new ConfigException("the node did not start; see its logfile, or run it without -d");
  }
}
