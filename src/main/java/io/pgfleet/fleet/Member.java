package io.pgfleet.fleet;

import io.vertx.core.json.JsonObject;
import java.util.List;

/**
 * A node as this one knows it.
 *
 * @param tag its process's random number; 0 for a configured member that was never heard
 * @param facts what it last shared, by the key of each {@link Fact}
 */
public record Member(int tag, String name, Presence presence, JsonObject facts) {
  /** What is known about whether a node is running. */
  public enum Presence {
    HEARD,
    /** The node is silent, and may still be serving. */
    LOST,
    /**
     * The node is silent, and the servers that it was fenced on have none of its connections left.
     */
    DEAD
  }

  public boolean isHeard() {
    return presence == Presence.HEARD;
  }

  /** Returns this member as it appears to a node that cannot hear any other. */
  Member unreachable() {
    return isHeard() ? new Member(tag, name, Presence.LOST, facts) : this;
  }

  /** Returns why a silent node gives no answer. */
  String silence() {
    return presence == Presence.DEAD
        ? "it is down; start it, or FLEET EVICT it"
        : FleetReplies.SILENT;
  }

  /** Returns a node's name, or its tag if only a fence shows the node. */
  public static String nameOf(List<Member> members, int tag) {
    return members.stream()
        .filter(member -> member.tag == tag)
        .map(Member::name)
        .findFirst()
        .orElse("unknown-" + Integer.toHexString(tag));
  }
}
