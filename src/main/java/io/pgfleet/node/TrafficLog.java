package io.pgfleet.node;

import io.pgfleet.config.Config;
import io.pgfleet.config.Database;
import io.pgfleet.config.Settings;
import io.pgfleet.pool.Pools;
import io.pgfleet.proxy.Proxy;
import io.pgfleet.stats.Periods;
import io.pgfleet.stats.Stat;
import io.pgfleet.stats.Totals;
import io.pgfleet.stats.Traffic;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import java.util.function.Supplier;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Ends each {@code stats_period}, and logs its averages. */
final class TrafficLog {
  private static final Logger LOG = LoggerFactory.getLogger(TrafficLog.class);
  private static final List<Stat> ORDER =
      List.of(
          Stat.TRANSACTIONS,
          Stat.QUERIES,
          Stat.CLIENT_PARSES,
          Stat.SERVER_PARSES,
          Stat.BINDS,
          Stat.BYTES_RECEIVED,
          Stat.BYTES_SENT,
          Stat.TRANSACTION_NANOS,
          Stat.QUERY_NANOS,
          Stat.WAIT_NANOS);

  private final Pools pools;
  private final Proxy proxy;

  /** This object is replaced and never changed, since other threads read it. */
  private Periods periods = new Periods(System.nanoTime());

  private Map<String, Totals> atLastEnd = Map.of();

  TrafficLog(Pools pools, Proxy proxy) {
    this.proxy = proxy;
    this.pools = pools;
  }

  private Map<String, Totals> withConsole(Map<String, Totals> totals) {
    totals.put(Database.CONSOLE, proxy.consoleTotals());
    return totals;
  }

  /** Copies the counters now. Any thread may then add them up through the result. */
  Supplier<Map<String, Traffic>> trafficLater() {
    Periods known = periods;
    Supplier<Map<String, Totals>> totals = pools.totalsLater();
    return () -> known.traffic(withConsole(totals.get()), System.nanoTime());
  }

  void tick(Config config) {
    long now = System.nanoTime();
    if (now - periods.startedAt() < TimeUnit.SECONDS.toNanos(config.get(Settings.STATS_PERIOD))) {
      return;
    }
    Periods next = new Periods(periods.startedAt());
    next.end(atLastEnd, periods.startedAt());
    atLastEnd = withConsole(pools.totals());
    next.end(atLastEnd, now);
    periods = next;
    if (config.get(Settings.LOG_STATS)) {
      Traffic all = trafficLater().get().values().stream().reduce(Traffic.NONE, Traffic::plus);
      LOG.info(
          "stats: {} xacts/s, {} queries/s, {} client parses/s, {} server parses/s, {} binds/s, in {} B/s, out {} B/s, xact {} us, query {} us, wait {} us",
          ORDER.stream().map(all::average).toArray());
    }
  }
}
