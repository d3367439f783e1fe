package io.pgfleet.console;

import io.netty.buffer.PooledByteBufAllocator;
import io.netty.util.NetUtil;
import io.pgfleet.common.ControlLoop;
import io.pgfleet.common.Version;
import io.pgfleet.endpoint.DnsCache;
import io.pgfleet.memory.Area;
import io.pgfleet.memory.MemoryAccount;
import io.pgfleet.pool.Pools;
import io.pgfleet.proxy.Proxy;
import io.pgfleet.proxy.client.ClientCounts;
import io.pgfleet.proxy.client.SessionStateUsage;
import io.vertx.core.Future;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Collectors;

/** The tables about the process itself. */
record ProcessTables(
    ControlLoop control, Proxy proxy, Pools pools, DnsCache dns, SettingTables settings) {
  private record Memory(String name, long used, long total) {}

  private record Counts(
      SettingTables.Usage usage,
      ClientCounts clients,
      int peerPools,
      int dnsNames,
      int dnsQueries) {}

  List<Table> all() {
    TableLayout<DnsCache.Cached> hosts =
        new TableLayout<DnsCache.Cached>()
            .text("hostname", DnsCache.Cached::name)
            .int8("ttl", DnsCache.Cached::secondsLeft)
            .text(
                "addrs",
                host ->
                    host.addresses().stream()
                        .map(ip -> NetUtil.toAddressString(ip) + ":0")
                        .collect(Collectors.joining(",")));
    // In kibibytes, so that the counts fit the columns' type.
    TableLayout<Memory> memory =
        new TableLayout<Memory>()
            .text("name", Memory::name)
            .int4("size", area -> 1024)
            .int4("used", area -> area.used / 1024)
            .int4("free", area -> (area.total - area.used) / 1024)
            .int4("memtotal", area -> Math.min(Integer.MAX_VALUE, area.total));
    // A cancel request goes to its peer on a connection of its own, at once.
    TableLayout<Map.Entry<Integer, Integer>> peerPools =
        new TableLayout<Map.Entry<Integer, Integer>>()
            .int4("peer_id", Map.Entry::getKey)
            .int4("cl_active_cancel_req", Map.Entry::getValue)
            .int4("cl_waiting_cancel_req", peer -> 0)
            .int4("sv_active_cancel", Map.Entry::getValue)
            .int4("sv_login", peer -> 0);
    return List.of(
        Table.of(
            "VERSION",
            new TableLayout<String>().text("version", text -> text),
            () -> List.of(Version.FULL)),
        Table.of(
            "STATE",
            new TableLayout<Map.Entry<String, Boolean>>()
                .text("key", Map.Entry::getKey)
                .text("value", row -> row.getValue() ? "yes" : "no"),
            this::state),
        Table.of(
            "LISTS",
            new TableLayout<Map.Entry<String, Integer>>()
                .text("list", Map.Entry::getKey)
                .int4("items", Map.Entry::getValue),
            this::counts,
            ProcessTables::lists),
        Table.offLoop("HAZARDS", hazards(), () -> proxy.stateUsage.rows())
            .inFleet(FleetForm.mergedBy("database", "user", "application_name", "kind")),
        Table.offLoop("MEM", memory, ProcessTables::memory),
        Table.of(
            "PEER_POOLS", peerPools, () -> new TreeMap<>(proxy.cancels.forwarding()).entrySet()),
        Table.of("DNS_HOSTS", hosts, dns::cached).inFleet(FleetForm.LISTED),
        Table.of(
            "DNS_ZONES",
            new TableLayout<String>()
                .text("zonename", zone -> zone)
                .int8("serial", zone -> null)
                .int4("count", zone -> 0),
            List::of));
  }

  private static TableLayout<Map.Entry<SessionStateUsage.Key, SessionStateUsage.Usage>> hazards() {
    return new TableLayout<Map.Entry<SessionStateUsage.Key, SessionStateUsage.Usage>>()
        .text("database", row -> row.getKey().database())
        .text("user", row -> row.getKey().user())
        .text("application_name", row -> row.getKey().application())
        .text("kind", row -> row.getKey().kind().toString())
        .int8("count", row -> row.getValue().count())
        .int4("pinned", row -> row.getValue().pinned());
  }

  private List<Map.Entry<String, Boolean>> state() {
    boolean paused = pools.flags().allPaused();
    return List.of(
        Map.entry("active", !paused), Map.entry("paused", paused), Map.entry("suspended", false));
  }

  private Future<Counts> counts() {
    return control
        .when(proxy.clientCounts())
        .compose(
            clients ->
                settings
                    .usage()
                    .map(
                        usage ->
                            new Counts(
                                usage,
                                clients,
                                proxy.cancels.forwarding().size(),
                                dns.cached().size(),
                                dns.pending())));
  }

  private static List<Map.Entry<String, Integer>> lists(Counts counts) {
    SettingTables.Usage usage = counts.usage;

    return List.of(
        Map.entry("databases", SettingTables.databaseCount(usage)),
        Map.entry("users", SettingTables.userCount(usage)),
        Map.entry("peers", usage.config().peers().size()),
        Map.entry("pools", usage.servers().pools().size() + 1),
        Map.entry("peer_pools", counts.peerPools),
        Map.entry("free_clients", 0),
        Map.entry("used_clients", counts.clients.connected()),
        Map.entry("login_clients", counts.clients.loggingIn()),
        Map.entry("free_servers", 0),
        Map.entry("used_servers", usage.servers().total()),
        Map.entry("dns_names", counts.dnsNames),
        Map.entry("dns_zones", 0),
        Map.entry("dns_queries", counts.dnsQueries),
        Map.entry("dns_pending", counts.dnsQueries));
  }

  private static List<Memory> memory() {
    Runtime runtime = Runtime.getRuntime();
    MemoryAccount account = MemoryAccount.NODE;
    PooledByteBufAllocator buffers = PooledByteBufAllocator.DEFAULT;
    return List.of(
        new Memory("heap", runtime.totalMemory() - runtime.freeMemory(), runtime.totalMemory()),
        new Memory("buffers", buffers.pinnedDirectMemory(), buffers.metric().usedDirectMemory()),
        new Memory("client_heap", account.used(Area.HEAP), account.limit(Area.HEAP)),
        new Memory("client_buffers", account.used(Area.DIRECT), account.limit(Area.DIRECT)));
  }
}
