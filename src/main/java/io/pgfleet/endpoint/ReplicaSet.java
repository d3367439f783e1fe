package io.pgfleet.endpoint;

import io.vertx.core.Future;
import java.time.Duration;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import org.apache.commons.lang3.StringUtils;
import org.jspecify.annotations.Nullable;

/**
 * Treats the servers of one host list as a primary and its standbys. It measures each standby's
 * lag, and decides which may serve consistent reads. Only the control loop may use it.
 */
public final class ReplicaSet {
  private static final String FLUSHED = "SELECT (pg_current_wal_flush_lsn() - '0/0')::int8";

  /**
   * What the database entries that share this host list require of it.
   *
   * @param primary the current primary, or null while there is none
   * @param patience {@code standby_wait}, or null if no entry reads from standbys
   * @param limited whether any entry sets {@code max_standby_lag}
   */
  public record Requirements(
      @Nullable Address primary, @Nullable Duration patience, boolean limited) {
    public Requirements and(Requirements other) {
      return new Requirements(
          patience != null || other.patience == null ? primary : other.primary,
          patience != null ? patience : other.patience,
          limited || other.limited);
    }
  }

  private final List<Address> servers;
  private final Health health;
  private final ServerHistory history;
  private final Runnable changed;
  private final Map<Address, Standby> standbys = new LinkedHashMap<>();
  private Requirements terms = new Requirements(null, null, false);
  private @Nullable FreshnessProbe probe;
  private @Nullable ResultSettings primarySettings;
  private boolean hasHadPrimary;
  private boolean due;
  private boolean askingPrimary;
  private long measuredAt;
  private long primaryRefusedAt = System.nanoTime() - Standby.REFUSAL_NANOS;

  /** {@code changed} is run whenever the set of usable servers may have changed. */
  public ReplicaSet(List<Address> servers, Health health, ServerHistory history, Runnable changed) {
    this.servers = servers;
    this.health = health;
    this.history = history;
    this.changed = changed;
  }

  /** Updates the standbys and the probe from these requirements and the latest health checks. */
  public void follow(Requirements next) {
    due |= !next.equals(terms);
    terms = next;
    hasHadPrimary |= next.primary != null;
    for (Address address : servers) {
      HealthResult finding = health.finding(address);
      if (finding.state() != HealthResult.State.UP || !finding.standby() || address.fallback()) {
        Optional.ofNullable(standbys.remove(address)).ifPresent(Standby::forget);
      } else if (!standbys.containsKey(address)) {
        standbys.put(address, new Standby(address, health.lease(address)));
        due = true;
      }
    }
    Address primary = next.primary;
    Duration wait = next.patience;
    if (probe != null
        && (primary == null
            || wait == null
            || !probe.isOf(primary, health.finding(primary), wait))) {
      probe.retire();
      probe = null;
    }
    if (probe == null && primary != null && wait != null) {
      primarySettings = null;
      due = true;
      probe =
          new FreshnessProbe(
              primary, health.finding(primary), health.lease(primary), wait, history, changed);
    }
    if (probe != null) {
      probe.follow(
          standbys.values().stream()
              .filter(standby -> objection(standby.address) == null)
              .toList());
    }
  }

  public void retire() {
    standbys.values().forEach(Standby::forget);
    standbys.clear();
    if (probe != null) {
      probe.retire();
      probe = null;
    }
  }

  /** Returns the standbys whose last health check succeeded. */
  public Collection<Standby> standbys() {
    return standbys.values();
  }

  /** Returns the standby at this address, or null if the server is not a responding standby. */
  public @Nullable Standby standby(Address address) {
    return standbys.get(address);
  }

  /** Returns the probe, or null while there is no primary or no entry reads from standbys. */
  public @Nullable FreshnessProbe probe() {
    return probe;
  }

  /** Returns why a server cannot serve consistent reads, or null if it can. */
  public @Nullable String objection(Address address) {
    Standby standby = standbys.get(address);
    if (standby == null) {
      return health.finding(address).state() == HealthResult.State.UP
          ? "it is no standby"
          : "its health check fails";
    } else if (probe == null) {
      return "there is no primary";
    }
    HealthResult primary = probe.primaryFinding;
    String system = health.finding(address).system();
    if (standby.refusal() != null) {
      return standby.refusal();
    } else if (primary.timeline() == 0
        || !StringUtils.isNumeric(StringUtils.removeStart(primary.system(), '-'))) {
      return "the primary withholds its timeline or its system identifier from the health role";
    } else if (!system.equals(primary.system())) {
      return "its system identifier is not the primary's";
    } else if (standby.session == null) {
      return "its timeline is not known";
    } else if (probe.hasDiverged(standby.session)) {
      return "it has diverged: it has replayed WAL that the primary did not write, so rebuild it";
    } else if (standby.timeline != primary.timeline()) {
      return "it shows timeline "
          + standby.timeline
          + ", and the primary is on "
          + primary.timeline();
    } else if (standby.settings == null || primarySettings == null) {
      return "its settings have not been compared with the primary's";
    }
    String setting = standby.settings.difference(primarySettings);
    return setting == null ? null : "its " + setting + " is not the primary's";
  }

  public void measureIfDue(long intervalNanos, long now) {
    if (standbys.isEmpty() || askingPrimary || !(due || now - measuredAt >= intervalNanos)) {
      return;
    }
    due = false;
    measuredAt = now;
    askingPrimary = true;
    if (probe != null) {
      probe.compare(now);
      askSettings(probe);
    }
    flushed(now)
        .onSuccess(
            written -> {
              askingPrimary = false;
              List.copyOf(standbys.values()).forEach(standby -> measure(standby, written, now));
            });
  }

  /** Reads the primary's settings, unless all standbys refuse: privileges are replicated. */
  private void askSettings(FreshnessProbe of) {
    if (standbys.values().stream().anyMatch(standby -> standby.refusal() == null)) {
      ResultSettings.ask(of.lease)
          .onSuccess(
              settings -> {
                if (of.equals(probe) && !settings.equals(primarySettings)) {
                  primarySettings = settings;
                  changed.run();
                }
              });
    }
  }

  /** Returns the primary's flushed WAL position, or 0 if there is no primary or it does not say. */
  private Future<Long> flushed(long now) {
    Address primary = terms.primary;
    if (primary == null || now - primaryRefusedAt < Standby.REFUSAL_NANOS) {
      return Future.succeededFuture(0L);
    }
    return health
        .lease(primary)
        .attempt(FLUSHED)
        .map(rows -> rows.iterator().next().getLong(0))
        .onFailure(
            failure -> primaryRefusedAt = HealthSession.isRefusal(failure) ? now : primaryRefusedAt)
        .otherwise(0L);
  }

  private void measure(Standby standby, long written, long askedAt) {
    String objection = objection(standby.address);
    Duration lag = standby.lag();
    standby
        .measure(written, hasHadPrimary, terms.patience != null, askedAt)
        .onSuccess(
            done -> {
              if (!Objects.equals(objection, objection(standby.address))
                  || (terms.limited && !Objects.equals(lag, standby.lag()))) {
                changed.run();
              }
            });
  }
}
