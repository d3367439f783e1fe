package io.pgfleet.cli;

import io.vertx.core.json.JsonObject;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Objects;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** Lays rows out in columns, for a terminal. */
final class Grid {
  private Grid() {}

  static String of(List<JsonObject> rows, String... columns) {
    List<List<String>> lines = new ArrayList<>();
    lines.add(Stream.of(columns).map(column -> column.toUpperCase(Locale.ROOT)).toList());
    // Clients choose some of these values, so control characters must not reach the terminal.
    rows.forEach(
        row ->
            lines.add(
                Stream.of(columns)
                    .map(
                        column ->
                            Objects.toString(row.getValue(column), "-").replaceAll("\\p{Cc}", "?"))
                    .toList()));
    String format =
        IntStream.range(0, columns.length)
            .mapToObj(
                i ->
                    "%-"
                        + lines.stream().mapToInt(line -> line.get(i).length()).max().orElseThrow()
                        + "s")
            .collect(Collectors.joining("  "));
    return lines.stream()
        .map(line -> format.formatted(line.toArray()).stripTrailing() + "\n")
        .collect(Collectors.joining());
  }
}
