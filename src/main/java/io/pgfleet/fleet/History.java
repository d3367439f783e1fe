package io.pgfleet.fleet;

import io.vertx.core.json.JsonArray;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** The recent generations, oldest first. */
public final class History {
  public static final int KEPT = 20;
  public static final History NONE = new History(List.of());

  private final List<Generation> generations;
  private final List<String> hashes;

  private History(List<Generation> generations) {
    this.generations = generations;
    hashes = generations.stream().map(Generation::hash).toList();
  }

  public List<Generation> generations() {
    return generations;
  }

  public Generation head() {
    return generations.isEmpty() ? Generation.ZERO : generations.get(generations.size() - 1);
  }

  String hash() {
    return hashes.isEmpty() ? "" : hashes.get(hashes.size() - 1);
  }

  /** Whether a generation carries users, in which case the history is stored in format 2. */
  boolean carriesUsers() {
    return generations.stream().anyMatch(each -> !each.content().users().isEmpty());
  }

  boolean has(String hash) {
    return hashes.contains(hash);
  }

  History then(Generation next) {
    return new History(
        Stream.concat(
                generations.stream().skip(Math.max(0, generations.size() + 1 - KEPT)),
                Stream.of(next))
            .toList());
  }

  /** Whether this history continues from a generation, or has moved on too far to tell. */
  boolean follows(long number, String hash) {
    return head().number() > number
        && (number == 0
            || has(hash)
            || generations.get(0).parent().equals(hash)
            || (generations.size() == KEPT && generations.get(0).number() > number + 1));
  }

  JsonArray json() {
    return new JsonArray(
        IntStream.range(0, hashes.size())
            .mapToObj(i -> generations.get(i).json().put("hash", hashes.get(i)))
            .toList());
  }

  /** Reads a history, and throws if a generation does not match its hash. */
  static History of(JsonArray json) {
    History history = new History(JsonViews.objects(json, Generation::of));
    if (!history.hashes.equals(JsonViews.objects(json, each -> each.getString("hash")))) {
      throw new IllegalArgumentException("a generation does not match its hash");
    }
    return history;
  }
}
