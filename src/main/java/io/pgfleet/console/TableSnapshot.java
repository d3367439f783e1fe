package io.pgfleet.console;

import io.vertx.core.json.JsonObject;
import java.util.List;

/**
 * A table's content at one moment.
 *
 * @param rows values by column name
 * @param warnings what the rows leave out
 */
public record TableSnapshot(List<Column> columns, List<JsonObject> rows, List<String> warnings) {}
