package io.pgfleet.proxy;

import io.netty.channel.Channel;
import io.pgfleet.config.Config;
import io.pgfleet.config.Settings;
import io.pgfleet.endpoint.Address;
import io.pgfleet.net.BufferedSocket;
import io.pgfleet.net.Sockets;
import io.pgfleet.pool.CloseReason;
import io.pgfleet.pool.Pools;
import io.pgfleet.proxy.client.ClientLoop;
import io.pgfleet.proxy.login.ProxyHeaderPhase;
import io.vertx.core.Future;
import io.vertx.core.Promise;
import io.vertx.core.VerticleBase;
import io.vertx.core.net.NetClient;
import io.vertx.core.net.NetClientOptions;
import io.vertx.core.net.NetServer;
import io.vertx.core.net.NetServerOptions;
import io.vertx.core.net.NetSocket;
import java.net.InetSocketAddress;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;

/** The verticle of one event loop: it accepts clients, connects to servers, and keeps the time. */
public final class Listener extends VerticleBase implements Pools.Loop {
  private static final long SWEEP_MILLIS = 200;

  private final ClientLoop loop;
  private final List<NetServer> tcpServers = new ArrayList<>();

  /** The listening TCP sockets through which a client has come. */
  private final Set<Channel> acceptors = ConcurrentHashMap.newKeySet();

  /**
   * One network client for each {@code tcp_socket_buffer}. They are kept in a field, since Vert.x
   * closes a client that nothing refers to.
   */
  private final Map<Integer, NetClient> netClients = new HashMap<>();

  Listener(ClientLoop loop) {
    this.loop = loop;
  }

  @Override
  public Future<?> start() {
    loop.start(Sockets.loopOf(context), this::connect);
    vertx.setPeriodic(SWEEP_MILLIS, timer -> loop.sweep());
    return Future.succeededFuture();
  }

  @Override
  public Future<?> stop() {
    loop.disconnect(client -> true, CloseReason.SHUTTING_DOWN.closeCause());
    return Future.succeededFuture();
  }

  /** Takes a share of the clients of an address. */
  public Future<Void> listen(io.vertx.core.net.SocketAddress address) {
    Promise<Void> listening = Promise.promise();
    Config config = loop.proxy.config();
    context.runOnContext(
        now -> {
          NetServerOptions options =
              new NetServerOptions()
                  .setAcceptBacklog(config.get(Settings.LISTEN_BACKLOG))
                  .setReusePort(address.isInetSocket() && config.get(Settings.SO_REUSEPORT));
          if (config.get(Settings.TCP_SOCKET_BUFFER) > 0) {
            options.setReceiveBufferSize(config.get(Settings.TCP_SOCKET_BUFFER));
          }
          NetServer server = vertx.createNetServer(options).connectHandler(this::accept);
          if (address.isInetSocket()) {
            tcpServers.add(server);
          }
          Future.<Void>succeededFuture()
              .compose(start -> server.listen(address))
              .<Void>mapEmpty()
              .onComplete(listening);
        });
    return listening.future();
  }

  private void accept(NetSocket accepted) {
    Channel acceptor = Sockets.channelOf(accepted).parent();
    if (acceptor.localAddress() instanceof InetSocketAddress) {
      acceptors.add(acceptor);
    }
    loop.accept(Sockets.take(accepted, loop.proxy.config()), ProxyHeaderPhase::ifExpected);
  }

  /**
   * To be done on every listener before {@link #stopListening}. Vert.x takes its loops away before
   * it closes a port, and drops the connections that it accepts in between.
   */
  public Future<?> stopAccepting() {
    return Future.join(acceptors.stream().map(Listener::close).toList());
  }

  private static Future<Void> close(Channel acceptor) {
    Promise<Void> closed = Promise.promise();
    acceptor.close().addListener(done -> closed.complete());
    return closed.future();
  }

  /** Closes the TCP ports, and keeps the clients that came through them. */
  public void stopListening() {
    context.runOnContext(
        now -> {
          tcpServers.forEach(server -> server.shutdown(365, TimeUnit.DAYS));
          tcpServers.clear();
        });
  }

  @Override
  public void execute(Runnable task) {
    loop.execute(task);
  }

  @Override
  public void schedule(Runnable task, long nanos) {
    loop.schedule(task, nanos);
  }

  @Override
  public boolean isCurrent() {
    return loop.isCurrent();
  }

  private void connect(
      Address address, Consumer<BufferedSocket> connected, Consumer<Throwable> failed) {
    context.runOnContext(
        now ->
            Future.<Void>succeededFuture()
                .compose(start -> netClient().connect(address.socket()))
                .onSuccess(socket -> connected.accept(Sockets.take(socket, loop.proxy.config())))
                .onFailure(failed::accept));
  }

  /** A receive buffer that shrinks after the handshake stalls the stream, so it is set before. */
  private NetClient netClient() {
    return netClients.computeIfAbsent(
        loop.proxy.config().get(Settings.TCP_SOCKET_BUFFER),
        bytes ->
            vertx.createNetClient(
                new NetClientOptions()
                    .setConnectTimeout(0)
                    .setReceiveBufferSize(bytes > 0 ? bytes : -1)));
  }
}
