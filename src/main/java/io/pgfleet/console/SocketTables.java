package io.pgfleet.console;

import io.netty.util.NetUtil;
import io.pgfleet.proxy.server.SocketView;
import io.vertx.core.Future;
import java.net.InetSocketAddress;
import java.time.Instant;
import java.time.ZoneId;
import java.time.format.DateTimeFormatter;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.function.Function;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** The tables that list connections. */
record SocketTables(Snapshots snapshots) {
  private static final DateTimeFormatter TIME =
      DateTimeFormatter.ofPattern("yyyy-MM-dd HH:mm:ss zzz", Locale.US)
          .withZone(ZoneId.systemDefault());

  List<Table> all() {
    TableLayout<SocketView> sockets =
        layout(view -> (view.server() ? "sv_" : "cl_") + view.state().replace("new", "login"))
            .int4("recv_pos", SocketView::buffered)
            .int4("pkt_pos", view -> 0)
            .int4("pkt_remain", view -> 0)
            .int4("send_pos", view -> 0)
            .int4("send_remain", view -> 0)
            .int4("pkt_avail", SocketView::buffered)
            .int4("send_avail", view -> 0);
    return List.of(
        Table.of(
                "CLIENTS",
                layout(SocketView::state),
                snapshots::clients,
                views -> sorted(views.stream().filter(view -> !view.state().equals("login"))))
            .inFleet(FleetForm.LISTED),
        Table.of(
                "SERVERS",
                layout(SocketView::state),
                snapshots::servers,
                views -> sorted(views.filter(SocketTables::isOpen)))
            .inFleet(FleetForm.LISTED),
        Table.of("SOCKETS", sockets, this::both, SocketTables::sorted),
        Table.of(
            "ACTIVE_SOCKETS",
            sockets,
            this::both,
            views -> sorted(views.filter(view -> view.buffered() > 0))));
  }

  private static boolean isOpen(SocketView view) {
    return !view.state().equals("closing");
  }

  private Future<Stream<SocketView>> both() {
    return snapshots
        .clients()
        .compose(
            clients -> snapshots.servers().map(servers -> Stream.concat(clients.stream(), servers)))
        .map(views -> views.filter(SocketTables::isOpen));
  }

  private static List<SocketView> sorted(Stream<SocketView> views) {
    return views
        .sorted(
            Comparator.comparing(SocketView::database)
                .thenComparing(SocketView::user)
                .thenComparingLong(SocketView::id))
        .toList();
  }

  private static TableLayout<SocketView> layout(Function<SocketView, @Nullable String> state) {
    return new TableLayout<SocketView>()
        .text("type", view -> view.server() ? "S" : "C")
        .text("user", SocketView::user)
        .text("database", SocketView::database)
        .text("replication", SocketView::replication)
        .text("state", state)
        .text("addr", view -> host(view.remote()))
        .int4("port", view -> port(view.remote(), view))
        .text("local_addr", view -> host(view.local()))
        .int4("local_port", view -> port(view.local(), view))
        .text("connect_time", view -> time(view.connectedAt()))
        .text("request_time", view -> time(view.requestAt()))
        .int4("wait", view -> view.waitNanos() / 1_000_000_000)
        .int4("wait_us", view -> view.waitNanos() / 1000 % 1_000_000)
        .flag("close_needed", SocketView::closeNeeded)
        .text("ptr", view -> pointer(view.id()))
        .text("link", view -> view.link() == 0 ? "" : pointer(view.link()))
        .int4("remote_pid", SocketView::pid)
        .text("tls", SocketView::tls)
        .text("application_name", SocketView::application)
        .int4("prepared_statements", SocketView::statements)
        .int4("id", SocketView::id);
  }

  static String time(long epochMillis) {
    return TIME.format(Instant.ofEpochMilli(epochMillis));
  }

  private static String pointer(long id) {
    return "0x" + Long.toHexString(id);
  }

  static String host(@Nullable InetSocketAddress address) {
    return address == null ? "unix" : NetUtil.toAddressString(address.getAddress());
  }

  private static int port(@Nullable InetSocketAddress address, SocketView view) {
    return address == null ? view.socketPort() : address.getPort();
  }
}
