package io.pgfleet.proxy.client;

import io.pgfleet.endpoint.Address;
import io.pgfleet.pool.Pool;
import io.pgfleet.proxy.server.ServerConnection;
import io.pgfleet.sql.DatabaseCommand;
import java.time.Duration;

/**
 * Keeps the pools out of the way of one {@link DatabaseCommand}, from just before it is sent until
 * it is answered.
 *
 * <p>PostgreSQL gives other sessions five seconds to leave, so the statement goes at once, and the
 * connections are closed while it waits. One that is refused, as for want of a privilege, is over
 * before that. Only WITH (FORCE) is held: it does not wait, and fails on the connections of a role
 * that its client may not signal.
 */
final class DatabaseCommandRun {
  private static final Duration FIRST_PAUSE = Duration.ofMillis(30);
  private static final Duration LAST_PAUSE = Duration.ofMillis(240);
  private static final Duration MAX_HOLD = Duration.ofSeconds(2);

  /**
   * How long a command waits while the database seems to be in use. The node may not yet have
   * noticed that a client has just left.
   */
  private static final Duration HOLD_WHILE_IN_USE = Duration.ofMillis(200);

  private static final Duration MAX_TIME = Duration.ofSeconds(30);

  private enum State {
    HOLDING,
    RUNNING,
    OVER
  }

  final DatabaseCommand command;
  private final ClientLoop loop;
  private final Address server;
  private final Pool own;
  private final Runnable resumeClient;
  private final long startedAt;
  private State state;
  private Duration pause = FIRST_PAUSE;

  DatabaseCommandRun(
      DatabaseCommand command, ServerConnection linked, ClientLoop loop, Runnable resumeClient) {
    this.command = command;
    this.loop = loop;
    startedAt = loop.nanoTime();
    this.resumeClient = resumeClient;
    server = linked.address();
    own = linked.lane().pool();
    state = command.forced() ? State.HOLDING : State.RUNNING;
  }

  void start() {
    // Now as well as at the end, since the client may connect the moment that it is answered.
    forget(command.created());
    if (isHolding()) {
      loop.after(MAX_HOLD, this::stopHolding);
      vacate();
    } else {
      loop.after(pause, this::vacate);
    }
  }

  private void vacate() {
    if (state != State.OVER && !command.wanted().isEmpty() && !hasLasted(MAX_TIME)) {
      loop.proxy
          .host
          .idleCloser()
          .vacate(command.wanted(), server, own)
          .thenAcceptAsync(this::asked, loop);
    }
  }

  private void asked(IdleConnectionCloser.Outcome outcome) {
    if (outcome == IdleConnectionCloser.Outcome.VACANT
        || (outcome == IdleConnectionCloser.Outcome.IN_USE && hasLasted(HOLD_WHILE_IN_USE))) {
      stopHolding();
    }
    loop.after(pause, this::vacate);
    pause = pause.compareTo(LAST_PAUSE) < 0 ? pause.multipliedBy(2) : pause;
  }

  private boolean hasLasted(Duration time) {
    return loop.nanoTime() - startedAt > time.toNanos();
  }

  boolean isHolding() {
    return state == State.HOLDING;
  }

  void stopHolding() {
    if (isHolding()) {
      state = State.RUNNING;
      resumeClient.run();
    }
  }

  void end() {
    state = State.OVER;
    forget(command.wanted());
    forget(command.created());
  }

  private void forget(String database) {
    if (!database.isEmpty()) {
      loop.proxy.host.idleCloser().forget(database, server);
    }
  }
}
