package io.pgfleet.fleet;

import io.vertx.core.json.JsonObject;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.TimeUnit;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The other nodes: those that are heard, and those that went without a goodbye. */
final class Roster {
  private static final Logger LOG = LoggerFactory.getLogger(Roster.class);
  static final long SILENCE_NANOS = TimeUnit.SECONDS.toNanos(4);
  private static final long DEAD_NANOS = TimeUnit.SECONDS.toNanos(15);
  private static final long LOST_NANOS = TimeUnit.MINUTES.toNanos(5);

  private static final class Entry {
    Notice notice;
    long heardAt;
    Member.Presence presence = Member.Presence.HEARD;

    Entry(Notice notice, long heardAt) {
      this.notice = notice;
      this.heardAt = heardAt;
    }

    boolean isHeard() {
      return presence == Member.Presence.HEARD;
    }
  }

  /** By address, at which only one process can live. */
  private final Map<String, Entry> entries = new TreeMap<>();

  /** The last serial of processes that are gone, whose notices the map may still hold. */
  private final Map<Integer, Long> departed = new LinkedHashMap<>();

  /** Counts a configured member as lost until it is heard or found dead. */
  void expect(String address, long now) {
    Entry entry =
        new Entry(new Notice(0, 0, address, address, List.of(), new JsonObject(), false), now);
    entry.presence = Member.Presence.LOST;
    entries.putIfAbsent(address, entry);
  }

  void hear(Notice notice, long now) {
    Entry entry = entries.get(notice.address());
    boolean same = entry != null && entry.notice.tag() == notice.tag();
    if (notice.serial() <= departed.getOrDefault(notice.tag(), -1L)
        || (entry != null && same && notice.serial() <= entry.notice.serial())) {
      return;
    }
    if (entry != null && (!same || notice.leaving())) {
      depart(same ? notice : entry.notice);
    }
    if (notice.leaving()) {
      LOG.info("node {} has left the fleet", notice.name());
      return;
    }
    if (entry == null || !same || !entry.isHeard()) {
      LOG.info("node {} is in the fleet", notice.name());
    }
    // A node that comes back under its name at another address is no longer missing.
    entries
        .values()
        .removeIf(other -> !other.isHeard() && other.notice.name().equals(notice.name()));
    entries.put(notice.address(), new Entry(notice, now));
  }

  private void depart(Notice last) {
    entries.remove(last.address());
    remember(last.tag(), last.serial());
  }

  private void remember(int tag, long lastSerial) {
    departed.merge(tag, lastSerial, Math::max);
    if (departed.size() > 1000) {
      departed.remove(departed.keySet().iterator().next());
    }
  }

  void lose(String address) {
    Entry entry = entries.get(address);
    if (entry != null && entry.isHeard()) {
      LOG.warn("node {} is unreachable", entry.notice.name());
      entry.presence = Member.Presence.LOST;
    }
  }

  void bury(String address) {
    Entry entry = entries.get(address);
    if (entry != null && entry.presence == Member.Presence.LOST) {
      entry.presence = Member.Presence.DEAD;
      if (entry.notice.tag() == 0) {
        entries.remove(address);
      }
    }
  }

  void forget(int tag) {
    entries.values().removeIf(entry -> entry.notice.tag() == tag && !entry.isHeard());
    remember(tag, -1);
  }

  boolean hasGone(int tag) {
    return entries.values().stream()
        .filter(entry -> entry.notice.tag() == tag)
        .findAny()
        .map(entry -> entry.presence == Member.Presence.DEAD)
        .orElseGet(() -> departed.containsKey(tag));
  }

  /** A node that hears nobody forgets no lost one, since it may itself be the one cut off. */
  void age(long now) {
    boolean alone = heard().isEmpty();
    for (Entry entry : List.copyOf(entries.values())) {
      long silence = now - entry.heardAt;
      if (entry.isHeard() && silence > SILENCE_NANOS) {
        lose(entry.notice.address());
      } else if (entry.presence == Member.Presence.DEAD
          ? silence > DEAD_NANOS
          : !alone && silence > LOST_NANOS) {
        depart(entry.notice);
      }
    }
  }

  List<Notice> heard() {
    return entries.values().stream().filter(Entry::isHeard).map(entry -> entry.notice).toList();
  }

  List<String> lost() {
    return entries.values().stream()
        .filter(entry -> entry.presence == Member.Presence.LOST)
        .map(entry -> entry.notice.address())
        .toList();
  }

  List<Member> members() {
    return entries.values().stream()
        .map(
            entry ->
                new Member(
                    entry.notice.tag(), entry.notice.name(), entry.presence, entry.notice.facts()))
        .toList();
  }
}
