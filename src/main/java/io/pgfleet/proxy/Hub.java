package io.pgfleet.proxy;

import static java.util.Objects.requireNonNullElse;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufUtil;
import io.pgfleet.pool.Pool;
import io.pgfleet.pool.Slot;
import io.pgfleet.pool.Waiter;
import io.pgfleet.session.Inquest;
import io.pgfleet.wire.Frames;
import io.pgfleet.wire.Report;
import java.time.Duration;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** A pool's one listening connection, and the clients that it listens for. It lives on one loop. */
final class Hub extends Waiter {
  private static final Duration WATCH = Duration.ofMillis(100);

  private final Pool pool;
  private final Listener home;
  private final Map<Subscription, Set<String>> subscribed = new HashMap<>();
  private final Map<String, Set<Subscription>> audiences = new HashMap<>();
  private Map<Subscription, Set<String>> asked = new HashMap<>();
  private Map<Subscription, Set<String>> applying = Map.of();
  private @Nullable Server server;
  private boolean started;
  private boolean busy;

  Hub(Pool pool, Listener home) {
    this.pool = pool;
    this.home = home;
  }

  /** Sets a client's channels. Any thread may call it. */
  void set(Subscription client, Set<String> channels) {
    home.execute(
        () -> {
          asked.put(client, channels);
          if (!started) {
            started = true;
            busy = true;
            pool.setAside(1);
            pool.lane(home.index).acquire(this, System.nanoTime());
          }
          proceed();
        });
  }

  @Override
  protected void serve(Slot slot, long now) {
    Server own = (Server) slot;
    server = own;
    own.listenFor(
        this::heard,
        () ->
            end(
                Report.of(
                    "FATAL",
                    "08006",
                    "the connection that listened for notifications was lost; connect and LISTEN again")),
        () -> {
          busy = false;
          proceed();
        });
    watch(own);
  }

  private void watch(Server own) {
    if (own.equals(server) && own.mustGo()) {
      own.close(requireNonNullElse(own.closeReason(), "pause mode"));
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
    Server own = server;
    if (own == null || busy || asked.isEmpty()) {
      return;
    }
    busy = true;
    applying = asked;
    asked = new HashMap<>();
    Set<String> added =
        applying.values().stream()
            .flatMap(Set::stream)
            .filter(channel -> !audiences.containsKey(channel))
            .collect(Collectors.toSet());
    own.chores.runOrClose(
        own.talk().ask(Inquest.commands("LISTEN", added)),
        "LISTEN failed",
        () -> {
          Set<String> unwanted = new HashSet<>();
          applying.forEach((client, channels) -> apply(client, channels, unwanted));
          applying = Map.of();
          unwanted.removeAll(audiences.keySet());
          own.chores.runOrClose(
              own.talk().ask(Inquest.commands("UNLISTEN", unwanted)),
              "UNLISTEN failed",
              () -> rest(own));
        });
  }

  private void apply(Subscription client, Set<String> channels, Set<String> unwanted) {
    for (String channel : subscribed.getOrDefault(client, Set.of())) {
      audiences.computeIfPresent(
          channel,
          (name, audience) -> audience.remove(client) && audience.isEmpty() ? null : audience);
      unwanted.add(channel);
    }
    channels.forEach(
        channel -> audiences.computeIfAbsent(channel, name -> new HashSet<>()).add(client));
    subscribed.compute(client, (same, before) -> channels.isEmpty() ? null : channels);
    client.confirm();
  }

  private void rest(Server own) {
    busy = false;
    if (subscribed.isEmpty() && asked.isEmpty()) {
      stop();
      own.stopListening();
    }
    proceed();
  }

  private void heard(ByteBuf body) {
    byte[] notification = ByteBufUtil.getBytes(body);
    audiences
        .getOrDefault(Frames.readText(body.skipBytes(4)), Set.of())
        .forEach(client -> client.hear(notification));
  }

  @Override
  protected void refuse(Report report) {
    end(report);
  }

  /** A client that would miss notifications is better off knowing. */
  private void end(Report why) {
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
