package io.pgfleet.web;

import static java.util.Objects.requireNonNullElse;

import io.vertx.core.json.JsonArray;
import io.vertx.core.json.JsonObject;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import org.apache.commons.lang3.StringUtils;
import org.jspecify.annotations.Nullable;

/**
 * Makes the nodes' events readable. The same event from several nodes, and all its repeats, become
 * one row. Routine events are kept apart, so that they cannot push a failover, a death, a push or a
 * pause out of sight.
 */
final class EventStory {
  private static final int MAX_MARKS = 100;
  private static final int MARK_CHARACTERS = 120;

  /** Nodes notice one event within this time of each other. */
  private static final long SAME_EVENT_MILLIS = 10_000;

  private static final Set<String> ROUTINE =
      Set.of(
          "pool_full",
          "pool_stalled",
          "pool_recovered",
          "node_joined",
          "reload",
          "fence_lost",
          "fence_restored");
  private static final Pattern POOL = Pattern.compile("(?s)[Pp]ool (.*?)(?:: | has \\d).*");

  /**
   * Each occurrence is the reports of one event, and each group the occurrences of one kind and
   * subject, oldest first.
   */
  private final List<List<List<JsonObject>>> groups;

  EventStory(List<JsonObject> oldestFirst) {
    groups =
        oldestFirst.stream()
            .collect(
                Collectors.groupingBy(
                    event -> List.of(event.getString("kind"), subject(event)),
                    LinkedHashMap::new,
                    Collectors.toList()))
            .values()
            .stream()
            .map(EventStory::occurrences)
            .toList();
  }

  /** Returns the name of the pool that an event is about, or null. */
  static @Nullable String poolOf(JsonObject event) {
    Matcher pool = POOL.matcher(event.getString("detail"));
    return event.getString("kind").startsWith("pool_") && pool.matches() ? pool.group(1) : null;
  }

  /**
   * An event's detail begins with what it is about. Figures that differ between nodes follow a
   * colon.
   */
  private static String subject(JsonObject event) {
    return isOfOwnNode(event)
        ? event.getString("node")
        : requireNonNullElse(
            poolOf(event), StringUtils.substringBefore(event.getString("detail"), ": "));
  }

  private static boolean isOfOwnNode(JsonObject event) {
    return Set.of("started", "stopping").contains(event.getString("kind"));
  }

  private static List<List<JsonObject>> occurrences(List<JsonObject> same) {
    List<List<JsonObject>> all = new ArrayList<>();
    List<JsonObject> reports = List.of();
    for (JsonObject event : same) {
      if (reports.isEmpty()
          || time(event) - time(reports.get(0)) > SAME_EVENT_MILLIS
          || reports.stream()
              .anyMatch(report -> report.getString("node").equals(event.getString("node")))) {
        reports = new ArrayList<>();
        all.add(reports);
      }
      reports.add(event);
    }
    return all;
  }

  private static long time(JsonObject event) {
    return event.getLong("epoch_ms");
  }

  private static boolean isRoutine(JsonObject event) {
    return ROUTINE.contains(event.getString("kind"));
  }

  /** Returns the routine events or the others, newest first, each as its latest occurrence. */
  List<JsonObject> rows(boolean routine) {
    return groups.stream()
        .map(EventStory::row)
        .filter(row -> isRoutine(row) == routine)
        .sorted(DashboardRows.largest("epoch_ms"))
        .toList();
  }

  private static JsonObject row(List<List<JsonObject>> occurrences) {
    List<JsonObject> latest = occurrences.get(occurrences.size() - 1);
    return DashboardRows.only(latest.get(0), "epoch_ms", "kind", "detail")
        .put(
            "node",
            latest.stream()
                .map(report -> report.getString("node"))
                .sorted()
                .collect(Collectors.joining(", ")))
        .put("times", occurrences.size())
        .put("first_ms", time(occurrences.get(0).get(0)));
  }

  /**
   * Returns a mark for each occurrence since a time. If there are too many, routine ones are left
   * out first.
   */
  JsonObject marks(long fromMillis) {
    List<JsonObject> recent =
        groups.stream()
            .flatMap(List::stream)
            .map(reports -> reports.get(0))
            .filter(event -> time(event) >= fromMillis)
            .sorted(
                Comparator.comparing(EventStory::isRoutine)
                    .thenComparing(DashboardRows.largest("epoch_ms")))
            .toList();
    return JsonObject.of(
        "total",
        recent.size(),
        "rows",
        new JsonArray(
            recent.stream()
                .limit(MAX_MARKS)
                .map(
                    event ->
                        DashboardRows.only(event, "epoch_ms", "kind")
                            .put("routine", isRoutine(event))
                            .put(
                                "detail",
                                StringUtils.abbreviate(event.getString("detail"), MARK_CHARACTERS)))
                .toList()));
  }
}
