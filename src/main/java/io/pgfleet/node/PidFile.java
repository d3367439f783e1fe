package io.pgfleet.node;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.pgfleet.common.Causes;
import io.pgfleet.config.Config;
import io.pgfleet.config.ConfigException;
import io.pgfleet.config.Line;
import io.pgfleet.config.Settings;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.Optional;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The file that holds this process's id while it runs. */
public final class PidFile {
  private static final Logger LOG = LoggerFactory.getLogger(PidFile.class);

  private final String name;

  public PidFile(Config config) {
    name = config.get(Settings.PIDFILE);
  }

  /** Returns the living process that the file names, unless that is this process. */
  public Optional<ProcessHandle> holder() {
    if (name.isEmpty() || !Files.exists(Path.of(name))) {
      return Optional.empty();
    }
    String text = new String(Line.bytes(name, "pidfile"), UTF_8).strip();
    return text.matches("\\d{1,18}")
        ? ProcessHandle.of(Long.parseLong(text))
            .filter(process -> !process.equals(ProcessHandle.current()))
        : Optional.empty();
  }

  /** Throws {@link ConfigException} if another process holds it. */
  public void check() {
    if (holder().isPresent()) {
      throw new ConfigException("pidfile '" + name + "' exists, another instance running?");
    }
  }

  void write() {
    if (name.isEmpty()) {
      return;
    }
    try {
      boolean held = holder().isPresent();
      if (Files.deleteIfExists(Path.of(name)) && !held) {
        LOG.info("stale pidfile, removing");
      }
      Files.writeString(
          Path.of(name), ProcessHandle.current().pid() + "\n", StandardOpenOption.CREATE_NEW);
    } catch (IOException e) {
      throw new ConfigException("could not open pidfile '" + name + "': " + Causes.of(e));
    }
  }

  void remove() {
    if (!name.isEmpty() && holder().isEmpty() && !new File(name).delete()) {
      LOG.debug("could not remove pidfile '{}'", name);
    }
  }
}
