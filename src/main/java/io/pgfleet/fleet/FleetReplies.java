package io.pgfleet.fleet;

import io.pgfleet.common.Causes;
import io.vertx.core.Future;
import io.vertx.core.json.JsonArray;
import io.vertx.core.json.JsonObject;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;

/**
 * What the fleet said to one request.
 *
 * @param given by node, in order of name
 * @param failed for each node that gave none, why
 */
public record FleetReplies(Map<Member, JsonObject> given, Map<Member, String> failed) {
  /** The reason that is given for a node that did not reply at all. */
  public static final String SILENT = "it did not answer";

  /** Asks all the nodes at once. A node that is already silent is not waited for. */
  static Future<FleetReplies> of(List<Member> members, Function<Member, Future<JsonObject>> ask) {
    List<Future<JsonObject>> asked =
        members.stream()
            .map(
                member ->
                    member.isHeard()
                        ? ask.apply(member)
                        : Future.<JsonObject>failedFuture(member.silence()))
            .toList();
    return Future.join(asked)
        .transform(
            all -> {
              FleetReplies answers = new FleetReplies(new LinkedHashMap<>(), new LinkedHashMap<>());
              for (int i = 0; i < members.size(); i++) {
                if (asked.get(i).succeeded()) {
                  answers.given.put(members.get(i), asked.get(i).result());
                } else {
                  answers.failed.put(members.get(i), Causes.of(asked.get(i).cause()));
                }
              }
              return Future.succeededFuture(answers);
            });
  }

  /** Returns one line for each node that gave no answer. */
  public List<String> complaints() {
    return failed.entrySet().stream()
        .map(entry -> named(entry.getKey(), entry.getValue()))
        .toList();
  }

  /**
   * The texts that the answers list in one field, each after the name of its node. The answer of an
   * older release may lack the field.
   */
  public List<String> lines(String field) {
    List<String> lines = new ArrayList<>();
    given.forEach(
        (member, answer) ->
            JsonViews.strings(answer.getJsonArray(field, new JsonArray()))
                .forEach(text -> lines.add(named(member, text))));
    return lines;
  }

  /** Copies of the answers' {@code rows}, each with its {@code node}. The caller owns the list. */
  public List<JsonObject> rows() {
    List<JsonObject> rows = new ArrayList<>();
    given.forEach(
        (member, answer) -> {
          for (JsonObject row : JsonViews.objects(answer.getJsonArray("rows"))) {
            rows.add(new JsonObject(new LinkedHashMap<>(row.getMap())).put("node", member.name()));
          }
        });
    return rows;
  }

  private static String named(Member member, String text) {
    return "node " + member.name() + ": " + text;
  }
}
