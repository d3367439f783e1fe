package io.pgfleet.endpoint;

import static java.util.Objects.requireNonNull;

import io.netty.resolver.dns.DnsNameResolverTimeoutException;
import io.netty.util.NetUtil;
import io.pgfleet.common.Causes;
import io.pgfleet.config.Config;
import io.pgfleet.config.Database;
import io.pgfleet.config.Settings;
import io.pgfleet.config.Values;
import io.vertx.core.Future;
import java.net.Inet4Address;
import java.net.Inet6Address;
import java.net.InetAddress;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.LongSupplier;
import java.util.stream.Stream;
import org.apache.commons.lang3.exception.ExceptionUtils;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Keeps each name's addresses for {@code dns_max_ttl}, and its last answer when a lookup fails. */
public final class DnsCache {
  private static final Logger LOG = LoggerFactory.getLogger(DnsCache.class);
  private static final long MIN_TTL = TimeUnit.MILLISECONDS.toNanos(100);
  private static final long TIMEOUT_RETRY = TimeUnit.SECONDS.toNanos(1);

  /** A row of {@code SHOW DNS_HOSTS}. */
  public record Cached(String name, long secondsLeft, List<InetAddress> addresses) {}

  private static final class Entry {
    List<InetAddress> addresses = List.of();
    long expiresAt;
    boolean asking;
    boolean answered;
  }

  private final Map<String, Entry> entries = new TreeMap<>();
  private final Function<String, Future<List<InetAddress>>> resolver;
  private final LongSupplier clock;
  private final Consumer<Boolean> changed;

  /**
   * The resolver must complete on the control loop. {@code changed} then runs with false after a
   * name's first lookup, and with true whenever a later lookup changes its addresses.
   */
  public DnsCache(
      Function<String, Future<List<InetAddress>>> resolver,
      LongSupplier clock,
      Consumer<Boolean> changed) {
    this.resolver = resolver;
    this.clock = clock;
    this.changed = changed;
  }

  /** Returns a database's or peer's addresses in order, or null during a name's first lookup. */
  public @Nullable List<Address> addresses(Config config, Values entry) {
    List<String> hosts = hosts(config, entry);
    List<Address> found = new ArrayList<>();
    boolean complete = true;
    for (int i = 0; i < hosts.size(); i++) {
      String host = hosts.get(i);
      int port = entry.portOf(i);
      InetAddress literal = NetUtil.createInetAddressFromIpAddressString(host);
      if (literal != null || Address.isSocket(host)) {
        found.add(new Address(host, literal, port, false));
        continue;
      }
      Entry cached = entry(host, config);
      complete &= cached.answered;
      // A name's IPv4 and IPv6 addresses usually reach one server, which must not get two turns.
      boolean hasV4 = cached.addresses.stream().anyMatch(Inet4Address.class::isInstance);
      cached.addresses.forEach(
          ip -> found.add(new Address(host, ip, port, hasV4 && ip instanceof Inet6Address)));
    }
    return complete ? found : null;
  }

  private static List<String> hosts(Config config, Values entry) {
    List<String> hosts = entry.get(Settings.HOST);
    return hosts.isEmpty() ? List.of(config.get(Settings.UNIX_SOCKET_DIR)) : hosts;
  }

  /** Looks expired names up again, and forgets those that are no longer configured. */
  public void refresh(Config config) {
    long now = clock.getAsLong();
    for (String name : List.copyOf(entries.keySet())) {
      Entry entry = requireNonNull(entries.get(name));
      if (entry.asking || now - entry.expiresAt < 0) {
        continue;
      }
      if (Stream.concat(
              config.databases().stream().map(Database::values), config.peers().values().stream())
          .anyMatch(values -> values.get(Settings.HOST).contains(name))) {
        ask(name, entry, config);
      } else {
        entries.remove(name);
      }
    }
  }

  /** Makes every name due for a lookup. */
  public void expire() {
    entries.values().forEach(entry -> entry.expiresAt = clock.getAsLong());
  }

  private Entry entry(String name, Config config) {
    Entry entry = entries.get(name);
    if (entry == null) {
      entry = new Entry();
      entries.put(name, entry);
      ask(name, entry, config);
    }
    return entry;
  }

  private void ask(String name, Entry entry, Config config) {
    entry.asking = true;
    resolver
        .apply(name)
        .onComplete(
            answer -> {
              entry.asking = false;
              long ttl =
                  config
                      .get(answer.succeeded() ? Settings.DNS_MAX_TTL : Settings.DNS_NXDOMAIN_TTL)
                      .toNanos();
              boolean differs =
                  answer.succeeded()
                      && !Set.copyOf(answer.result()).equals(Set.copyOf(entry.addresses));
              if (differs) {
                entry.addresses = answer.result().stream().distinct().toList();
              } else if (answer.failed()) {
                Throwable cause = ExceptionUtils.getRootCause(answer.cause());
                LOG.warn("DNS lookup failed: {}: {}", name, Causes.of(cause));
                if (cause instanceof DnsNameResolverTimeoutException) {
                  ttl = Math.min(ttl, TIMEOUT_RETRY);
                }
              }
              entry.expiresAt = clock.getAsLong() + Math.max(MIN_TTL, ttl);
              if (differs || !entry.answered) {
                changed.accept(entry.answered);
                entry.answered = true;
              }
            });
  }

  public List<Cached> cached() {
    long now = clock.getAsLong();
    return entries.entrySet().stream()
        .map(
            each ->
                new Cached(
                    each.getKey(),
                    Math.max(0, TimeUnit.NANOSECONDS.toSeconds(each.getValue().expiresAt - now)),
                    each.getValue().addresses))
        .toList();
  }

  /** Returns the number of lookups in progress. */
  public int pending() {
    return (int) entries.values().stream().filter(entry -> entry.asking).count();
  }
}
