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
import io.vertx.core.json.JsonArray;
import io.vertx.core.json.JsonObject;
import java.io.IOException;
import java.nio.channels.FileChannel;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.Function;
import java.util.stream.Collectors;
import org.apache.commons.lang3.function.FailableConsumer;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The files in {@code state_dir}. Its methods block, and throw {@link ConfigException}. */
public final class StateDir {
  private static final Logger LOG = LoggerFactory.getLogger(StateDir.class);
  private static final int FORMAT = 1;

  /** The format of a history in which a generation carries users. */
  private static final int FORMAT_WITH_USERS = 2;

  /**
   * The format of a large history, in which each generation has a file of its own that is written
   * once. A history takes the lowest format that suits it, which more releases can read.
   */
  private static final int FORMAT_WITH_FILES = 3;

  /** A history with more settings and lines than this, in all of its generations, is large. */
  private static final int MAX_IN_ONE_FILE = 5000;

  private static final String GENERATION_PREFIX = "generation-";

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

  /** The stored history, as it was last read or committed. */
  private List<String> committed = List.of();

  private volatile boolean handedOver;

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

  /** Leaves the folder to this node's successor. From now on this process stores nothing. */
  public synchronized void handOver() {
    handedOver = true;
    if (claimed != null) {
      claimed.unlock();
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

  public synchronized History history() {
    History history =
        read(
            GENERATIONS,
            json ->
                json.containsKey("hashes")
                    ? new History(
                        JsonViews.strings(json.getJsonArray("hashes")).stream()
                            .map(this::generation)
                            .toList())
                    : History.of(json.getJsonArray("generations")),
            History.NONE);
    committed = history.hashes();
    return history;
  }

  private Generation generation(String hash) {
    Generation read =
        read(
            fileOf(hash), json -> Generation.of(json.getJsonObject("generation")), Generation.ZERO);
    if (!read.hash().equals(hash)) {
      throw new IllegalArgumentException("a generation is missing");
    }
    return read;
  }

  private static String fileOf(String hash) {
    return GENERATION_PREFIX + hash + ".json";
  }

  private static boolean isLarge(History history) {
    return history.generations().stream().mapToInt(each -> each.content().size()).sum()
        > MAX_IN_ONE_FILE;
  }

  private void writeMissingGenerations(History history) {
    for (Generation each : isLarge(history) ? history.generations() : List.<Generation>of()) {
      String name = fileOf(each.hash());
      if (folder == null || Files.notExists(folder.resolve(name))) {
        write(name, JsonObject.of("format", FORMAT_WITH_FILES, "generation", each.json()));
        publish(name, name);
      }
    }
  }

  /** Writes a history beside the present one, so that {@link #commit} needs no more room. */
  public synchronized void stage(History history) {
    writeMissingGenerations(history);
    write(
        GENERATIONS + "." + history.hash(),
        isLarge(history)
            ? JsonObject.of("format", FORMAT_WITH_FILES, "hashes", new JsonArray(history.hashes()))
            : JsonObject.of(
                "format",
                history.carriesUsers() ? FORMAT_WITH_USERS : FORMAT,
                "generations",
                history.json()));
  }

  public synchronized void commit(History history) {
    // Another history's commit may have removed a file since this one was staged.
    writeMissingGenerations(history);
    publish(GENERATIONS + "." + history.hash(), GENERATIONS);
    committed = history.hashes();
    Set<String> kept = committed.stream().map(StateDir::fileOf).collect(Collectors.toSet());
    change(
        GENERATIONS,
        here -> {
          try (DirectoryStream<Path> files =
              Files.newDirectoryStream(here, GENERATION_PREFIX + "*.json")) {
            for (Path file : files) {
              if (!kept.contains(file.getFileName().toString())) {
                Files.deleteIfExists(file);
              }
            }
          }
        });
  }

  /** Removes what was staged and never committed. */
  public synchronized void discard(History history) {
    change(
        GENERATIONS,
        here -> {
          staged.discard(here.resolve(GENERATIONS + "." + history.hash() + STAGED));
          if (!committed.contains(history.hash())) {
            Files.deleteIfExists(here.resolve(fileOf(history.hash())));
          }
        });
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
      if (format >= FORMAT && format <= FORMAT_WITH_FILES) {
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
            + FORMAT_WITH_FILES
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
    if (handedOver) {
      return;
    }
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
