package io.pgfleet.node;

import io.netty.util.NetUtil;
import io.pgfleet.common.Causes;
import io.pgfleet.common.ControlLoop;
import io.pgfleet.config.Config;
import io.pgfleet.config.ConfigException;
import io.pgfleet.config.HostPort;
import io.pgfleet.config.Settings;
import io.pgfleet.endpoint.Address;
import io.pgfleet.endpoint.Resolver;
import io.pgfleet.proxy.Listener;
import io.vertx.core.Future;
import io.vertx.core.net.SocketAddress;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.UnixDomainSocketAddress;
import java.nio.channels.SocketChannel;
import java.nio.file.FileSystems;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.List;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The TCP ports and the Unix socket on which clients are taken. */
final class Ports {
  private static final Logger LOG = LoggerFactory.getLogger(Ports.class);

  private static final Path MIGRATION_SWITCH = Path.of("/proc/sys/net/ipv4/tcp_migrate_req");

  private final Config config;
  private final List<Listener> listeners;
  private final ControlLoop control;
  private final boolean takesOver;
  private volatile @Nullable Path socketFile;

  /** With {@code takesOver}, the Unix socket replaces that of a running node. */
  Ports(Config config, List<Listener> listeners, ControlLoop control, boolean takesOver) {
    this.takesOver = takesOver;
    this.config = config;
    this.listeners = listeners;
    this.control = control;
  }

  /** Opens the ports. As in PgBouncer, it fails only if none of the addresses can be bound. */
  Future<?> open(Resolver resolver) {
    if (config.get(Settings.SO_REUSEPORT) && !config.get(Settings.LISTEN_ADDR).isEmpty()) {
      warnUnlessQueueMoves();
    }
    List<Future<Boolean>> tcp =
        config.get(Settings.LISTEN_ADDR).stream()
            .map(
                host ->
                    addresses(host, resolver)
                        .compose(this::listenOnAny)
                        .otherwise(failure -> warn(host, failure)))
            .toList();
    return Future.all(tcp)
        .compose(
            all -> {
              if (!tcp.isEmpty() && tcp.stream().noneMatch(Future::result)) {
                throw new ConfigException(
                    "failed to listen on any address in listen_addr list: "
                        + config.show(Settings.LISTEN_ADDR));
              }
              return openSocket(tcp.isEmpty());
            });
  }

  Future<List<InetAddress>> addresses(String host, Resolver resolver) {
    // Java's wildcard takes both families where the machine has both.
    InetAddress literal =
        NetUtil.createInetAddressFromIpAddressString(host.equals("*") ? "0.0.0.0" : host);
    return literal != null
        ? Future.succeededFuture(List.of(literal))
        : control.when(resolver.lookUp(host));
  }

  private Future<Boolean> listenOnAny(List<InetAddress> addresses) {
    List<Future<Boolean>> each =
        addresses.stream()
            .distinct()
            .map(
                ip -> {
                  String name =
                      new HostPort(NetUtil.toAddressString(ip), config.get(Settings.LISTEN_PORT))
                          .toString();
                  return listen(
                          SocketAddress.inetSocketAddress(
                              new InetSocketAddress(ip, config.get(Settings.LISTEN_PORT))),
                          name)
                      .map(true)
                      .otherwise(failure -> warn(name, failure));
                })
            .toList();
    return Future.all(each).map(all -> each.stream().anyMatch(Future::result));
  }

  private static boolean warn(String address, Throwable failure) {
    LOG.warn("cannot listen on {}: {}", address, Causes.root(failure));
    return false;
  }

  private Future<?> listen(SocketAddress address, String name) {
    return control
        .when(
            Future.all(listeners.stream().map(listener -> listener.listen(address)).toList())
                .toCompletionStage())
        .onSuccess(all -> LOG.info("listening on {}", name));
  }

  private Future<?> openSocket(boolean required) {
    String folder = config.get(Settings.UNIX_SOCKET_DIR);
    if (folder.isEmpty()) {
      return required
          ? Future.failedFuture(
              new ConfigException("nowhere to listen on: set listen_addr or unix_socket_dir"))
          : Future.succeededFuture();
    }
    String path = Address.socketPath(folder, config.get(Settings.LISTEN_PORT));
    String bound = takesOver ? path + ".new" : path;
    Path file = folder.startsWith("@") ? null : Path.of(bound);
    if (file != null && Files.exists(file) && isAnswered(file)) {
      throw new ConfigException("unix socket is in use, cannot continue");
    }
    String name = "unix:" + path.replace('\0', '@');
    return listen(SocketAddress.domainSocketAddress(bound), name)
        .recover(
            failure ->
                Future.failedFuture(
                    new ConfigException("cannot listen on " + name + ": " + Causes.of(failure))))
        .map(
            listening -> {
              socketFile = file;
              return file == null || (permit(file) && moveIntoPlace(file, Path.of(path)));
            });
  }

  /** A rename replaces another node's socket with no moment at which a client finds none. */
  private boolean moveIntoPlace(Path bound, Path place) {
    try {
      socketFile = Files.move(bound, place, StandardCopyOption.ATOMIC_MOVE);
      return true;
    } catch (IOException e) {
      throw new ConfigException("cannot take over the Unix socket: " + Causes.of(e));
    }
  }

  /** Returns whether a process answers on the socket, and removes the file if none does. */
  private static boolean isAnswered(Path file) {
    try (SocketChannel other = SocketChannel.open(UnixDomainSocketAddress.of(file))) {
      return other.isConnected();
    } catch (IOException e) {
      return !file.toFile().delete();
    }
  }

  private boolean permit(Path file) {
    String group = config.get(Settings.UNIX_SOCKET_GROUP);
    try {
      if (!group.isEmpty()) {
        Files.setAttribute(
            file,
            "posix:group",
            FileSystems.getDefault()
                .getUserPrincipalLookupService()
                .lookupPrincipalByGroupName(group));
      }
      Files.setAttribute(file, "unix:mode", config.get(Settings.UNIX_SOCKET_MODE));
      return true;
    } catch (IOException e) {
      throw config.error(
          Settings.UNIX_SOCKET_GROUP,
          "cannot give the Unix socket its group and mode: " + Causes.of(e));
    }
  }

  /** Completes when every connection that was accepted is on its way to its loop. */
  Future<?> closeTcp() {
    return control
        .when(
            Future.join(listeners.stream().map(Listener::stopAccepting).toList())
                .toCompletionStage())
        .andThen(closed -> listeners.forEach(Listener::stopListening));
  }

  /** Linux resets the connections queued at a closing socket, unless it may migrate them. */
  private void warnUnlessQueueMoves() {
    try {
      if (Files.readString(MIGRATION_SWITCH).strip().equals("1")) {
        return;
      }
    } catch (IOException e) {
      LOG.debug("cannot read {}: {}", MIGRATION_SWITCH, Causes.of(e));
    }
    LOG.warn(
        "so_reuseport is on and net.ipv4.tcp_migrate_req (Linux 5.14) is not: a connection that"
            + " arrives just as this node closes its port will be reset");
  }

  /** Forgets the Unix socket's file, which is now the successor's. */
  void leaveSocket() {
    socketFile = null;
  }

  void removeSocket() {
    Path file = socketFile;
    if (file != null && !file.toFile().delete()) {
      LOG.debug("could not remove {}", file);
    }
  }
}
