package io.pgfleet.console;

import java.util.ArrayDeque;
import java.util.Collection;
import java.util.Comparator;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;
import org.apache.commons.lang3.StringUtils;

/** What has happened on and around this node. Any thread may use it. */
public final class EventLog {
  /** Each kind has its own limit, so that a busy pool cannot push a promotion out of the log. */
  private static final int MAX_OF_A_KIND = 200;

  private static final int MAX_CHARACTERS = 1000;

  /** The kinds of event, which the table spells in lower case. */
  public enum Kind {
    STARTED,
    STOPPING,
    NODE_JOINED,
    NODE_LEFT,
    NODE_DRAINING,
    NODE_UNREACHABLE,
    NODE_DOWN,
    PUSH,
    RELOAD,
    PAUSE,
    RESUME,
    DISABLE,
    ENABLE,
    PROMOTION,
    FAILOVER,
    NO_PRIMARY,
    TWO_PRIMARIES,
    BUDGET_EXCEEDED,
    SERVER_DOWN,
    SERVER_UP,
    FENCE_LOST,
    FENCE_RESTORED,
    POOL_FULL,
    POOL_STALLED,
    POOL_RECOVERED,
    CLIENTS_KILLED,
    QUERY_CANCELLED,
    QUERY_LIMITED,
    QUERY_UNLIMITED
  }

  /** One thing that a node has seen. */
  public record Event(long epochMillis, String node, Kind kind, String detail) {}

  private record Numbered(long serial, Event event) {}

  private final Supplier<String> node;
  private final Map<Kind, ArrayDeque<Numbered>> kinds = new EnumMap<>(Kind.class);
  private long serial;

  public EventLog(Supplier<String> node) {
    this.node = node;
  }

  public void add(Kind kind, String detail) {
    Event event =
        new Event(
            System.currentTimeMillis(),
            node.get(),
            kind,
            StringUtils.abbreviate(detail, MAX_CHARACTERS));
    synchronized (this) {
      ArrayDeque<Numbered> same = kinds.computeIfAbsent(kind, absent -> new ArrayDeque<>());
      if (same.size() == MAX_OF_A_KIND) {
        same.remove();
      }
      same.add(new Numbered(serial++, event));
    }
  }

  /** Returns the events, oldest first. */
  public synchronized List<Event> all() {
    return kinds.values().stream()
        .flatMap(Collection::stream)
        .sorted(Comparator.comparingLong(Numbered::serial))
        .map(Numbered::event)
        .toList();
  }
}
