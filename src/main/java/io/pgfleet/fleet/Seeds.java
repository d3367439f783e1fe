package io.pgfleet.fleet;

import static java.util.Objects.requireNonNull;

import io.netty.util.NetUtil;
import io.pgfleet.common.Causes;
import io.pgfleet.config.Config;
import io.pgfleet.config.HostPort;
import io.pgfleet.config.Settings;
import io.pgfleet.endpoint.Resolver;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Where the settings say that other members are. */
final class Seeds {
  private static final Logger LOG = LoggerFactory.getLogger(Seeds.class);
  private static final int LOOKUP_SECONDS = 3;

  /**
   * The addresses at one moment. A name without an answer gives none.
   *
   * @param inDns those of {@code cluster_dns}
   */
  record Found(Set<String> all, Set<String> inDns) {}

  private final List<HostPort> members;
  private final List<HostPort> service;
  private final Resolver resolver;

  Seeds(Config config, Resolver resolver) {
    this.resolver = resolver;
    List<HostPort> own = config.get(Settings.CLUSTER_LISTEN);
    // With two addresses, the node that this one replaces is at the other.
    members =
        Stream.concat(
                config.get(Settings.CLUSTER_MEMBERS).stream(),
                own.size() > 1 ? own.stream() : Stream.empty())
            .toList();
    String name = config.get(Settings.CLUSTER_DNS);
    service =
        name.isEmpty()
            ? List.of()
            : List.of(new HostPort(name, config.get(Settings.CLUSTER_LISTEN).get(0).port()));
  }

  /** Looks up every name again, all at once. The result never fails. */
  CompletableFuture<Found> find() {
    return texts(members)
        .thenCombine(texts(service), (named, listed) -> new Found(union(named, listed), listed));
  }

  private CompletableFuture<Set<String>> texts(List<HostPort> places) {
    return places.stream()
        .map(
            place ->
                addresses(place)
                    .thenApply(
                        found -> found.stream().map(Seeds::text).collect(Collectors.toSet())))
        .reduce(
            CompletableFuture.completedFuture(Set.of()),
            (some, more) -> some.thenCombine(more, Seeds::union));
  }

  private static Set<String> union(Set<String> some, Set<String> more) {
    return Stream.concat(some.stream(), more.stream()).collect(Collectors.toSet());
  }

  CompletableFuture<List<InetSocketAddress>> addresses(HostPort place) {
    InetAddress literal = NetUtil.createInetAddressFromIpAddressString(place.host());
    CompletableFuture<List<InetAddress>> found =
        literal != null
            ? CompletableFuture.completedFuture(List.of(literal))
            : resolver.lookUp(place.host()).orTimeout(LOOKUP_SECONDS, TimeUnit.SECONDS);
    return found
        .thenApply(
            ips ->
                ips.stream()
                    .map(ip -> socket(text(new InetSocketAddress(ip, place.port()))))
                    .toList())
        .exceptionally(
            failure -> {
              LOG.debug("no address for the cluster's {}: {}", place.host(), Causes.root(failure));
              return List.of();
            });
  }

  static String text(InetSocketAddress address) {
    return new HostPort(NetUtil.toAddressString(address.getAddress()), address.getPort())
        .toString();
  }

  /** The reverse of {@link #text}. It looks nothing up, and carries no name. */
  static InetSocketAddress socket(String text) {
    HostPort place = HostPort.parse(text);
    return new InetSocketAddress(
        requireNonNull(NetUtil.createInetAddressFromIpAddressString(place.host())), place.port());
  }
}
