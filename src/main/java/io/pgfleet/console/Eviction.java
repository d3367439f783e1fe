package io.pgfleet.console;

import static java.util.Objects.requireNonNullElse;

import io.pgfleet.budget.Budget;
import io.pgfleet.fleet.Fleet;
import io.pgfleet.fleet.Member;
import io.vertx.core.Future;
import java.util.List;
import java.util.stream.Stream;

/** The {@code FLEET EVICT} command, which removes a silent node from the fleet. */
record Eviction(Fleet fleet, Budget budget) {

  Command command() {
    return Command.admin(
        "FLEET EVICT", "<node>", call -> evict(requireNonNullElse(call.first(), "")));
  }

  /** Ends a silent node's backends, and has every node stop counting it as a member. */
  private Future<Reply> evict(String name) {

    List<Member> members = fleet.members();
    if (members.stream().anyMatch(member -> member.isHeard() && member.name().equals(name))) {
      throw new CommandException("node " + name + " is answering; DRAIN it instead");
    }
    int tag =
        Stream.concat(
                members.stream().filter(member -> member.name().equals(name)).map(Member::tag),
                budget.unreachable().stream()
                    .map(Budget.Unreachable::tag)
                    .filter(each -> Member.nameOf(members, each).equals(name)))
            .findFirst()
            .orElseThrow(
                () -> new CommandException("no such node: " + name + "; see SHOW FLEET NODES"));
    return budget
        .evict(tag)
        .compose(count -> fleet.forgetEverywhere(name).map(count))
        .map(
            count ->
                new Reply()
                    .notice("ended " + count + " backends of node " + name)
                    .complete("FLEET EVICT"));
  }
}
