package io.pgfleet.proxy.client;

import static java.util.Objects.requireNonNull;

import io.pgfleet.config.PoolMode;
import io.pgfleet.pool.CloseCause;
import io.pgfleet.pool.CloseReason;
import io.pgfleet.protocol.ClientSession;
import io.pgfleet.protocol.LostWork;
import io.pgfleet.protocol.ServerProtocol;
import io.pgfleet.proxy.client.LostServerCheck.Fate;
import io.pgfleet.proxy.server.ServerConnection;
import io.pgfleet.stats.LossOutcome;
import io.pgfleet.wire.ErrorOrNotice;
import java.time.Duration;
import org.jspecify.annotations.Nullable;

/**
 * Decides what a client gets when its link loses its server connection. Work runs again only if it
 * cannot have committed, and the client has seen none of its results.
 */
final class Recovery {
  /** Why a server connection was lost. */
  private enum Cause {
    /** The node, a timeout or an error ended the connection, and the server is well. */
    ENDED,
    /** The server has sent 57P01, which it does both when it stops and when an operator asks. */
    TERMINATED,
    /** The stream has ended without a word. The client's own statement may have crashed it. */
    DIED,
    /** Another server has become the primary. */
    REPLACED,
    DEMOTED
  }

  /**
   * One lost connection.
   *
   * @param work what the client was doing, or null if it is closed whatever that was
   * @param fatalError the server's last message, if the client can still be sent it
   */
  record Loss(
      ServerConnection server,
      Cause cause,
      CloseCause why,
      @Nullable ErrorOrNotice fatalError,
      @Nullable LostWork work,
      long ranNanos) {

    /** The protocol is null if none of the client's messages could yet go to the server. */
    static Loss of(
        ServerConnection server,
        @Nullable ServerProtocol linked,
        ClientSession session,
        CloseCause why,
        long now) {
      Cause cause = causeOf(server, why);
      ErrorOrNotice fatalError = server.protocol().fatalError();
      boolean recovers =
          cause != Cause.ENDED && server.lane().pool().settings().mode() != PoolMode.SESSION;
      if (linked == null) {
        return new Loss(server, cause, why, fatalError, recovers ? new LostWork(session) : null, 0);
      } else if (!linked.canTellClient()) {
        // An error cannot go into the middle of one of the server's messages.
        return new Loss(server, cause, why.silent(), null, null, 0);
      }
      linked.releaseHeldReady();
      long ran = linked.timing().query(now);
      return new Loss(
          server,
          cause,
          why,
          fatalError,
          recovers && linked.isShared() ? linked.loseWork(now) : null,
          ran);
    }

    private static Cause causeOf(ServerConnection server, CloseCause why) {
      ErrorOrNotice fatalError = server.protocol().fatalError();
      if (why.reason() == CloseReason.PRIMARY_CHANGED) {
        return Cause.REPLACED;
      } else if (why.reason() == CloseReason.SERVER_READ_ONLY) {
        return Cause.DEMOTED;
      } else if (why.reason() != CloseReason.SERVER_CRASHED
          || (fatalError != null && !fatalError.isOfServerGoing())) {
        return Cause.ENDED;
      }
      return fatalError != null && fatalError.code().equals(ErrorOrNotice.ADMIN_SHUTDOWN)
          ? Cause.TERMINATED
          : Cause.DIED;
    }
  }

  /** A BEGIN may meet one dead connection after another, but not for ever. */
  private static final int MAX_REPEATS = 10;

  private final PooledClient client;
  private final ClientConnection connection;
  private @Nullable Loss loss;
  private @Nullable LostServerCheck check;
  private java.util.concurrent.@Nullable Future<?> pause;
  private boolean cancelled;
  private int repeats;

  /** Whether a statement has had its one repeat. It may be what crashes the server. */
  private boolean repeatedStatement;

  Recovery(PooledClient client) {
    this.client = client;
    connection = client.connection();
  }

  /** Runs when a transaction has ended, after which the next may be repeated too. */
  void forgetRepeats() {
    repeats = 0;
    repeatedStatement = false;
  }

  /** Whether the client's present transaction began on a server connection that was lost. */
  boolean isRepeating() {
    return repeats > 0;
  }

  void begin(Loss lost, boolean wasCancelled) {
    client.become(ClientState.SERVER_LOST);
    connection.socket.flush();
    loss = lost;
    cancelled = wasCancelled;
    LostWork work = lost.work;
    if (work == null
        || work.kind() == LostWork.Kind.NONE
        || !(work.keepsSession() || isInDoubt())) {
      decide(Fate.UNKNOWN);
    } else if (lost.cause == Cause.REPLACED || lost.cause == Cause.DEMOTED) {
      decide(Fate.REPLACED);
    } else if (lost.cause == Cause.TERMINATED
        && (lost.server.isPaused() || lost.server.lane().pool().isHeldForRollout())) {
      // No connection can be had to ask, and operators end the transactions that block a pause.
      decide(Fate.SAME);
    } else if (mayRepeat(work) && mayBeCause(lost, work)) {
      ask(lost, client.queryWaitTimeout());
    } else if (lost.cause == Cause.TERMINATED) {
      ask(lost, LostServerCheck.SILENCE);
    } else if (mayRepeat(work)) {
      pause = connection.loop.after(LostServerCheck.PAUSE, () -> decide(Fate.UNKNOWN));
    } else {
      decide(Fate.UNKNOWN);
    }
  }

  private void ask(Loss lost, Duration timeout) {
    check = LostServerCheck.begin(lost.server, timeout, this::decide);
  }

  private boolean mayRepeat(LostWork work) {
    return work.kind() == LostWork.Kind.REPEATABLE
        && repeats < MAX_REPEATS
        && !(work.hasStatement() && repeatedStatement);
  }

  private static boolean mayBeCause(Loss lost, LostWork work) {
    return work.hasStatement() && lost.ranNanos > LostServerCheck.BRIEF_NANOS;
  }

  private void decide(Fate fate) {
    Loss lost = requireNonNull(loss);
    stop();
    connection.attempt(() -> count(lost, apply(lost, fate)));
    client.resume();
  }

  private LossOutcome apply(Loss lost, Fate fate) {
    LostWork work = lost.work;
    if (work == null || (lost.cause == Cause.TERMINATED && fate == Fate.SAME)) {
      return close(lost);
    } else if (work.kind() == LostWork.Kind.IN_DOUBT) {
      connection.close(outcomeUnknown(lost.why));
      return LossOutcome.UNKNOWN;
    } else if (!work.keepsSession()) {
      return close(lost);
    } else if (work.kind() == LostWork.Kind.REPEATABLE && lost.cause == Cause.DEMOTED) {
      // This ends, since each refusal closes a connection and the pool opens none that is
      // read-only.
      repeat(work);
      return LossOutcome.REDIRECTED;
    } else if (mayRepeat(work) && (cancelled || fate == Fate.REPLACED || !mayBeCause(lost, work))) {
      repeats++;
      repeatedStatement |= work.hasStatement();
      repeat(work);
      return LossOutcome.REPEATED;
    } else if (repeats >= MAX_REPEATS) {
      return close(lost);
    }
    forgetRepeats();
    client.answerWith(work.fail(connection.socket));
    client.unlinked(client.nanoTime());
    return work.kind() == LostWork.Kind.NONE ? LossOutcome.KEPT : LossOutcome.ROLLED_BACK;
  }

  private void repeat(LostWork work) {
    connection.socket.unread(work.repeat());
    if (cancelled && connection.socket.inbox().isReadable()) {
      client.refuseRequest();
    }
    client.unlinked(client.nanoTime());
  }

  private LossOutcome close(Loss lost) {
    if (lost.fatalError != null) {
      lost.fatalError.write(connection.socket.buffer());
    }
    connection.close(lost.fatalError != null ? lost.why.silent() : lost.why);
    return LossOutcome.CLOSED;
  }

  private static void count(Loss lost, LossOutcome outcome) {
    if (lost.cause != Cause.ENDED) {
      lost.server.lane().counters().losses.merge(outcome, 1L, Long::sum);
    }
  }

  static CloseCause outcomeUnknown(CloseCause why) {
    return CloseReason.OUTCOME_UNKNOWN.because(why.text());
  }

  boolean isInDoubt() {
    return loss != null && loss.work != null && loss.work.kind() == LostWork.Kind.IN_DOUBT;
  }

  /** Answers the client's request at once, and does not run it again. */
  void cancel() {
    cancelled = true;
    decide(Fate.UNKNOWN);
  }

  /** Stops waiting, as when the client has left. */
  void stop() {
    loss = null;
    if (pause != null) {
      pause.cancel(false);
      pause = null;
    }
    if (check != null) {
      check.stop();
      check = null;
    }
  }
}
