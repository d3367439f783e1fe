package io.pgfleet.fleet;

import io.pgfleet.config.Config;
import io.pgfleet.config.ConfigException;
import io.pgfleet.config.Line;
import io.pgfleet.config.Settings;
import io.vertx.core.buffer.Buffer;
import io.vertx.core.json.JsonObject;
import java.io.IOException;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.nio.file.StandardOpenOption;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.Function;
import org.apache.commons.lang3.exception.ExceptionUtils;
import org.jspecify.annotations.Nullable;

/** The files in {@code state_dir}. Its methods block, and throw {@link ConfigException}. */
public final class StateDir {
  private static final int FORMAT = 1;
  private static final String GENERATIONS = "generations.json";
  private static final String TIMELINES = "timelines.json";
  private static final String STAGED = ".staged";

  private final @Nullable Path folder;

  /** Without the setting, nothing is read or written. */
  public StateDir(Config config) {
    folder =
        config.get(Settings.STATE_DIR).isEmpty() ? null : Path.of(config.get(Settings.STATE_DIR));
  }

  public boolean isSet() {
    return folder != null;
  }

  public History history() {
    return read(GENERATIONS, json -> History.of(json.getJsonArray("generations")), History.NONE);
  }

  /** Writes a history beside the present one, so that {@link #commit} needs no more room. */
  public void stage(History history) {
    write(GENERATIONS + "." + history.hash(), JsonObject.of("generations", history.json()));
  }

  public void commit(History history) {
    publish(GENERATIONS + "." + history.hash(), GENERATIONS);
  }

  /** Removes what was staged and never committed. */
  public void discard(History history) {
    change(
        GENERATIONS,
        here -> Files.deleteIfExists(here.resolve(GENERATIONS + "." + history.hash() + STAGED)));
  }

  public Map<String, Long> timelines() {
    return read(TIMELINES, json -> Documents.numbers(json.getJsonObject("timelines")), Map.of());
  }

  public synchronized void keep(Map<String, Long> timelines) {
    write(TIMELINES, JsonObject.of("timelines", new JsonObject(new TreeMap<>(timelines))));
    publish(TIMELINES, TIMELINES);
  }

  private <T> T read(String name, Function<JsonObject, T> reader, T absent) {
    if (folder == null || Files.notExists(folder.resolve(name))) {
      return absent;
    }
    String file = folder.resolve(name).toString();
    Buffer bytes = Buffer.buffer(Line.bytes(file, "state_dir"));
    int format;
    try {
      JsonObject json = new JsonObject(bytes);
      format = json.getInteger("format");
      if (format == FORMAT) {
        return reader.apply(json);
      }
    } catch (RuntimeException e) {
      // The parser's message could quote a password.
      throw new ConfigException(
          file,
          "the file is torn or has been edited; restore it, or move it away and the node takes the fleet's");
    }
    throw new ConfigException(
        file,
        "the file has format "
            + format
            + " and this release reads "
            + FORMAT
            + "; run a newer release, or move the file away");
  }

  private void write(String name, JsonObject content) {
    change(
        name,
        here -> {
          Files.createDirectories(
              here,
              PosixFilePermissions.asFileAttribute(PosixFilePermissions.fromString("rwx------")));
          Path staged = here.resolve(name + STAGED);
          Files.deleteIfExists(staged);
          Files.createFile(
              staged,
              PosixFilePermissions.asFileAttribute(PosixFilePermissions.fromString("rw-------")));
          Files.writeString(
              staged,
              JsonObject.of("format", FORMAT).mergeIn(content).encodePrettily(),
              StandardOpenOption.WRITE,
              StandardOpenOption.SYNC);
        });
  }

  private void publish(String staged, String name) {
    change(
        name,
        here -> {
          Files.move(
              here.resolve(staged + STAGED), here.resolve(name), StandardCopyOption.ATOMIC_MOVE);
          try (FileChannel entries = FileChannel.open(here)) {
            entries.force(true);
          }
        });
  }

  private void change(
      String name, org.apache.commons.lang3.function.FailableConsumer<Path, IOException> action) {
    try {
      if (folder != null) {
        action.accept(folder);
      }
    } catch (IOException e) {
      throw new ConfigException(
          "state_dir", "cannot write " + name + ": " + ExceptionUtils.getMessage(e));
    }
  }
}
