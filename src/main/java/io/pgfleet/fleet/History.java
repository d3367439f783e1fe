package io.pgfleet.fleet;

import io.vertx.core.json.JsonArray;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;

/** The recent generations, oldest first. */
public final class History {
  public static final int KEPT = 20;
  public static final History NONE = new History(List.of());

  private final List<Generation> generations;
  private final List<String> hashes;

  History(List<Generation> generations) {
    this.generations = generations;
    hashes = generations.stream().map(Generation::hash).toList();
  }

  List<String> hashes() {
    return hashes;
  }

  Optional<Generation> find(String hash) {
    return generations.stream().filter(each -> each.hash().equals(hash)).findAny();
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

  /** Whether a generation carries users. */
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
    return JsonViews.array(generations, Generation::json);
  }

  /** Reads a history, and throws if a generation does not match its hash. */
  static History of(JsonArray json) {
    return new History(JsonViews.objects(json, Generation::of));
  }
}
