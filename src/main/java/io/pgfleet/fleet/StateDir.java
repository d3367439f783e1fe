package io.pgfleet.fleet;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import io.pgfleet.common.Causes;
import io.pgfleet.config.Assignment;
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
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.Function;
import org.apache.commons.lang3.function.FailableConsumer;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The files in {@code state_dir}. Its methods block, and throw {@link ConfigException}. */
public final class StateDir {
  private static final Logger LOG = LoggerFactory.getLogger(StateDir.class);
  private static final int FORMAT = 1;

  /** The format of a history in which a generation carries users. All others keep format 1. */
  private static final int FORMAT_WITH_USERS = 2;

  static final String GENERATIONS = "generations.json";
  private static final String TIMELINES = "timelines.json";
  private static final String MEMBERS = "members.json";
  private static final String STAGED = StagedFiles.SUFFIX;

  private static final String NO_HOME = "this system user has no home or state folder";

  /** Null if the node has no folder, and {@link #whyNoFolder} then gives the reason. */
  private final @Nullable Path folder;

  private final @Nullable String whyNoFolder;

  /** The lock on the default folder. It is null unless a running node uses that folder. */
  private final @Nullable DefaultFolder claimed;

  private final StagedFiles staged = new StagedFiles();

  private StateDir(
      @Nullable Path folder, @Nullable String whyNoFolder, @Nullable DefaultFolder claimed) {
    this.folder = folder;
    this.whyNoFolder = whyNoFolder;
    this.claimed = claimed;
  }

  static StateDir at(Path folder) {
    return new StateDir(folder, null, null);
  }

  private static StateDir none(String why) {
    return new StateDir(null, why, null);
  }

  /** The folder that a node with these settings would use, for reading. It creates nothing. */
  public static StateDir find(Config config, List<Assignment> overrides) {
    String given = config.get(Settings.STATE_DIR);
    return given.isEmpty()
        ? DefaultFolder.of(config, overrides)
            .filter(DefaultFolder::isReachable)
            .map(found -> at(found.path))
            .orElseGet(() -> none(NO_HOME))
        : at(Path.of(given));
  }

  /** The folder of a node that is starting. A default folder is made and locked. */
  public static StateDir open(Config config, List<Assignment> overrides) {
    if (!config.get(Settings.STATE_DIR).isEmpty()) {
      return find(config, overrides);
    }
    DefaultFolder found = DefaultFolder.of(config, overrides).orElse(null);
    if (found == null) {
      return none(NO_HOME);
    }
    String refusal = found.open();
    return refusal == null ? new StateDir(found.path, null, found) : none(refusal);
  }

  /** Logs where a starting node keeps its state, or what it cannot do and why. */
  public void announce() {
    String obstacle = obstacle();
    if (obstacle == null) {
      LOG.info("state_dir is {}", folder);
    } else if (folder == null) {
      LOG.warn(
          "this node has no state folder, so no earlier push was loaded and new pushes are refused:"
              + " {}; set state_dir",
          obstacle);
    } else {
      LOG.warn("pushes are refused while this node cannot store them: {}; set state_dir", obstacle);
    }
  }

  /** Empty if the node has no folder. */
  public String path() {
    return folder == null ? "" : folder.toString();
  }

  /** Why a node without the setting can store nothing now; null if it can, or has the setting. */
  private @Nullable String obstacle() {
    return claimed == null ? whyNoFolder : claimed.obstacle();
  }

  public History history() {
    return read(GENERATIONS, json -> History.of(json.getJsonArray("generations")), History.NONE);
  }

  /** Writes a history beside the present one, so that {@link #commit} needs no more room. */
  public void stage(History history) {
    write(
        GENERATIONS + "." + history.hash(),
        JsonObject.of(
            "format",
            history.carriesUsers() ? FORMAT_WITH_USERS : FORMAT,
            "generations",
            history.json()));
  }

  public void commit(History history) {
    publish(GENERATIONS + "." + history.hash(), GENERATIONS);
  }

  /** Removes what was staged and never committed. */
  public void discard(History history) {
    change(
        GENERATIONS,
        here -> staged.discard(here.resolve(GENERATIONS + "." + history.hash() + STAGED)));
  }

  /**
   * Removes all that this process has staged, and what dead ones have. It is for a node's start and
   * exit, and only warns of trouble.
   */
  public void tidy() {
    try {
      if (folder != null && Files.isDirectory(folder)) {
        staged.discardAll();
        staged.removeAbandoned(folder);
      }
    } catch (IOException e) {
      LOG.warn("cannot remove the unfinished files of state_dir: {}", Causes.of(e));
    }
  }

  public Map<String, Long> timelines() {
    return read(TIMELINES, json -> JsonViews.numbers(json.getJsonObject("timelines")), Map.of());
  }

  public synchronized void keep(Map<String, Long> timelines) {
    write(TIMELINES, JsonObject.of("timelines", new JsonObject(new TreeMap<>(timelines))));
    publish(TIMELINES, TIMELINES);
  }

  Absences members() {
    return read(MEMBERS, Absences::of, Absences.NONE);
  }

  synchronized void keep(Absences members) {
    write(MEMBERS, members.json());
    publish(MEMBERS, MEMBERS);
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
      if (format == FORMAT || format == FORMAT_WITH_USERS) {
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
            + " and this release reads up to "
            + FORMAT_WITH_USERS
            + "; run a newer release, or move the file away");
  }

  private void write(String name, JsonObject content) {
    change(
        name,
        here -> {
          StateHome.create(here);
          staged.write(
              here.resolve(name + STAGED),
              JsonObject.of("format", FORMAT).mergeIn(content).encodePrettily().getBytes(UTF_8));
        });
  }

  private void publish(String stagedAs, String name) {
    change(
        name,
        here -> {
          staged.publish(here.resolve(stagedAs + STAGED), here.resolve(name));
          try (FileChannel entries = FileChannel.open(here)) {
            entries.force(true);
          }
        });
  }

  private void change(String name, FailableConsumer<Path, IOException> action) {
    String obstacle = obstacle();
    if (obstacle != null) {
      throw new ConfigException(
          "this node cannot keep anything across a restart: "
              + obstacle
              + "; set state_dir to a folder that it alone writes");
    }
    try {
      action.accept(requireNonNull(folder));
    } catch (IOException e) {
      throw new ConfigException("state_dir", "cannot write " + name + ": " + Causes.of(e));
    }
  }
}
