package io.pgfleet.console;

import io.pgfleet.budget.Budget;
import io.pgfleet.fleet.Fleet;
import io.pgfleet.fleet.FleetReplies;
import io.pgfleet.fleet.Member;
import io.vertx.core.json.JsonObject;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;

/** Makes a fleet table's rows for the nodes that did not answer. It runs on the control loop. */
record AbsentRows(Fleet fleet, Budget budget, AbsentNodes absent) {

  List<JsonObject> ofBudget(FleetReplies answers) {
    List<Budget.Unreachable> fenced =
        budget.unreachable().stream()
            .filter(node -> !fleet.isLeaving(node.tag()))
            .filter(node -> !has(answers.given().keySet(), node.tag()))
            .toList();
    // One that has only just gone silent still has its last claim.
    Stream<Budget.Unreachable> silent =
        fleet.others().stream()
            .filter(claim -> has(answers.failed().keySet(), claim.tag()))
            .filter(claim -> fenced.stream().noneMatch(node -> node.tag() == claim.tag()))
            .map(claim -> new Budget.Unreachable(claim.address(), claim.tag(), claim.used()));
    return Stream.concat(fenced.stream(), silent).map(this::budgetRow).toList();
  }

  private JsonObject budgetRow(Budget.Unreachable node) {
    boolean fenced =
        budget.claims().stream()
            .anyMatch(own -> own.address().equals(node.server()) && own.fenced());
    return new JsonObject()
        .put("server", node.server())
        .put("node", Member.nameOf(fleet.members(), node.tag()))
        .put("used", node.used())
        .put("fenced", fenced ? 1 : 0);
  }

  private static boolean has(Set<Member> members, int tag) {
    return members.stream().anyMatch(member -> member.tag() == tag);
  }

  List<JsonObject> ofNodes(FleetReplies answers) {
    Map<String, String> states = absent.states();
    answers.failed().keySet().stream()
        .filter(member -> !fleet.isLeaving(member.tag()))
        .forEach(member -> states.putIfAbsent(member.name(), AbsentNodes.UNREACHABLE));
    // The last process of a node that has moved counts as heard for a moment longer.
    answers.given().keySet().forEach(member -> states.remove(member.name()));
    return states.entrySet().stream()
        .map(
            node ->
                JsonObject.of(
                    "node",
                    node.getKey(),
                    "state",
                    fleet.isOutOfTouch() && node.getValue().equals(AbsentNodes.UNREACHABLE)
                        ? "unknown"
                        : node.getValue()))
        .toList();
  }
}
