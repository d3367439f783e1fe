package io.pgfleet.fleet;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.pgfleet.common.Digests;
import io.pgfleet.config.Assignment;
import io.pgfleet.config.Entry;
import io.pgfleet.config.Line;
import io.pgfleet.config.Section;
import io.vertx.core.json.JsonArray;
import io.vertx.core.json.JsonObject;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * One pushed configuration. Its hash covers everything else, and so names it.
 *
 * @param parent the hash of the one before; empty for the first
 * @param change what it changed, for people, with secrets masked
 */
public record Generation(
    long number,
    String parent,
    String author,
    long time,
    List<String> change,
    Content content,
    String hash) {
  public Generation(
      long number, String parent, String author, long time, List<String> change, Content content) {
    this(
        number,
        parent,
        author,
        time,
        change,
        content,
        number == 0 ? "" : sha256(json(number, parent, author, time, change, content)));
  }

  /** Stands for the nodes' own files, before any push. */
  public static final Generation ZERO =
      new Generation(0, "", "", 0, List.of(), new Content(false, List.of()));

  /**
   * The settings that the fleet shares.
   *
   * @param whole whether they stand in for all that a node's file shares, and not only for their
   *     own keys
   * @param users the user, HBA and ident files; empty while each node uses its own
   */
  public record Content(
      boolean whole, List<Assignment> assignments, Map<String, List<Line>> users) {
    public Content(boolean whole, List<Assignment> assignments) {
      this(whole, assignments, Map.of());
    }

    public Content withUsers(Map<String, List<Line>> files) {
      return new Content(whole, assignments, files);
    }

    /** Returns a digest of the settings that ignores their file, order and layout. */
    public long settingsDigest() {
      Map<String, String> last = new TreeMap<>();
      assignments.forEach(line -> last.put(Entry.keyOf(line), line.value()));
      return Digests.of(
          last.entrySet().stream().map(line -> line.getKey() + "\0" + line.getValue()));
    }

    /** Returns a file's settings, without those that belong to a single node. */
    public static Content ofFile(List<Assignment> file) {
      return new Content(true, file.stream().filter(Assignment::isShared).toList());
    }

    public Content with(Assignment one) {
      return new Content(
          whole,
          Stream.concat(assignments.stream().filter(other -> !other.sameKey(one)), Stream.of(one))
              .toList(),
          users);
    }

    /** Stored hashes are of exactly this text, so its keys and their order must never change. */
    public JsonObject json() {
      JsonObject json =
          JsonObject.of("whole", whole, "assignments", JsonViews.array(assignments, Content::row));
      JsonObject files = new JsonObject();
      new TreeMap<>(users)
          .forEach((name, lines) -> files.put(name, JsonViews.array(lines, Content::row)));
      return users.isEmpty() ? json : json.put("users", files);
    }

    private static JsonArray row(Assignment one) {
      return JsonArray.of(one.section().name(), one.key(), one.value(), one.place());
    }

    private static JsonArray row(Line line) {
      return JsonArray.of(line.place(), line.text());
    }

    public static Content of(JsonObject json) {
      return new Content(
          json.getBoolean("whole"),
          JsonViews.arrays(json.getJsonArray("assignments"), Content::strings).stream()
              .map(
                  each ->
                      new Assignment(
                          Section.valueOf(each.get(0)), each.get(1), each.get(2), each.get(3)))
              .filter(Assignment::isShared)
              .toList(),
          users(json.getJsonObject("users", new JsonObject())));
    }

    /** Generations mostly repeat each other's lines, so they share one copy of each text. */
    private static List<String> strings(JsonArray row) {
      return JsonViews.strings(row).stream().map(String::intern).toList();
    }

    /** Returns the number of settings and lines. */
    int size() {
      return assignments.size() + users.values().stream().mapToInt(List::size).sum();
    }

    private static Map<String, List<Line>> users(JsonObject files) {
      return files.fieldNames().stream()
          .collect(
              Collectors.toMap(
                  name -> name,
                  name ->
                      JsonViews.arrays(files.getJsonArray(name), Content::strings).stream()
                          .map(line -> new Line(line.get(0), line.get(1)))
                          .toList()));
    }
  }

  private static String sha256(JsonObject json) {
    try {
      return HexFormat.of()
          .formatHex(MessageDigest.getInstance("SHA-256").digest(json.encode().getBytes(UTF_8)));
    } catch (NoSuchAlgorithmException e) {
      throw new IllegalStateException(e);
    }
  }

  /** Returns the generation as it is stored and sent, with its hash. */
  JsonObject json() {
    return json(number, parent, author, time, change, content).put("hash", hash);
  }

  private static JsonObject json(
      long number, String parent, String author, long time, List<String> change, Content content) {
    return JsonObject.of(
        "number",
        number,
        "parent",
        parent,
        "author",
        author,
        "time",
        time,
        "change",
        new JsonArray(change),
        "content",
        content.json());
  }

  /** Reads a generation, and throws if it does not match its hash. */
  static Generation of(JsonObject json) {
    Generation read =
        new Generation(
            json.getLong("number"),
            json.getString("parent"),
            json.getString("author"),
            json.getLong("time"),
            JsonViews.strings(json.getJsonArray("change")),
            Content.of(json.getJsonObject("content")));
    if (!read.hash.equals(json.getString("hash"))) {
      throw new IllegalArgumentException("a generation does not match its hash");
    }
    return read;
  }
}
