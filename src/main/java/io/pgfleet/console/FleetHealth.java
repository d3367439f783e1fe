package io.pgfleet.console;

import io.pgfleet.console.Problem.Kind;
import io.pgfleet.fleet.FleetReplies;
import io.pgfleet.fleet.Member;
import io.vertx.core.json.JsonObject;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.Objects;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.commons.lang3.StringUtils;

/** Merges the problems of all nodes, for the console, {@code status} and the dashboard. */
public final class FleetHealth {
  private static final List<String> KINDS = Stream.of(Kind.values()).map(Kind::label).toList();

  /** Severities sort as text, in which "error" comes before "warning". */
  static final Comparator<JsonObject> WORST_FIRST =
      Comparator.<JsonObject, String>comparing(row -> row.getString("severity"))
          .thenComparingInt(row -> KINDS.indexOf(row.getString("kind")))
          .thenComparingLong(FleetHealth::since)
          .thenComparing(row -> row.getString("subject"));

  private FleetHealth() {}

  /** Summarizes the problems as a {@code state}, a {@code text} and a count of {@code more}. */
  public static JsonObject headline(List<JsonObject> problems) {
    if (problems.isEmpty()) {
      return JsonObject.of("state", "well", "text", "All is well", "more", 0);
    }
    JsonObject worst = problems.get(0);
    return JsonObject.of(
            "state",
            worst.getString("severity"),
            "text",
            worst.getString("detail"),
            "more",
            problems.size() - 1)
        .put("since_ms", worst.getLong("since_ms"));
  }

  /** Returns one row for each problem, with the nodes that see it. */
  static List<JsonObject> merge(
      FleetReplies answers, List<String> divergence, String self, long now) {
    List<JsonObject> rows = answers.rows();
    List<JsonObject> ours =
        new ArrayList<>(
            SettingDrift.between(
                answers.given().values().stream()
                    .map(answer -> answer.getJsonObject("settings"))
                    .toList(),
                now));
    divergence.forEach(
        text ->
            ours.add(Problem.warning(Kind.DRIFT, text, StringUtils.capitalize(text)).row(null)));
    answers
        .failed()
        .forEach(
            (member, why) -> {
              if (member.isHeard()) {
                // One that stays silent is soon missed by the others, who then say since when.
                ours.add(
                    unanswered(member, why)
                        .row(
                            why.equals(FleetReplies.SILENT)
                                ? now - Tables.REPLY_TIMEOUT.toMillis()
                                : null));
              }
            });
    ours.forEach(row -> rows.add(row.put("node", self)));
    return rows.stream()
        .collect(
            Collectors.groupingBy(row -> List.of(row.getString("kind"), row.getString("subject"))))
        .values()
        .stream()
        .map(FleetHealth::one)
        .sorted(WORST_FIRST)
        .toList();
  }

  private static Problem unanswered(Member member, String why) {
    return why.equals(FleetReplies.SILENT)
        ? NodeProblems.unreachable(member.name())
        : Problem.warning(
            Kind.UNKNOWN,
            member.name(),
            "The problems of node " + member.name() + " are not known: " + why);
  }

  private static JsonObject one(List<JsonObject> same) {
    return Collections.min(same, WORST_FIRST)
        .put(
            "since_ms",
            Collections.min(same, Comparator.comparingLong(FleetHealth::since)).getLong("since_ms"))
        .put("clients", same.stream().mapToLong(row -> row.getLong("clients")).sum())
        .put(
            "node",
            same.stream()
                .map(row -> row.getString("node"))
                .distinct()
                .sorted()
                .collect(Collectors.joining(",")));
  }

  private static long since(JsonObject row) {
    return Objects.requireNonNullElse(row.getLong("since_ms"), Long.MAX_VALUE);
  }
}
