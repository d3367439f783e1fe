package io.pgfleet.proxy.client;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufUtil;
import io.netty.buffer.Unpooled;
import io.pgfleet.pool.CloseCause;
import io.pgfleet.pool.CloseReason;
import io.pgfleet.pool.Pool;
import io.pgfleet.pool.Slot;
import io.pgfleet.pool.Waiter;
import io.pgfleet.protocol.SessionStateQuery;
import io.pgfleet.proxy.server.PoolServers;
import io.pgfleet.proxy.server.ServerConnection;
import io.pgfleet.proxy.server.ServerHolder;
import io.pgfleet.wire.Backend;
import io.pgfleet.wire.Frames;
import java.time.Duration;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** A pool's one listening connection, and the clients that it listens for. It lives on one loop. */
final class NotificationListener extends Waiter implements ServerHolder {
  private static final Duration WATCH = Duration.ofMillis(100);

  /** A run of notifications ends at this size. */
  private static final int RUN_BYTES = 8 << 10;

  /** The channels that a client wants, and a number by which it knows the answer. */
  record Request(Set<String> channels, long number) {}

  /** A channel's clients. Their grouping by event loop is cached until they change. */
  private static final class Subscribers {
    final Set<Subscription> clients = new HashSet<>();
    @Nullable Map<ClientLoop, List<Subscription>> byLoop;
  }

  private final Pool pool;
  private final ClientLoop home;
  private final Map<Subscription, Set<String>> subscribed = new HashMap<>();
  private final Map<String, Subscribers> audiences = new HashMap<>();
  private final ByteBuf run = Unpooled.buffer();
  private String runChannel = "";
  private Map<Subscription, Request> asked = new HashMap<>();
  private Map<Subscription, Request> applying = Map.of();
  private volatile @Nullable ServerConnection server;
  private boolean started;
  private boolean busy;
  private boolean endingRun;

  private NotificationListener(Pool pool, ClientLoop home) {
    this.pool = pool;
    this.home = home;
  }

  /** The pool's listener. It lives on the loop of the first client that needs it. */
  static NotificationListener of(Pool pool, ClientLoop asking) {
    return (NotificationListener)
        PoolServers.of(pool).listener(() -> new NotificationListener(pool, asking));
  }

  /** Sets a client's channels. Any thread may call it. */
  void set(Subscription client, Request request) {
    home.execute(
        () -> {
          if (!started && request.channels.isEmpty()) {
            client.confirm(request.number);
            return;
          }
          asked.put(client, request);
          if (!started) {
            started = true;
            busy = true;
            pool.setAside(1);
            pool.lane(home.index).acquire(this, home.nanoTime());
          }
          proceed();
        });
  }

  /** Whether it has its connection. Any thread may call it. */
  boolean isListening() {
    return server != null;
  }

  @Override
  protected void serve(Slot slot, long now) {
    ServerConnection own = (ServerConnection) slot;
    server = own;
    own.heldBy(this);
    own.internalQueries.discardAll(() -> listenOn(own), () -> {});
    watch(own);
  }

  /** Starts listening on this connection, which receives all notifications in UTF-8. */
  private void listenOn(ServerConnection own) {
    own.internalQueries.markUsed();
    own.protocol().channels().divertTo(this::heard);
    own.internalQueries.runOrClose(
        own.protocol().ask("SET client_encoding = 'UTF8'"),
        "LISTEN failed",
        () -> {
          busy = false;
          proceed();
        });
  }

  @Override
  public void serverLost(CloseCause why, boolean untouched) {
    end(CloseReason.LISTENER_LOST.closeCause());
  }

  private void watch(ServerConnection own) {
    if (own.equals(server) && own.mustGo()) {
      own.close(requireNonNullElse(own.dueCloseCause(), CloseReason.PAUSED.closeCause()));
    } else if (own.equals(server)) {
      home.after(WATCH, () -> watch(own));
    }
  }

  /**
   * Every change takes a round trip, even one that needs no command. What was committed before it
   * has then gone to the old audience, and what is committed after the client is told goes to the
   * new.
   */
  private void proceed() {
    ServerConnection own = server;
    if (own == null || busy || asked.isEmpty()) {
      return;
    }
    busy = true;
    applying = asked;
    asked = new HashMap<>();
    Set<String> added =
        applying.values().stream()
            .flatMap(request -> request.channels.stream())
            .filter(channel -> !audiences.containsKey(channel))
            .collect(Collectors.toSet());
    own.internalQueries.runOrClose(
        own.protocol().ask(SessionStateQuery.commands("LISTEN", added)),
        "LISTEN failed",
        () -> {
          Set<String> unwanted = new HashSet<>();
          endRun();
          applying.forEach((client, request) -> apply(client, request, unwanted));
          applying = Map.of();
          unwanted.removeAll(audiences.keySet());
          if (unwanted.isEmpty()) {
            rest(own);
            return;
          }
          own.internalQueries.runOrClose(
              own.protocol().ask(SessionStateQuery.commands("UNLISTEN", unwanted)),
              "UNLISTEN failed",
              () -> rest(own));
        });
  }

  private void apply(Subscription client, Request request, Set<String> unwanted) {
    Set<String> before = subscribed.getOrDefault(client, Set.of());
    for (String channel : before) {
      if (!request.channels.contains(channel)) {
        Subscribers audience = requireNonNull(audiences.get(channel));
        audience.clients.remove(client);
        audience.byLoop = null;
        if (audience.clients.isEmpty()) {
          audiences.remove(channel);
          unwanted.add(channel);
        }
      }
    }
    for (String channel : request.channels) {
      Subscribers audience = audiences.computeIfAbsent(channel, name -> new Subscribers());
      if (audience.clients.add(client)) {
        audience.byLoop = null;
      }
    }
    subscribed.compute(client, (same, old) -> request.channels.isEmpty() ? null : request.channels);
    client.confirm(request.number);
  }

  private void rest(ServerConnection own) {
    busy = false;
    if (subscribed.isEmpty() && asked.isEmpty()) {
      stop();
      own.protocol().channels().divertTo(null);
      own.release();
    }
    proceed();
  }

  private void heard(ByteBuf body) {
    String channel = Frames.readText(body.slice().skipBytes(4));
    if (!channel.equals(runChannel) || run.readableBytes() + body.readableBytes() > RUN_BYTES) {
      endRun();
    }
    runChannel = channel;
    int mark = Frames.begin(run, Backend.NOTIFICATION);
    Frames.end(run.writeBytes(body), mark);
    if (!endingRun) {
      endingRun = true;
      home.execute(
          () -> {
            endingRun = false;
            endRun();
          });
    }
  }

  private void endRun() {
    Subscribers audience = audiences.get(runChannel);
    if (audience != null && run.isReadable()) {
      if (audience.byLoop == null) {
        audience.byLoop =
            audience.clients.stream().collect(Collectors.groupingBy(Subscription::loop));
      }
      NotificationRun ended =
          new NotificationRun(runChannel, ByteBufUtil.getBytes(run), audience.clients.size());
      audience.byLoop.forEach((loop, clients) -> loop.notifications.add(ended, clients));
    }
    run.clear();
  }

  @Override
  protected void refuse(CloseCause why) {
    end(why);
  }

  /** Ends the listener, and closes its clients, which would silently miss notifications. */
  private void end(CloseCause why) {
    endRun();
    Stream.of(subscribed, applying, asked)
        .forEach(clients -> clients.keySet().forEach(client -> client.lose(why)));
    subscribed.clear();
    audiences.clear();
    applying = Map.of();
    asked.clear();
    stop();
  }

  private void stop() {
    server = null;
    started = false;
    pool.setAside(-1);
  }
}
