package io.pgfleet.fleet;

import io.vertx.core.json.JsonObject;
import java.util.List;
import java.util.Map;

/**
 * What the fleet said to one request.
 *
 * @param given by node, in order of name
 * @param failed for each node that gave none, why
 */
public record Answers(Map<Member, JsonObject> given, Map<Member, String> failed) {
  /** The reason for a node that did not reply at all. */
  public static final String SILENT = "it did not answer";

  /** One line for each node without an answer. */
  public List<String> complaints() {
    return failed.entrySet().stream()
        .map(entry -> "node " + entry.getKey().name() + ": " + entry.getValue())
        .toList();
  }
}
