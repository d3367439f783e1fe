package io.pgfleet.console;

import static java.util.Objects.requireNonNull;

import io.vertx.core.json.JsonObject;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.EnumMap;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Remembers since when each problem has lasted. Only one thread at a time may use it. */
final class ProblemLog {
  static final int MAX_OF_A_KIND = 1000;

  private record Key(Problem.Kind kind, String subject) {}

  private record Episode(Problem problem, long since, long lastSeen, boolean shown) {}

  private final Map<Key, Episode> episodes = new HashMap<>();

  /**
   * Records all the problems that exist at one moment, and returns those that are now shown for the
   * first time.
   */
  List<Problem> see(List<Problem> problems, long now) {
    List<Problem> begun = new ArrayList<>();
    for (Problem problem : problems) {
      Key key = new Key(problem.kind(), problem.subject());
      Episode old = episodes.get(key);
      if (old == null) {
        episodes.put(key, new Episode(problem, now, now, problem.grace().isZero()));
      } else {
        // Refusals come as the number since the last look.
        long before = problem.kind() == Problem.Kind.REFUSED ? old.problem.count() : 0;
        boolean shown = old.shown || now - old.since >= problem.grace().toMillis();
        episodes.put(
            key, new Episode(problem.affecting(before + problem.count()), old.since, now, shown));
      }
      if ((old == null || !old.shown) && requireNonNull(episodes.get(key)).shown) {
        begun.add(problem);
      }
    }
    episodes
        .values()
        .removeIf(
            each ->
                Math.abs(now - each.lastSeen)
                    > (each.shown ? each.problem.kind().lingerMillis : 0));
    return begun;
  }

  /** Returns the oldest problems of each kind, and a row that counts the rest. */
  List<JsonObject> rows() {
    Map<Problem.Kind, List<Episode>> kinds = new EnumMap<>(Problem.Kind.class);
    episodes.values().stream()
        .filter(Episode::shown)
        .sorted(
            Comparator.comparingLong(Episode::since).thenComparing(each -> each.problem.subject()))
        .forEach(
            each ->
                kinds.computeIfAbsent(each.problem.kind(), absent -> new ArrayList<>()).add(each));
    List<JsonObject> rows = new ArrayList<>();
    kinds.forEach(
        (kind, same) -> {
          same.stream()
              .limit(MAX_OF_A_KIND)
              .forEach(each -> rows.add(each.problem.row(each.since)));
          if (same.size() > MAX_OF_A_KIND) {
            String rest =
                "%d more of the kind %s are not listed"
                    .formatted(same.size() - MAX_OF_A_KIND, kind.label());
            rows.add(Problem.warning(kind, "(other)", rest).row(same.get(MAX_OF_A_KIND).since));
          }
        });
    return rows;
  }
}
