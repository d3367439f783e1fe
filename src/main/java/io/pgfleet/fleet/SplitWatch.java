package io.pgfleet.fleet;

import static java.util.Objects.requireNonNull;

import io.vertx.core.json.JsonObject;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;

/**
 * Finds a split that lasts although the network has healed. Nodes ask each other over the event
 * bus, which needs no membership, whom they hear. Of two that answer each other and do not hear
 * each other, the one on the smaller side must join anew.
 */
final class SplitWatch {
  /** How long Hazelcast is given to merge a split by itself. */
  static final long GRACE_NANOS = TimeUnit.SECONDS.toNanos(3);

  /** Answers further apart than this show no working link. */
  private static final long GAP_NANOS = TimeUnit.MILLISECONDS.toNanos(2500);

  /**
   * How another node stands to this one.
   *
   * @param size of its side: itself and those that it hears and is heard by
   * @param first the lowest address there
   */
  record View(boolean hearsYou, int size, String first) {
    JsonObject json() {
      return JsonObject.of("hears_you", hearsYou, "size", size, "first", first);
    }

    static View of(JsonObject json) {
      return new View(
          json.getBoolean("hears_you"),
          json.getInteger("size"),
          requireNonNull(json.getString("first")));
    }
  }

  /**
   * What is known of another node. {@code togetherAt} is when it was last in this node's cluster,
   * or began to answer. {@code heard} is whom this node heard when the answer came.
   */
  private record Contact(View view, Set<String> heard, long at, long togetherAt) {}

  private final String own;
  private final Map<String, Contact> contacts = new HashMap<>();

  SplitWatch(String own) {
    this.own = own;
  }

  /** Returns the view of the cluster that this node sends to the node at an address. */
  View viewFor(String address, Set<String> heard, long now) {
    contacts.values().removeIf(contact -> now - contact.at > GAP_NANOS);
    List<String> side =
        Stream.concat(
                Stream.of(own),
                heard.stream()
                    .filter(
                        other -> !contacts.containsKey(other) || contacts.get(other).view.hearsYou))
            .toList();
    return new View(heard.contains(address), side.size(), Collections.min(side));
  }

  /** Takes an answer, and says whether this node must now join the one that gave it. */
  boolean mustJoin(String address, View theirs, Set<String> heard, long now) {
    Contact last = contacts.get(address);
    boolean together = theirs.hearsYou && heard.contains(address);
    long togetherAt = together || last == null || now - last.at > GAP_NANOS ? now : last.togetherAt;
    contacts.put(address, new Contact(theirs, heard, now, togetherAt));
    // Hearing a further node may mean that Hazelcast has merged the sides since the answer was
    // made.
    boolean merging = last != null && !last.heard.containsAll(heard);
    View ours = viewFor(address, heard, now);
    int order =
        Comparator.comparingInt(View::size)
            .reversed()
            .thenComparing(View::first)
            .compare(theirs, ours);
    return !merging
        && now - togetherAt >= GRACE_NANOS
        && (order != 0 ? order : address.compareTo(own)) < 0;
  }

  /** Gives a new member its own time to be heard. */
  void reset() {
    contacts.clear();
  }
}
