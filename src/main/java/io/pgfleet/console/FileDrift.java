package io.pgfleet.console;

import io.pgfleet.fleet.Fact;
import io.pgfleet.fleet.JsonViews;
import io.pgfleet.fleet.Member;
import io.vertx.core.json.JsonObject;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;

/**
 * Which of the files in use differ between nodes. Their digests travel on the cluster link alone.
 */
public final class FileDrift {

  private FileDrift() {}

  /** Tells the fleet what this node's files hold. */
  public static void share(NodeComponents components) {
    components
        .fleet()
        .share(Fact.FILE_DIGESTS, new JsonObject(new TreeMap<>(components.node().fileDigests())));
  }

  /** For each setting whose file differs from this node's, the nodes on which it does. */
  public static Map<String, List<String>> of(NodeComponents components) {
    Map<String, Long> own = components.node().fileDigests();
    Map<String, List<String>> drift = new TreeMap<>();
    for (Member member : components.fleet().members()) {
      JsonViews.numbers(Fact.FILE_DIGESTS.of(member))
          .forEach(
              (file, digest) -> {
                if (member.isHeard() && !own.getOrDefault(file, digest).equals(digest)) {
                  drift.computeIfAbsent(file, absent -> new ArrayList<>()).add(member.name());
                }
              });
    }
    return drift;
  }
}
