package io.pgfleet.endpoint;

import io.netty.channel.EventLoop;
import io.netty.channel.MultiThreadIoEventLoopGroup;
import io.netty.channel.nio.NioIoHandler;
import io.netty.channel.socket.nio.NioDatagramChannel;
import io.netty.channel.socket.nio.NioSocketChannel;
import io.netty.resolver.DefaultHostsFileEntriesResolver;
import io.netty.resolver.ResolvedAddressTypes;
import io.netty.resolver.dns.DnsNameResolver;
import io.netty.resolver.dns.DnsNameResolverBuilder;
import io.netty.resolver.dns.NoopDnsCache;
import io.netty.resolver.dns.NoopDnsCnameCache;
import io.netty.resolver.dns.SequentialDnsServerAddressStreamProvider;
import io.netty.util.NetUtil;
import io.netty.util.concurrent.DefaultThreadFactory;
import io.pgfleet.config.Config;
import io.pgfleet.config.Line;
import io.pgfleet.config.Settings;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** Looks names up in the hosts file and in DNS, with no cache. Its thread starts on first use. */
public final class Resolver {
  private static final int QUERY_TIMEOUT_MILLIS = 2000;
  private static final int DNS_PORT = 53;

  private final List<InetSocketAddress> servers = new ArrayList<>();
  private List<String> searchDomains = List.of();
  private int dots = 1;
  private @Nullable EventLoop loop;

  /**
   * Reads {@code resolv_conf}, if it is set; otherwise Netty reads the system's file. Netty's
   * parser cannot read ours: it silently skips both bad lines and {@code address:port}, and it
   * takes the search domains and {@code ndots} only from the system's file.
   */
  public Resolver(Config config) {
    String file = config.get(Settings.RESOLV_CONF);
    if (file.isEmpty()) {
      return;
    }
    for (Line line : Line.readAll(file, ";#", config.place(Settings.RESOLV_CONF))) {
      List<String> words = List.of(line.text().replaceFirst("[;#].*", "").split("\\s+"));
      List<String> rest = words.subList(1, words.size());
      switch (words.get(0).toLowerCase(Locale.ROOT)) {
        case "nameserver" -> rest.forEach(server -> servers.add(server(server, line)));
        case "search" -> search(rest);
        case "domain" -> search(rest.stream().limit(1).toList());
        default ->
            rest.stream()
                .filter(option -> option.matches("ndots:\\d{1,2}"))
                .forEach(option -> dots = Integer.parseInt(option.substring(6)));
      }
    }
    if (servers.isEmpty()) {
      throw config.error(Settings.RESOLV_CONF, "\"" + file + "\" has no nameserver line");
    }
  }

  /** As in libc, each line replaces the earlier domains, unless it names none. */
  private void search(List<String> domains) {
    if (!domains.isEmpty()) {
      searchDomains = domains;
    }
  }

  private static InetSocketAddress server(String text, Line line) {
    InetAddress bare = NetUtil.createInetAddressFromIpAddressString(text);
    int colon = text.lastIndexOf(':');
    InetAddress withPort =
        colon > 0 ? NetUtil.createInetAddressFromIpAddressString(text.substring(0, colon)) : null;
    if (bare != null) {
      return new InetSocketAddress(bare, DNS_PORT);
    }
    if (withPort == null
        || !text.substring(colon + 1).matches("\\d{1,5}")
        || Integer.parseInt(text.substring(colon + 1)) > 65_535) {
      throw line.error("a nameserver is an IP address, with or without a port");
    }
    return new InetSocketAddress(withPort, Integer.parseInt(text.substring(colon + 1)));
  }

  /** Looks up a name's IPv4 and IPv6 addresses. The future completes on the resolver's thread. */
  public synchronized CompletableFuture<List<InetAddress>> lookUp(String name) {
    if (loop == null) {
      loop =
          new MultiThreadIoEventLoopGroup(
                  1, new DefaultThreadFactory("dns", true), NioIoHandler.newFactory())
              .next();
    }
    EventLoop own = loop;
    return CompletableFuture.supplyAsync(() -> ask(own, name), own).thenCompose(answer -> answer);
  }

  /** Builds a new resolver for each lookup, to reread the hosts file and use a new source port. */
  private CompletableFuture<List<InetAddress>> ask(EventLoop own, String name) {
    DnsNameResolverBuilder builder =
        new DnsNameResolverBuilder(own)
            .datagramChannelType(NioDatagramChannel.class)
            .socketChannelType(NioSocketChannel.class)
            .resolveCache(NoopDnsCache.INSTANCE)
            .cnameCache(NoopDnsCnameCache.INSTANCE)
            .hostsFileEntriesResolver(new DefaultHostsFileEntriesResolver())
            .resolvedAddressTypes(ResolvedAddressTypes.IPV4_PREFERRED)
            .queryTimeoutMillis(QUERY_TIMEOUT_MILLIS);
    if (!servers.isEmpty()) {
      builder
          .nameServerProvider(new SequentialDnsServerAddressStreamProvider(servers))
          .searchDomains(searchDomains)
          .ndots(dots);
    }
    DnsNameResolver resolver = builder.build();
    CompletableFuture<List<InetAddress>> answer = new CompletableFuture<>();
    io.netty.util.concurrent.Future<List<InetAddress>> lookup = resolver.resolveAll(name);
    lookup.addListener(
        done -> {
          resolver.close();
          if (lookup.isSuccess()) {
            answer.complete(lookup.getNow());
          } else {
            answer.completeExceptionally(lookup.cause());
          }
        });
    return answer;
  }
}
