package io.pgfleet.console;

import io.pgfleet.common.Causes;
import io.pgfleet.common.ControlLoop;
import io.pgfleet.config.Config;
import io.pgfleet.config.Database;
import io.pgfleet.config.Settings;
import io.pgfleet.fleet.Fleet;
import io.pgfleet.fleet.FleetReplies;
import io.pgfleet.fleet.Generation;
import io.pgfleet.fleet.Member;
import io.pgfleet.fleet.Topic;
import io.vertx.core.Future;
import io.vertx.core.json.JsonArray;
import io.vertx.core.json.JsonObject;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Collectors;
import org.apache.commons.lang3.StringUtils;

/** Asks every node what a push would change there, and whether the new servers answer. */
public final class PushPreview {

  private static final Duration REPLY_TIMEOUT = Duration.ofSeconds(7);
  private static final int MAX_SERVERS = 100;

  /**
   * What the nodes found.
   *
   * @param changes those that a node's own file leads to, by node
   * @param complete whether every node that is heard has answered
   * @param refusals one for each server that no node reaches
   * @param warnings one for each node that misses a server which another reaches
   */
  record Findings(
      List<String> changes, boolean complete, List<String> refusals, List<String> warnings) {}

  private record Preview(Config next, List<String> changes, Map<String, Database> servers) {}

  private final ControlLoop control;
  private final NodeConfig nodeConfig;
  private final ServerProbe probe;
  private final Fleet fleet;

  public PushPreview(ControlLoop control, NodeConfig nodeConfig, ServerProbe probe, Fleet fleet) {
    this.control = control;
    this.nodeConfig = nodeConfig;
    this.probe = probe;
    this.fleet = fleet;
    fleet.answer(Topic.PUSH_PREVIEW, this::answer);
  }

  Future<Findings> of(Generation.Content content) {
    List<Member> heard = fleet.heardMembers();
    return fleet
        .requests()
        .ask(heard, Topic.PUSH_PREVIEW, content.json(), REPLY_TIMEOUT)
        .map(PushPreview::findings);
  }

  private static Findings findings(FleetReplies answers) {
    Map<String, List<String>> misses = new TreeMap<>();
    answers
        .given()
        .forEach(
            (member, answer) ->
                answer
                    .getJsonObject("unreachable")
                    .forEach(
                        server ->
                            misses
                                .computeIfAbsent(server.getKey(), absent -> new ArrayList<>())
                                .add("node " + member.name() + ": " + server.getValue())));
    List<String> refusals = new ArrayList<>();
    List<String> warnings = new ArrayList<>();
    misses.forEach(
        (server, causes) -> {
          if (causes.size() == answers.given().size()) {
            refusals.add("no node can reach " + server + " (" + causes.get(0) + ")");
          } else {
            causes.forEach(cause -> warnings.add(server + " cannot be reached from " + cause));
          }
        });
    return new Findings(answers.lines("changes"), answers.failed().isEmpty(), refusals, warnings);
  }

  private Future<JsonObject> answer(JsonObject request) {
    return control
        .executeBlocking(() -> plan(Generation.Content.of(request)))
        .compose(
            plan -> {
              JsonObject unreachable = new JsonObject();
              return Future.join(
                      plan.servers.entrySet().stream()
                          .map(
                              server ->
                                  probe
                                      .reach(plan.next, server.getValue())
                                      .onFailure(
                                          failure ->
                                              unreachable.put(
                                                  server.getKey(), Causes.root(failure))))
                          .toList())
                  .transform(
                      all ->
                          Future.succeededFuture(
                              JsonObject.of(
                                  "changes",
                                  new JsonArray(plan.changes),
                                  "unreachable",
                                  unreachable)));
            });
  }

  /** Finds the changes, and the servers that a moved or a new database would lead to. */
  private Preview plan(Generation.Content content) {
    Config now = nodeConfig.current();
    Config next = nodeConfig.under(content);
    Map<String, Database> before =
        now.databases().stream().collect(Collectors.toMap(Database::name, database -> database));
    Map<String, Database> servers = new TreeMap<>();
    for (Database database : next.databases()) {
      Database old = before.get(database.name());
      if (servers.size() < MAX_SERVERS && (old == null || !place(old).equals(place(database)))) {
        servers.putIfAbsent(place(database), database);
      }
    }
    return new Preview(next, nodeConfig.changesTo(content), servers);
  }

  private static String place(Database database) {
    List<String> hosts = database.values().get(Settings.HOST);
    return (hosts.isEmpty() ? "the local socket" : "host=" + String.join(",", hosts))
        + " port="
        + StringUtils.join(database.values().ports(), ',');
  }
}
