package io.pgfleet.stats;

import java.util.Arrays;

/** One lane's read counts. Only its event loop writes them; other threads may see older values. */
@SuppressWarnings("EnumOrdinal") // The arrays are indexed by the enums and never leave the process.
public final class ReadCounts {
  private final long[] events = new long[ReadEvent.values().length];
  private final long[] verdicts = new long[ReadVerdict.values().length];

  private final long[] stays = new long[StayReason.values().length];

  public void count(StayReason reason) {
    stays[reason.ordinal()]++;
  }

  public void count(ReadEvent event) {
    events[event.ordinal()]++;
  }

  /** Counts a read that was not plain, under its reason. */
  public void count(ReadVerdict verdict) {
    verdicts[verdict.ordinal()]++;
  }

  public long of(StayReason reason) {
    return stays[reason.ordinal()];
  }

  public long of(ReadEvent event) {
    return events[event.ordinal()];
  }

  public long of(ReadVerdict verdict) {
    return verdicts[verdict.ordinal()];
  }

  public ReadCounts add(ReadCounts other) {
    Arrays.setAll(events, i -> events[i] + other.events[i]);
    Arrays.setAll(verdicts, i -> verdicts[i] + other.verdicts[i]);
    Arrays.setAll(stays, i -> stays[i] + other.stays[i]);
    return this;
  }
}
