package io.pgfleet.console;

import io.pgfleet.proxy.client.SessionStateUsage;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Collectors;
import org.apache.commons.lang3.StringUtils;

/** Describes a pool that pinned clients fill: who they are, and what the operator can do. */
final class PinProblem {
  /** More names would push the remedy out of the row's 500 characters. */
  private static final int MAX_APPLICATIONS = 2;

  private static final int MAX_NAME_CHARS = 63;

  private PinProblem() {}

  static String detail(
      String name,
      PoolSample pool,
      PoolSample.PinnedClients pins,
      List<Map.Entry<SessionStateUsage.Key, SessionStateUsage.Usage>> stateUsage) {
    String limit;
    if (!pins.blocking()) {
      limit =
          "pool_size, max_db_connections or max_user_connections, whichever the pins have reached";
    } else if ("budget".equals(pool.limitedBy())) {
      limit = "connection_budget or fleet_pool_size";
    } else {
      limit = "max_db_connections or max_user_connections";
    }
    return ("Pinned clients fill pool %s, with %d of its %d connections%s. Raise %s, or have the"
            + " application release that state sooner; SHOW HAZARDS has the counts")
        .formatted(name, pins.count(), pool.supply(), holders(pool, stateUsage), limit);
  }

  private static String holders(
      PoolSample pool, List<Map.Entry<SessionStateUsage.Key, SessionStateUsage.Usage>> stateUsage) {
    List<String> holders =
        stateUsage.stream()
            .filter(
                row ->
                    row.getValue().pinned() > 0
                        && row.getKey().database().equals(pool.key().database())
                        && row.getKey().user().equals(pool.key().user()))
            .collect(
                Collectors.groupingBy(
                    row -> row.getKey().application(), TreeMap::new, Collectors.toList()))
            .values()
            .stream()
            .sorted(
                Comparator.comparingLong(
                    rows -> -rows.stream().mapToLong(row -> row.getValue().pinned()).sum()))
            .map(PinProblem::holder)
            .toList();
    if (holders.isEmpty()) {
      return "";
    }
    int unnamed = holders.size() - MAX_APPLICATIONS;
    return holders.stream()
        .limit(MAX_APPLICATIONS)
        .collect(Collectors.joining(", ", ": ", unnamed > 0 ? " and " + unnamed + " more" : ""));
  }

  private static String holder(
      List<Map.Entry<SessionStateUsage.Key, SessionStateUsage.Usage>> rows) {
    return "application \"%s\" (%s)"
        .formatted(
            StringUtils.abbreviate(rows.get(0).getKey().application(), MAX_NAME_CHARS),
            rows.stream()
                .map(row -> row.getKey().kind().toString())
                .distinct()
                .collect(Collectors.joining(", ")));
  }
}
