package io.pgfleet.proxy.client;

import static java.util.Objects.requireNonNullElse;

import io.pgfleet.memory.Area;
import io.pgfleet.memory.Charge;
import io.pgfleet.memory.MemoryAccount;
import io.pgfleet.pool.CloseCause;
import io.pgfleet.pool.CloseReason;
import io.pgfleet.protocol.ClientSession;
import java.util.ArrayDeque;
import java.util.Set;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * One client's notifications, kept until it is between transactions. Only the listener calls from
 * another loop.
 */
final class Subscription {
  private static final int MAX_BYTES = 4 << 20;

  /**
   * At most this much is copied for one write. The rest stays shared until the client has taken
   * that part.
   */
  private static final int WRITE_BYTES = 8 << 10;

  /** A place in the backlog, which may be half empty. */
  private static final int ENTRY_BYTES = 8;

  /** The backlog is counted in steps of this many entries. */
  private static final int STEP = 64;

  private final PooledClient client;
  private final ClientConnection connection;
  private final NotificationListener listener;
  private final Charge entries;
  private ArrayDeque<NotificationRun> backlog = new ArrayDeque<>(2);
  private @Nullable Runnable confirmed;
  private Set<String> channels = Set.of();
  private long question;
  private long askedAt;
  private long bytes;
  private long shares;

  private boolean ended;

  Subscription(PooledClient client, NotificationListener listener) {
    this.client = client;
    this.listener = listener;
    connection = client.connection();
    entries = new Charge(connection.memory, Area.HEAP);
  }

  ClientLoop loop() {
    return connection.loop;
  }

  /** Sets the channels, and goes on once the old ones' notifications are in the backlog. */
  void change(Set<String> wanted, Runnable then) {
    confirmed = then;
    channels = wanted;
    askedAt = client.nanoTime();
    listener.set(this, new NotificationListener.Request(wanted, ++question));
  }

  /** How long a change has been waiting for the listener; -1 if none is. */
  long pendingFor(long now) {
    return confirmed == null ? -1 : Math.max(0, now - askedAt);
  }

  /** Whether a change must wait for the listener to get a server connection. */
  boolean isStarting() {
    return !listener.isListening();
  }

  /** Gives up all channels, without waiting. */
  void withdraw() {
    confirmed = null;
    if (!channels.isEmpty()) {
      channels = Set.of();
      listener.set(this, new NotificationListener.Request(channels, ++question));
    }
    drop(channel -> true);
  }

  void end() {
    ended = true;
    withdraw();
  }

  /** Any thread may call it. */
  void confirm(long answered) {
    connection.loop.notifications.add(
        () -> {
          Runnable then = confirmed;
          if (then != null && answered == question) {
            confirmed = null;
            connection.attempt(then);
          }
        });
  }

  /** Any thread may call it. */
  void lose(CloseCause why) {
    connection.loop.notifications.add(
        () -> {
          if (!channels.isEmpty() || confirmed != null) {
            channels = Set.of();
            connection.attempt(() -> client.notifications().listenerLost(why));
          }
        });
  }

  void hear(NotificationRun run) {
    if (ended) {
      run.memory.release(MemoryAccount.NODE);
      return;
    }
    backlog.add(run);
    bytes += run.length();
    shares += run.share;
  }

  /** Lets the client deliver the notifications that have just been added to its backlog. */
  void wake() {
    if (!ended) {
      client.resume();
      count();
    }
    if (bytes > MAX_BYTES) {
      connection.close(
          CloseReason.LIMIT_REACHED.saying("the client has fallen 4 MiB behind its notifications"));
    }
  }

  void drop(Predicate<String> unwanted) {
    backlog.removeIf(run -> unwanted.test(run.channel) && release(run));
    count();
  }

  /**
   * Writes what the socket will take, up to the first on a channel that is not yet surely its own.
   *
   * @param urgent whether they must come before a reply that follows
   */
  void deliver(ClientSession session, boolean urgent) {
    if (backlog.isEmpty()) {
      return;
    }
    String encoding = requireNonNullElse(session.parameters().get("client_encoding"), "UTF8");
    while (hasNext(session)
        && (urgent ? connection.socket.isWritable() : connection.socket.isDrained())) {
      for (int written = 0; written < WRITE_BYTES && hasNext(session); ) {
        NotificationRun run = backlog.remove();
        release(run);
        run.write(connection.socket.buffer(), encoding);
        written += run.length();
      }
      connection.socket.flush();
    }
    count();
  }

  private boolean hasNext(ClientSession session) {
    return !backlog.isEmpty() && !session.expectedChannels().contains(backlog.element().channel);
  }

  private boolean release(NotificationRun run) {
    run.memory.release(MemoryAccount.NODE);
    bytes -= run.length();
    shares -= run.share;
    return true;
  }

  private void count() {
    if (backlog.isEmpty() && entries.bytes() > 0) {
      backlog = new ArrayDeque<>(2);
    }
    entries.set(
        backlog.isEmpty()
            ? 0
            : Math.max(entries.bytes(), (long) backlog.size() / STEP * STEP * ENTRY_BYTES));
    entries.setShare(shares);
  }
}
