package io.pgfleet.cli;

import static java.util.Objects.requireNonNullElse;

import io.vertx.core.json.JsonArray;
import io.vertx.core.json.JsonObject;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.TimeUnit;
import java.util.function.Function;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import picocli.CommandLine;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

/** Watches the fleet for a given time, and fails as soon as a limit is exceeded. */
@Command(
    name = "gate",
    sortOptions = false,
    description =
        "Watches the fleet, and exits 1 past a limit or if a node does not answer. A TIME is like 250ms, 30s, 5m or 1h.")
final class Gate implements Callable<Integer> {
  private static final long POLL_MILLIS = 250;
  private static final long NONE = Long.MAX_VALUE;

  @Mixin private Remote remote = new Remote();

  @Option(
      names = "--for",
      paramLabel = "TIME",
      converter = Millis.class,
      description = "How long to watch (60s).")
  private long duration = 60_000;

  @Option(
      names = "--max-wait",
      paramLabel = "TIME",
      converter = Millis.class,
      description = "For any client's wait.")
  private long maxWait = NONE;

  @Option(
      names = "--max-waiting",
      paramLabel = "N",
      description = "For one pool's waiting clients, on all nodes.")
  private long maxWaiting = NONE;

  @Option(
      names = "--max-xact-time",
      paramLabel = "TIME",
      converter = Millis.class,
      description = "For any transaction.")
  private long maxTransaction = NONE;

  @Option(
      names = "--max-errors",
      paramLabel = "N",
      description = "For clients that the pooler disconnects with an error.")
  private long maxErrors = NONE;

  @Option(
      names = "--max-plan-errors",
      paramLabel = "N",
      description = "For errors about prepared statements.")
  private long maxPlanErrors = NONE;

  @Option(
      names = "--max-budget-use",
      paramLabel = "SHARE",
      converter = Percent.class,
      description = "For a server's budget, as a percentage or a fraction.")
  private long maxBudgetUse = NONE;

  @Option(names = "--json", description = "Print JSON.")
  private boolean json;

  private final Map<Counter, Growth> counters = new HashMap<>();

  private final List<JsonObject> breaches = new ArrayList<>();
  private boolean first = true;

  /** Identifies a counter by its limit's option and its place, such as a pool on a node. */
  private record Counter(String limit, String where) {}

  /** A counter's last value, and what it has gained while it was watched. */
  private record Growth(long last, long gained) {
    /** Records a new value. A lower value means that the node restarted and counts from 0. */
    Growth to(long value) {
      return new Growth(value, gained + (value >= last ? value - last : value));
    }
  }

  static final class Millis implements CommandLine.ITypeConverter<Long> {
    @Override
    public Long convert(String text) {
      Matcher time =
          Pattern.compile("(\\d+(?:\\.\\d+)?) ?(ms|s|m|h|)").matcher(text.toLowerCase(Locale.ROOT));
      if (!time.matches()) {
        throw new CommandLine.TypeConversionException("expected a time like 250ms, 30s, 5m or 1h");
      }
      return Math.round(
          Double.parseDouble(time.group(1))
              * Map.of("ms", 1, "m", 60_000, "h", 3_600_000).getOrDefault(time.group(2), 1000));
    }
  }

  static final class Percent implements CommandLine.ITypeConverter<Long> {
    @Override
    public Long convert(String text) {
      if (!text.matches("\\d+(\\.\\d+)?%?")) {
        throw new CommandLine.TypeConversionException("expected a share like 0.9 or 90%");
      }
      double number = Double.parseDouble(text.replace("%", ""));
      return Math.round(number <= 1 && !text.endsWith("%") ? number * 100 : number);
    }
  }

  @Override
  public Integer call() throws InterruptedException {
    long end = System.nanoTime() + TimeUnit.MILLISECONDS.toNanos(duration);
    look();
    if (!json) {
      System.out.println("Watching for " + duration / 1000.0 + " s.");
    }
    while (breaches.isEmpty() && System.nanoTime() - end < 0) {
      Thread.sleep(POLL_MILLIS);
      look();
    }
    if (json) {
      System.out.println(
          JsonObject.of("passed", breaches.isEmpty(), "breaches", new JsonArray(breaches))
              .encodePrettily());
    } else {
      System.out.print(
          breaches.isEmpty()
              ? "Passed.\n"
              : "Failed.\n" + Grid.of(breaches, "limit", "allowed", "seen", "where", "when"));
    }
    return breaches.isEmpty() ? 0 : 1;
  }

  private void look() {
    Remote.Answer vitals = remote.ask("SHOW FLEET VITALS");
    vitals.warnings().forEach(warning -> check("every node answers", 0, 1, "", warning));
    for (JsonObject pool : vitals.rows()) {
      check("--max-wait", maxWait, pool.getLong("peak_wait_ms"), "ms", place(pool));
      check("--max-xact-time", maxTransaction, pool.getLong("peak_xact_ms"), "ms", place(pool));
      grow("--max-plan-errors", place(pool), pool.getLong("plan_errors"));
    }
    sums(vitals.rows(), Gate::pool, "waiting")
        .forEach((pool, waiting) -> check("--max-waiting", maxWaiting, waiting, "", pool));
    List<JsonObject> errors =
        remote.ask("SHOW FLEET DISCONNECTS").rows().stream()
            .filter(row -> row.getLong("error") == 1)
            .toList();
    sums(errors, row -> row.getString("reason") + " on " + row.getString("node"), "count")
        .forEach((where, count) -> grow("--max-errors", where, count));
    checkGrowth("--max-errors", maxErrors);
    checkGrowth("--max-plan-errors", maxPlanErrors);
    List<JsonObject> claims = remote.ask("SHOW FLEET BUDGET").rows();
    Map<String, Long> used = sums(claims, row -> row.getString("server"), "used");
    claims.stream()
        .filter(row -> requireNonNullElse(row.getLong("budget"), 0L) > 0)
        .collect(
            Collectors.toMap(
                row -> row.getString("server"), row -> row.getLong("budget"), Math::min))
        .forEach(
            (server, budget) ->
                check(
                    "--max-budget-use",
                    maxBudgetUse,
                    used.getOrDefault(server, 0L) * 100 / budget,
                    "%",
                    server));
    first = false;
  }

  private static String pool(JsonObject row) {
    return row.getString("database") + "/" + row.getString("user");
  }

  private static String place(JsonObject row) {
    return pool(row) + " on " + row.getString("node");
  }

  private static Map<String, Long> sums(
      List<JsonObject> rows, Function<JsonObject, String> key, String column) {
    return rows.stream().collect(Collectors.toMap(key, row -> row.getLong(column), Long::sum));
  }

  private void grow(String limit, String where, long value) {
    Counter counter = new Counter(limit, where);
    counters.put(
        counter, counters.getOrDefault(counter, new Growth(first ? value : 0, 0)).to(value));
  }

  private void checkGrowth(String limit, long allowed) {
    List<Map.Entry<Counter, Growth>> grown =
        counters.entrySet().stream()
            .filter(each -> each.getKey().limit.equals(limit) && each.getValue().gained > 0)
            .toList();
    check(
        limit,
        allowed,
        grown.stream().mapToLong(each -> each.getValue().gained).sum(),
        "",
        grown.stream().map(each -> each.getKey().where).sorted().collect(Collectors.joining(", ")));
  }

  private void check(String limit, long allowed, long seen, String unit, String where) {
    if (seen > allowed) {
      breaches.add(
          JsonObject.of(
              "limit",
              limit,
              "allowed",
              allowed + unit,
              "seen",
              seen + unit,
              "where",
              where,
              "when",
              Instant.now().truncatedTo(ChronoUnit.MILLIS).toString()));
    }
  }
}
