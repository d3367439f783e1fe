package io.pgfleet.cli;

import io.pgfleet.config.ConfigException;
import io.pgfleet.console.FleetHealth;
import io.vertx.core.json.JsonArray;
import io.vertx.core.json.JsonObject;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.Objects;
import java.util.Set;
import java.util.TreeSet;
import java.util.concurrent.Callable;
import java.util.function.Function;
import java.util.function.ToLongFunction;
import java.util.stream.Collectors;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

/** Prints the fleet on one screen. */
@Command(name = "status", description = "Shows the fleet on one screen.")
final class Status implements Callable<Integer> {
  private static final int MAX_ROWS = 10;

  @Mixin private Remote remote = new Remote();

  @Option(names = "--watch", description = "Show it anew every second.")
  private boolean watch;

  @Option(names = "--json", description = "Print JSON; with --watch, one line a second.")
  private boolean json;

  @Override
  public Integer call() throws InterruptedException {
    System.out.print(screen());
    while (watch && !System.out.checkError()) {
      Thread.sleep(1000);
      String next;
      try {
        next = screen();
      } catch (ConfigException e) {
        next = (json ? JsonObject.of("error", e.getMessage()).encode() : e.getMessage()) + "\n";
      }
      System.out.print((json ? "" : "\033[H\033[2J") + next);
    }
    return 0;
  }

  private String screen() {
    Set<String> warnings = new TreeSet<>();
    JsonObject all = new JsonObject();
    Function<String, List<JsonObject>> table =
        name -> {
          Remote.Answer answer = remote.ask("SHOW FLEET " + name);
          warnings.addAll(answer.warnings());
          all.put(name, new JsonArray(answer.rows()));
          return answer.rows();
        };
    String text =
        verdict(all)
            + "\n"
            + String.join(
                "\n",
                Grid.of(
                    table.apply("nodes"),
                    "node",
                    "state",
                    "version",
                    "generation",
                    "clients",
                    "servers"),
                Grid.of(
                    table.apply("budget"),
                    "server",
                    "node",
                    "budget",
                    "demand",
                    "granted",
                    "used",
                    "fenced"),
                worst(
                    table.apply("vitals"),
                    row -> row.getLong("oldest_wait_ms") * 1000 + row.getLong("demand"),
                    "database",
                    "user",
                    "node",
                    "demand",
                    "supply",
                    "waiting",
                    "oldest_wait_ms",
                    "limited_by"),
                worst(
                    table.apply("endpoints"),
                    row ->
                        row.getLong("stale_connections")
                            + (Objects.equals(row.getLong("healthy"), 0L) ? 1000 : 0),
                    "database",
                    "node",
                    "addr",
                    "role",
                    "healthy",
                    "stale_connections"));
    warnings.addAll(standingWarnings());
    all.put("warnings", new JsonArray(List.copyOf(warnings)));
    return json
        ? (watch ? all.encode() : all.encodePrettily()) + "\n"
        : text
            + warnings.stream()
                .map(warning -> "warning: " + warning + "\n")
                .collect(Collectors.joining());
  }

  /** Returns the problems as lines, or else the headline, and adds both to {@code all}. */
  private String verdict(JsonObject all) {
    List<JsonObject> problems = remote.ask("SHOW FLEET PROBLEMS").rows();
    JsonObject headline = FleetHealth.headline(problems);
    all.put("verdict", headline).put("problems", new JsonArray(problems));
    if (problems.isEmpty()) {
      return headline.getString("text") + ".\n";
    }
    return problems.stream().limit(MAX_ROWS).map(Status::line).collect(Collectors.joining())
        + (problems.size() > MAX_ROWS
            ? "and " + (problems.size() - MAX_ROWS) + " more, in SHOW FLEET PROBLEMS\n"
            : "");
  }

  private static String line(JsonObject problem) {
    return "%s: %s (%sseen by %s)\n"
        .formatted(
            problem.getString("severity").toUpperCase(Locale.ROOT),
            problem.getString("detail").replaceAll("\\p{Cc}", " "),
            problem.getString("since") == null ? "" : "since " + problem.getString("since") + ", ",
            problem.getString("node"));
  }

  private List<String> standingWarnings() {
    return remote.ask("SHOW FLEET WARNINGS").rows().stream()
        .map(row -> "node " + row.getString("node") + ": " + row.getString("detail"))
        .toList();
  }

  private static String worst(
      List<JsonObject> rows, ToLongFunction<JsonObject> trouble, String... columns) {
    return Grid.of(
            rows.stream()
                .sorted(Comparator.comparingLong(trouble).reversed())
                .limit(MAX_ROWS)
                .toList(),
            columns)
        + (rows.size() > MAX_ROWS ? "and " + (rows.size() - MAX_ROWS) + " calmer ones\n" : "");
  }
}
