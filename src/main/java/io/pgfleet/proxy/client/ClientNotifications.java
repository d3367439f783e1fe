package io.pgfleet.proxy.client;

import io.pgfleet.pool.CloseCause;
import io.pgfleet.protocol.ClientSession;
import io.pgfleet.protocol.ServerProtocol;
import io.pgfleet.wire.ErrorOrNotice;
import java.util.HashSet;
import java.util.Set;
import java.util.concurrent.TimeUnit;

/** Keeps one client's requests and replies in step with its {@link Subscription}. */
final class ClientNotifications {
  /** How long a transaction waits for a listener, whose slot it may itself be holding. */
  private static final long LISTENER_TIMEOUT_NANOS = TimeUnit.SECONDS.toNanos(1);

  private static final ErrorOrNotice LATE =
      ErrorOrNotice.of(
          "WARNING",
          "01000",
          "the pooler has no connection to listen on yet, so this LISTEN takes effect at the ReadyForQuery after its commit");

  private final PooledClient client;
  private final ClientSession session;
  private final Subscription subscription;

  /** Whether the listener has caught up since the client's next request arrived. */
  private boolean current;

  /** Whether the listener has confirmed a channel, so that its loss may cost a notification. */
  private boolean listening;

  ClientNotifications(PooledClient client, ClientSession session, NotificationListener listener) {
    this.client = client;
    this.session = session;
    subscription = new Subscription(client, listener);
  }

  /** Returns how long the client has been waiting for the listener, or -1 if it is not waiting. */
  long pendingFor(long now) {
    return subscription.pendingFor(now);
  }

  boolean isStarting() {
    return subscription.isStarting();
  }

  boolean hasWaitedEnough(long now) {
    return pendingFor(now) > LISTENER_TIMEOUT_NANOS
        && !listening
        && !session.expectedChannels().isEmpty();
  }

  void deliver() {
    subscription.deliver(session, false);
  }

  /**
   * Says whether a new transaction can start. What was notified before the client sent it comes
   * first, as it would directly.
   */
  boolean admitRequest() {
    boolean admitted = current || session.channels().isEmpty();
    current = false;
    if (!admitted) {
      catchUp();
    }
    return admitted;
  }

  /** Waits for the listener, and then lets the relay go on. */
  void catchUp() {
    Set<String> wanted = new HashSet<>(session.channels());
    wanted.addAll(session.expectedChannels());
    subscription.change(
        wanted,
        () -> {
          listening = !wanted.isEmpty();
          ServerProtocol linked = client.link.protocol();
          if (linked != null && linked.channels().isUncommitted()) {
            subscription.drop(session.expectedChannels()::contains);
          }
          if (linked == null || linked.channels().isWaitingBeforeReady()) {
            subscription.deliver(session, true);
          }
          current = linked == null;
          goOn();
        });
  }

  private void goOn() {
    ServerProtocol linked = client.link.protocol();
    if (linked != null) {
      linked.channels().caughtUp();
      client.link.readServer();
    }
    client.resume();
  }

  /**
   * Sets the channels that a transaction has left the client with, and then runs {@code ready} to
   * tell the client that it has ended.
   */
  void changed(Set<String> channels, Runnable ready) {
    subscription.change(
        channels,
        () -> {
          listening = !channels.isEmpty();
          subscription.drop(channel -> !channels.contains(channel));
          subscription.deliver(session, true);
          ready.run();
          client.resume();
        });
  }

  /** The request that was waiting is not going to run. */
  void cancelled() {
    if (!session.expectedChannels().isEmpty()) {
      session.expectNoChannels(false);
      if (session.channels().isEmpty()) {
        listening = false;
        subscription.withdraw();
      } else {
        changed(session.channels(), () -> {});
      }
    }
  }

  /** Lets a first LISTEN go ahead without the listener, and says so. */
  void stopWaiting() {
    if (client.canTell()) {
      LATE.write(client.connection().socket.buffer());
      client.connection().socket.flush();
    }
    session.expectNoChannels(true);
    subscription.withdraw();
    goOn();
  }

  /** Closes the client, which may have missed a notification and would otherwise never know. */
  void listenerLost(CloseCause why) {
    if (listening || session.expectedChannels().isEmpty()) {
      client.connection().close(client.link.isInDoubt() ? Recovery.outcomeUnknown(why) : why);
    } else {
      stopWaiting();
    }
  }

  void end() {
    subscription.end();
  }
}
