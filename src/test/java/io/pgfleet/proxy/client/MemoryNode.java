package io.pgfleet.proxy.client;

import static org.assertj.core.api.Assertions.assertThat;

import io.netty.buffer.ByteBufUtil;
import io.pgfleet.config.Config;
import io.pgfleet.fixture.Script;
import io.pgfleet.fixture.Wire;
import io.pgfleet.net.MemoryChannel;
import io.pgfleet.node.OneLoop;
import io.pgfleet.pool.OfflinePools;
import io.pgfleet.pool.Pools;
import io.pgfleet.proxy.LoneHost;
import io.pgfleet.proxy.login.ProxyHeaderPhase;
import io.pgfleet.proxy.server.LoadedConfig;
import io.pgfleet.proxy.server.PoolServers;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import org.apache.commons.lang3.ArrayUtils;

/**
 * A node's real query path on channels in memory, with a clock that only the test moves. Nothing in
 * it waits, so a test can put every race in a fixed order.
 */
final class MemoryNode implements Pools.Loop, AutoCloseable {
  /** A client of the database {@code app}. */
  final class Client {
    private final MemoryChannel channel = new MemoryChannel();
    private byte[] key;

    Client send(Script script) {
      return write(script.bytes());
    }

    Client write(byte[] bytes) {
      channel.receive(bytes);
      settle();
      return this;
    }

    Client query(String sql) {
      return send(new Script().query(sql));
    }

    /**
     * Returns the replies that have arrived since the last call, and then "closed" if the node has
     * closed.
     */
    List<String> replies() {
      List<String> lines = new ArrayList<>(Wire.lines(takeBytes()));
      if (!channel.isActive()) {
        lines.add("closed");
      }
      return lines;
    }

    byte[] takeBytes() {
      return ByteBufUtil.getBytes(channel.written().readSlice(channel.written().readableBytes()));
    }

    void cancel() {
      proxy.cancels.deliver(key);
      settle();
    }

    void hangUp() {
      channel.hangUp();
      settle();
    }
  }

  /** The backends that have logged in, in order. Each one's process id is its index. */
  final List<ScriptedServer> servers = new ArrayList<>();

  /**
   * The backends that a cancel request has named, and the connections on which those requests came.
   */
  final List<ScriptedServer> cancelled = new ArrayList<>();

  final List<ScriptedServer> cancelConnections = new ArrayList<>();
  final Pools pools;
  private final MemoryChannel timers = new MemoryChannel();
  private final List<Client> clients = new ArrayList<>();
  private final List<ScriptedServer> sockets = new ArrayList<>();
  private final ProxyContext proxy;
  private final ClientLoop loop;
  private long now;

  /** The pool has one connection in transaction mode, unless the settings say otherwise. */
  MemoryNode(String... settings) {
    Config config =
        OneLoop.config(
            "host=127.0.0.1 user=alice",
            ArrayUtils.addAll(
                new String[] {
                  "auth_type=any",
                  "pool_mode=transaction",
                  "default_pool_size=1",
                  "session_state=off",
                  "server_tls_sslmode=disable"
                },
                settings));
    proxy =
        new ProxyContext(
            LoadedConfig.of(config, Map.of(), List.of()),
            1,
            1,
            new LoneHost(this::pools),
            () -> now);
    loop = proxy.loops.get(0);
    pools =
        new OfflinePools(config, this, List.of(this), () -> now, key -> new PoolServers(proxy, key))
            .pools;
    loop.start(
        timers.eventLoop(),
        (address, connected, failed) ->
            execute(
                () -> {
                  ScriptedServer server = new ScriptedServer(this);
                  sockets.add(server);
                  connected.accept(server.channel.socket);
                }));
  }

  private Pools pools() {
    return pools;
  }

  int loggedIn(ScriptedServer server) {
    servers.add(server);
    return servers.size() - 1;
  }

  void cancelled(ScriptedServer connection, int pid) {
    cancelConnections.add(connection);
    cancelled.add(servers.get(pid));
  }

  /** Returns the backend that logged in last. */
  ScriptedServer server() {
    return servers.get(servers.size() - 1);
  }

  Client connect(String... parameters) {
    Client client = new Client();
    clients.add(client);
    loop.accept(client.channel.socket, ProxyHeaderPhase::ifExpected);
    client.write(Wire.startup(Wire.V3_0, "app", "alice", parameters));
    assertThat(client.replies()).endsWith("Z I");
    client.key =
        loop.clients(database -> true).stream()
            .filter(each -> each.connection().socket.equals(client.channel.socket))
            .findAny()
            .orElseThrow()
            .key();
    return client;
  }

  /** Runs everything that can run without time passing. */
  void settle() {
    boolean busy = true;
    for (int round = 0; busy; round++) {
      assertThat(round).as("rounds without coming to rest").isLessThan(10_000);
      busy = timers.step();
      for (Client client : List.copyOf(clients)) {
        busy |= client.channel.step();
      }
      for (ScriptedServer server : List.copyOf(sockets)) {
        busy |= server.step();
      }
    }
  }

  /** Lets time pass, with a sweep and a plan every 100 ms. */
  void advance(long millis) {
    for (long passed = 1; passed <= millis; passed++) {
      now += TimeUnit.MILLISECONDS.toNanos(1);
      timers.advanceTimeBy(1, TimeUnit.MILLISECONDS);
      if (passed % 100 == 0) {
        loop.sweep();
        pools.planAll();
      }
      settle();
    }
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
    return true;
  }

  @Override
  public void close() {
    clients.forEach(Client::hangUp);
    List.copyOf(sockets).forEach(ScriptedServer::hangUp);
    assertThat(loop.connections).isEmpty();
  }
}
