package io.pgfleet.fleet;

import io.pgfleet.budget.Claim;
import io.pgfleet.budget.FenceLiveness;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.concurrent.TimeUnit;
import java.util.function.Predicate;
import java.util.function.UnaryOperator;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The other nodes: those that are heard, and those that went without a goodbye. Time alone removes
 * none of them; it takes a return, an eviction, or the evidence of DNS.
 */
final class Roster {
  private static final Logger LOG = LoggerFactory.getLogger(Roster.class);
  static final long SILENCE_NANOS = TimeUnit.SECONDS.toNanos(4);

  /** A fleet heals within this time. */
  static final long HEALING_NANOS = TimeUnit.SECONDS.toNanos(15);

  /** A node that is missing from its fence for this long is down. A live node reconnects sooner. */
  static final long VANISHED_NANOS = TimeUnit.SECONDS.toNanos(2);

  /**
   * An address counts as removed after this many answers of {@code cluster_dns} in a row lack it.
   */
  private static final int UNLISTINGS = 2;

  private static final int MAX_SILENT = 200;

  private static final class Entry {
    NodeAnnouncement notice;
    long heardAt;
    Member.Presence presence;
    boolean inDns;
    int unlistings;
    boolean refused;

    /** Whether the node has answered every question on the bus since its last announcement. */
    boolean answers;

    FenceLiveness.Presence finding = FenceLiveness.Presence.UNKNOWN;
    long foundAt;

    Entry(NodeAnnouncement announcement, long heardAt, Member.Presence presence) {
      this.notice = announcement;
      this.heardAt = heardAt;
      this.presence = presence;
    }

    boolean isHeard() {
      return presence == Member.Presence.HEARD;
    }

    boolean isSeed() {
      return notice.tag() == 0;
    }
  }

  /** The nodes by address. Only one process can listen on an address. */
  private final Map<String, Entry> entries = new TreeMap<>();

  private final Departures departures = new Departures();

  /** Counts a configured member as lost until something is known of it. */
  void expect(String address, long now) {
    if (!departures.hasLeft(address)) {
      entries.putIfAbsent(
          address,
          new Entry(NodeAnnouncement.unheard(0, address, address), now, Member.Presence.LOST));
    }
  }

  /** Takes an announcement, and returns false if it is older than what is known. */
  boolean hear(NodeAnnouncement announcement, long now) {
    Entry entry = entries.get(announcement.address());
    boolean same = entry != null && entry.notice.tag() == announcement.tag();
    if (departures.covers(announcement)
        || (entry != null && same && announcement.serial() <= entry.notice.serial())) {
      return false;
    }
    // A node that comes back under its name, also at another address, is no longer missing.
    silent()
        .filter(
            other ->
                other.notice.name().equals(announcement.name())
                    || other.notice.tag() == announcement.tag())
        .filter(other -> !other.notice.address().equals(announcement.address()))
        .toList()
        .forEach(other -> depart(other.notice, now));
    if (entry != null && !same) {
      depart(entry.notice, now);
    }
    if (announcement.leaving()) {
      depart(announcement, now);
      LOG.info("node {} has left the fleet", announcement.name());
      return true;
    }
    if (entry == null || !same || !entry.isHeard()) {
      LOG.info("node {} is in the fleet", announcement.name());
    }
    departures.undo(announcement.tag());
    Entry next = new Entry(announcement, now, Member.Presence.HEARD);
    next.inDns = entry != null && entry.inDns;
    next.answers = true;
    entries.put(announcement.address(), next);
    return true;
  }

  private void depart(NodeAnnouncement last, long now) {
    entries.remove(last.address());
    departures.add(last, now);
  }

  /** Takes over what another node, or this node's previous process, knew of absent nodes. */
  void learn(Absences told, NodeAnnouncement own, Set<Integer> onFence, long now) {
    for (Absences.Gone gone : told.gone()) {
      Entry entry = entries.get(gone.address());
      // An entry can count as heard merely because the map has kept an old announcement.
      if (entry != null
          && !onFence.contains(entry.notice.tag())
          && (entry.isSeed()
              || (entry.notice.tag() == gone.tag() && entry.notice.serial() <= gone.serial()))) {
        entries.remove(gone.address());
      }
      if (addressOf(gone.tag()) == null && gone.tag() != own.tag()) {
        departures.add(gone, now);
      }
    }
    for (Absences.Silent node : told.silent()) {
      NodeAnnouncement last = node.last();
      // The map can keep an old announcement of a dead node, from before that had a fence.
      entries
          .values()
          .removeIf(
              entry ->
                  entry.notice.tag() == last.tag()
                      && entry.notice.serial() < last.serial()
                      && (node.down() || !entry.isHeard()));
      if (!departures.covers(last)
          && Stream.concat(Stream.of(own), entries.values().stream().map(entry -> entry.notice))
              .noneMatch(known -> known.tag() != 0 && isSameNode(known, last))) {
        Entry entry =
            new Entry(last, now, node.down() ? Member.Presence.DEAD : Member.Presence.LOST);
        entry.inDns = node.inDns();
        entries.put(last.address(), entry);
      }
    }
  }

  private static boolean isSameNode(NodeAnnouncement one, NodeAnnouncement other) {
    return one.tag() == other.tag()
        || one.address().equals(other.address())
        || one.name().equals(other.name());
  }

  /** Returns the absent nodes, for the other nodes to be told. */
  Absences absences() {
    return absences(silent(), NodeAnnouncement::trace);
  }

  /**
   * Returns what this node's next process should know. That includes the nodes that are running, in
   * case this one crashes.
   */
  Absences toRemember(boolean withHeard) {
    return absences(
        withHeard ? entries.values().stream() : silent(), NodeAnnouncement::lastingTrace);
  }

  private Absences absences(Stream<Entry> listed, UnaryOperator<NodeAnnouncement> trace) {
    return new Absences(
        listed
            .filter(entry -> !entry.isSeed())
            .map(
                entry ->
                    new Absences.Silent(
                        trace.apply(entry.notice),
                        entry.presence == Member.Presence.DEAD,
                        entry.inDns))
            .toList(),
        departures.latest(address -> !entries.containsKey(address)));
  }

  void lose(String address) {
    Entry entry = entries.get(address);
    if (entry != null && entry.isHeard()) {
      LOG.warn("node {} is unreachable", entry.notice.name());
      entry.presence = Member.Presence.LOST;
    }
  }

  /** Records that the node at an address has not answered a question on the bus. */
  void unanswered(String address) {
    Entry entry = entries.get(address);
    if (entry != null) {
      entry.answers = false;
    }
  }

  /**
   * Whether a lost node is probably healthy. It still answers, and its announcements may only be
   * held up by a third member that is frozen or half joined.
   */
  boolean isOnlyLate(int tag, long now) {
    return entries.values().stream()
        .anyMatch(
            entry ->
                entry.notice.tag() == tag
                    && entry.presence == Member.Presence.LOST
                    && entry.answers
                    && now - entry.heardAt < HEALING_NANOS);
  }

  /**
   * A firewall refuses too, so this proves no death. It only ends a start's wait, and the count of
   * a configured address at which no node has ever been known.
   */
  void refused(String address) {
    Entry entry = entries.get(address);
    if (entry != null && entry.isSeed()) {
      entries.remove(address);
    } else if (entry != null) {
      entry.refused = true;
    }
  }

  /** Takes an answer of {@code cluster_dns}. */
  void listed(Set<String> addresses) {
    entries.forEach(
        (address, entry) -> {
          entry.inDns |= addresses.contains(address);
          entry.unlistings = entry.inDns && !addresses.contains(address) ? entry.unlistings + 1 : 0;
        });
  }

  /** Stops counting the silent nodes that match. */
  void forget(Predicate<NodeAnnouncement> which, long now) {
    silent().map(entry -> entry.notice).filter(which).toList().forEach(last -> depart(last, now));
  }

  /** Stops counting a dead node at this host's other address, since this node has replaced it. */
  void forgetIfDown(String address, long now) {
    Entry entry = entries.get(address);
    if (entry != null && entry.presence == Member.Presence.DEAD) {
      depart(entry.notice, now);
    }
  }

  void age(long now) {
    for (Entry entry : entries.values()) {
      if (now - entry.heardAt > SILENCE_NANOS) {
        lose(entry.notice.address());
      }
    }
    if (silent().count() > MAX_SILENT) {
      NodeAnnouncement oldest =
          silent().min(Comparator.comparingLong(entry -> entry.heardAt)).orElseThrow().notice;
      LOG.warn(
          "more than {} nodes are missing; node {} is no longer listed", MAX_SILENT, oldest.name());
      depart(oldest, now);
    }
  }

  /** Decides by the fences which silent nodes live, which are down, and which are gone. */
  void judge(FenceLiveness fences, long now) {
    Map<Integer, Set<Integer>> present = fences.present();
    present.forEach((tag, marks) -> recognize(tag, marks, present.keySet(), now));
    boolean nameless = present.keySet().stream().anyMatch(tag -> addressOf(tag) == null);
    for (Entry entry : silent().toList()) {
      FenceLiveness.Presence health =
          present.containsKey(entry.notice.tag())
              ? FenceLiveness.Presence.ALIVE
              : entry.isSeed() && nameless
                  ? FenceLiveness.Presence.UNKNOWN
                  : find(entry.notice, fences);
      if (health != entry.finding) {
        entry.finding = health;
        entry.foundAt = now;
      }
      decide(entry, now);
    }
  }

  /**
   * Looks for a silent node on the fences. A node that had no fence cannot be found missing from
   * one.
   */
  private static FenceLiveness.Presence find(NodeAnnouncement last, FenceLiveness fences) {
    List<Claim> fenced = last.trace().claims();
    return fenced.isEmpty() && last.tag() != 0
        ? FenceLiveness.Presence.UNKNOWN
        : fences.find(fenced);
  }

  private void decide(Entry entry, long now) {
    String name = entry.notice.name();
    if (entry.finding == FenceLiveness.Presence.ALIVE) {
      entry.presence = Member.Presence.LOST;
    } else if (entry.unlistings >= UNLISTINGS && !isUndecided(entry, now)) {
      LOG.info("node {} has left cluster_dns and is on no fence, so it is gone", name);
      depart(entry.notice, now);
    } else if (entry.presence == Member.Presence.LOST
        && entry.finding == FenceLiveness.Presence.VANISHED
        && !isUndecided(entry, now)) {
      LOG.warn("node {} is down: PostgreSQL has no connection of it left", name);
      entry.presence = Member.Presence.DEAD;
    }
  }

  private static boolean isUndecided(Entry entry, long now) {
    return entry.presence == Member.Presence.LOST
        && (entry.finding == FenceLiveness.Presence.PENDING
            || (entry.finding == FenceLiveness.Presence.VANISHED
                && now - entry.foundAt < VANISHED_NANOS));
  }

  /** Whether the fences are about to tell that a silent node is down. */
  boolean isUndecided(long now) {
    return silent().anyMatch(entry -> isUndecided(entry, now));
  }

  /** Gives a process that only a fence shows its name, so that it is listed once. */
  private void recognize(int tag, Set<Integer> marks, Set<Integer> present, long now) {
    if (addressOf(tag) != null || departures.isLeaving(tag, now)) {
      return;
    }
    NodeAnnouncement departed = departures.lastOf(tag);
    if (departed != null) {
      entries.putIfAbsent(departed.address(), new Entry(departed, now, Member.Presence.LOST));
      return;
    }
    silent()
        .filter(entry -> !present.contains(entry.notice.tag()))
        .filter(
            entry ->
                !Collections.disjoint(marks, marks(entry.notice.name(), entry.notice.address())))
        .findFirst()
        .ifPresent(entry -> entry.notice = entry.notice.as(tag));
  }

  /** Returns the numbers that a node locks on each fence. They are part of the fleet's protocol. */
  static Set<Integer> marks(String name, String address) {
    return Stream.of("name " + name, "address " + address)
        .map(text -> text.hashCode() & Integer.MAX_VALUE)
        .collect(Collectors.toSet());
  }

  /** Whether a process is known to be ending, and may be on a fence for a moment longer. */
  boolean isLeaving(int tag, long now) {
    return addressOf(tag) == null && departures.isLeaving(tag, now);
  }

  @Nullable String addressOf(int tag) {
    return entries.values().stream()
        .filter(entry -> !entry.isSeed() && entry.notice.tag() == tag)
        .map(entry -> entry.notice.address())
        .findAny()
        .orElse(null);
  }

  /** Whether something is or was known of a node at this address. */
  boolean knows(String address) {
    return entries.containsKey(address) || departures.hasLeft(address);
  }

  private Stream<Entry> silent() {
    return entries.values().stream().filter(entry -> !entry.isHeard());
  }

  List<NodeAnnouncement> heard() {
    return entries.values().stream().filter(Entry::isHeard).map(entry -> entry.notice).toList();
  }

  List<String> lost() {
    return lost(entry -> true);
  }

  /** Returns the lost nodes that a starting node should still wait for. */
  List<String> awaited() {
    return lost(entry -> !entry.refused);
  }

  private List<String> lost(Predicate<Entry> which) {
    return entries.values().stream()
        .filter(entry -> entry.presence == Member.Presence.LOST && which.test(entry))
        .map(entry -> entry.notice.address())
        .toList();
  }

  Set<String> addresses() {
    return entries.keySet();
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
