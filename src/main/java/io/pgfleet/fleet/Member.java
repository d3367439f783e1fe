package io.pgfleet.fleet;

import io.vertx.core.json.JsonObject;
import java.util.List;

/**
 * A node as this one knows it.
 *
 * @param tag its process's random number; 0 for a configured member that was never heard
 * @param facts what it last shared, by topic
 */
public record Member(int tag, String name, Presence presence, JsonObject facts) {
  /** What is known of its being there. */
  public enum Presence {
    HEARD,
    /** It is silent, and may still be serving. */
    LOST,
    /** It is silent, and the servers that it was fenced on have no connection of it left. */
    DEAD
  }

  public boolean isHeard() {
    return presence == Presence.HEARD;
  }

  /** As it is to a node that can ask no other. */
  Member unreachable() {
    return isHeard() ? new Member(tag, name, Presence.LOST, facts) : this;
  }

  /** Why it gives no answer, if it is not heard. */
  String silence() {
    return presence == Presence.DEAD
        ? "it is down; start it, or FLEET EVICT it"
        : FleetReplies.SILENT;
  }

  /** A node that only a fence shows goes by its tag. */
  public static String nameOf(List<Member> members, int tag) {
    return members.stream()
        .filter(member -> member.tag == tag)
        .map(Member::name)
        .findFirst()
        .orElse("unknown-" + Integer.toHexString(tag));
  }
}
