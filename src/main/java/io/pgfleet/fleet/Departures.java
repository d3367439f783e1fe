package io.pgfleet.fleet;

import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/** Remembers the most recent processes that have left the fleet, been replaced or been evicted. */
final class Departures {
  /** A process ends within this time after it has said that it is leaving. */
  private static final long LEAVING_NANOS = TimeUnit.SECONDS.toNanos(5);

  private static final int MAX_KEPT = 1000;
  private static final int MAX_TOLD = 32;

  /** The announcement is null if this node only knows of the departure from another. */
  private record Departure(Absences.Gone gone, @Nullable NodeAnnouncement last, long at) {}

  /**
   * The departures by tag, oldest first. A configured address at which no node was heard has a
   * negative tag.
   */
  private final Map<Integer, Departure> departures = new LinkedHashMap<>();

  void add(NodeAnnouncement last, long now) {
    int tag = last.tag() != 0 ? last.tag() : last.address().hashCode() | Integer.MIN_VALUE;
    put(new Departure(new Absences.Gone(tag, last.serial(), last.address()), last.trace(), now));
  }

  void add(Absences.Gone gone, long now) {
    Departure known = departures.get(gone.tag());
    if (known == null || known.gone.serial() < gone.serial()) {
      put(new Departure(gone, known == null ? null : known.last, now));
    }
  }

  private void put(Departure departure) {
    departures.put(departure.gone.tag(), departure);
    if (departures.size() > MAX_KEPT) {
      departures.remove(departures.keySet().iterator().next());
    }
  }

  /** Forgets the departure of a process that has been heard from since. */
  void undo(int tag) {
    departures.remove(tag);
  }

  /** Whether an announcement was made before its process departed. The map may still hold it. */
  boolean covers(NodeAnnouncement announcement) {
    Departure departure = departures.get(announcement.tag());
    return departure != null && announcement.serial() <= departure.gone.serial();
  }

  boolean isLeaving(int tag, long now) {
    Departure departure = departures.get(tag);
    return departure != null && now - departure.at < LEAVING_NANOS;
  }

  @Nullable NodeAnnouncement lastOf(int tag) {
    Departure departure = departures.get(tag);
    return departure == null ? null : departure.last;
  }

  boolean hasLeft(String address) {
    return departures.values().stream().anyMatch(each -> each.gone.address().equals(address));
  }

  /** Returns the latest departure whose address passes a test. */
  List<Absences.Gone> latest(Predicate<String> address) {
    List<Absences.Gone> all =
        departures.values().stream()
            .map(Departure::gone)
            .filter(gone -> address.test(gone.address()))
            .toList();
    return all.subList(Math.max(0, all.size() - MAX_TOLD), all.size());
  }
}
