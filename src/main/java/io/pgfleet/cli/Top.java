package io.pgfleet.cli;

import io.pgfleet.config.ConfigException;
import io.pgfleet.fleet.JsonViews;
import io.vertx.core.json.JsonObject;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.stream.Collectors;
import org.apache.commons.lang3.StringUtils;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

/** Shows which applications and statements use the fleet's pools, refreshed every second. */
@Command(
    name = "top",
    description = "Shows applications, statements and waits across the fleet, live.")
final class Top implements Callable<Integer> {
  private static final String CLEAR = "\033[H\033[2J";

  @Mixin private Remote remote = new Remote();

  @Option(names = "--once", description = "Print one screen, after a second, and exit.")
  private boolean once;

  @Option(names = "--rows", paramLabel = "N", description = "Rows of each table; 8 by default.")
  private int rows = 8;

  @Option(names = "--json", description = "Print JSON, one line a second.")
  private boolean json;

  @Override
  @SuppressWarnings("SystemConsoleNull") // Java 22 to 24 then clear a pipe too, which is harmless.
  public Integer call() throws InterruptedException {
    TopSample earlier = TopSample.of(remote);
    do {
      Thread.sleep(1000);
      String screen;
      try {
        TopSample sample = TopSample.of(remote);
        JsonObject view = sample.since(earlier);
        screen = json ? view.encode() + "\n" : text(view);
        earlier = sample;
      } catch (ConfigException e) {
        if (once) {
          throw e;
        }
        screen = (json ? JsonObject.of("error", e.getMessage()).encode() : e.getMessage()) + "\n";
      }
      System.out.print(once || json || System.console() == null ? screen : CLEAR + screen);
    } while (!once && !System.out.checkError());
    return 0;
  }

  private String text(JsonObject view) {
    return JsonViews.strings(view.getJsonArray("warnings")).stream()
            .map(warning -> "warning: " + warning + "\n")
            .collect(Collectors.joining())
        + table(
            view,
            "waits",
            "No client waits.",
            "database",
            "user",
            "node",
            "supply",
            "waiting",
            "oldest_wait_ms",
            "limited_by")
        + table(
            view,
            "applications",
            "No application is connected.",
            "application_name",
            "database",
            "user",
            "clients",
            "held",
            "waiting",
            "xact_per_s",
            "avg_held",
            "avg_idle",
            "limited_by")
        + table(
            view,
            "queries",
            "No statement has ended in the last second.",
            "database",
            "calls_per_s",
            "avg_running",
            "mean_ms",
            "errors",
            "query_id",
            "query")
        + table(
            view,
            "activity",
            "No connection is held.",
            "node",
            "id",
            "application_name",
            "backend_pid",
            "state",
            "xact_ms",
            "query_id",
            "query");
  }

  private String table(JsonObject view, String name, String empty, String... columns) {
    List<JsonObject> all = JsonViews.objects(view.getJsonArray(name));
    List<JsonObject> shown = all.stream().limit(Math.max(1, rows)).map(Top::shortened).toList();
    return (all.isEmpty() ? empty + "\n" : Grid.of(shown, columns))
        + (all.size() > shown.size() ? "and " + (all.size() - shown.size()) + " more\n\n" : "\n");
  }

  private static JsonObject shortened(JsonObject row) {
    return row.copy().put("query", StringUtils.abbreviate(row.getString("query"), 70));
  }
}
