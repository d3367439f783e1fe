package io.pgfleet.console;

import io.pgfleet.budget.Budget;
import io.pgfleet.fleet.Member;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;

/** The nodes that this one knows of and does not hear, as the console and the metrics list them. */
public final class AbsentNodes {
  public static final String DOWN = "down";
  public static final String UNREACHABLE = "unreachable";

  private AbsentNodes() {}

  /** Their states by name. One that only a fence shows is among them. */
  public static Map<String, String> of(NodeComponents components) {
    List<Member> members = components.fleet().members();
    Map<String, String> states = new TreeMap<>();
    members.stream()
        .filter(member -> !member.isHeard())
        .forEach(
            member ->
                states.put(
                    member.name(), member.presence() == Member.Presence.DEAD ? DOWN : UNREACHABLE));
    components.budget().unreachable().stream()
        .map(Budget.Unreachable::tag)
        .filter(
            tag ->
                !components.fleet().isLeaving(tag)
                    && members.stream().noneMatch(member -> member.tag() == tag))
        .forEach(tag -> states.put(Member.nameOf(members, tag), UNREACHABLE));
    return states;
  }
}
