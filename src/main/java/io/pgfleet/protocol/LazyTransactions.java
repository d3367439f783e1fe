package io.pgfleet.protocol;

import static java.util.Objects.requireNonNullElse;

import io.netty.buffer.ByteBuf;
import io.pgfleet.protocol.ServerlessTransaction.Stage;
import io.pgfleet.sql.BlockCommand;
import io.pgfleet.sql.BlockCommand.Verb;
import io.pgfleet.sql.TransactionModes;
import io.pgfleet.sql.TransactionModes.Isolation;
import io.pgfleet.stats.Counters;
import io.pgfleet.stats.ReadEvent;
import io.pgfleet.stats.Stat;
import io.pgfleet.wire.Backend;
import io.pgfleet.wire.Frames;
import io.pgfleet.wire.Frontend;
import io.pgfleet.wire.MessageSink;
import org.jspecify.annotations.Nullable;

/**
 * Answers one client's BEGIN, SET TRANSACTION, COMMIT and ROLLBACK while its transaction needs no
 * server, and knows whether the transaction's next read may run without it.
 */
public final class LazyTransactions {
  private static final String DEFAULT_LEVEL = "default_transaction_isolation";

  private final ClientSession session;

  /** Made when it is first needed, since most clients never have a serverless transaction. */
  private @Nullable BlockRequest request;

  private long beganAt;

  /** How long servers have worked on the present transaction's reads. */
  private long servedNanos;

  LazyTransactions(ClientSession session) {
    this.session = session;
  }

  /** Whether the client is in a transaction that no server has. */
  public boolean isOpen() {
    return session.serverless != null;
  }

  /** Whether a plain read has been answered in that transaction, and none has failed. */
  public boolean hasRead() {
    return session.serverless != null && session.serverless.stage() == Stage.HAS_READ;
  }

  /** Returns how long ago the node answered the BEGIN of a transaction that has read, or else 0. */
  public long age(long now) {
    return hasRead() ? now - beganAt : 0;
  }

  /** Rolls the transaction back. The client's next request gets a serialization failure. */
  public void lose() {
    session.serverless = ServerlessTransaction.LOST;
  }

  /** Whether the transaction's isolation level is left to the server's default. */
  public boolean usesServerDefault() {
    ServerlessTransaction open = session.serverless;
    return open != null && levelOf(open.modes(), Isolation.ABSENT) == Isolation.ABSENT;
  }

  /** Whether a read gives the same rows outside the transaction. An unknown default is absent. */
  public boolean mayRead(Isolation serverDefault) {
    ServerlessTransaction open = session.serverless;
    return open != null
        && open.isHealthy()
        && levelOf(open.modes(), serverDefault).hasSnapshotPerStatement();
  }

  private Isolation levelOf(TransactionModes modes, Isolation serverDefault) {
    if (modes.isolation() != Isolation.ABSENT) {
      return modes.isolation();
    }
    String own = session.parameters().get(DEFAULT_LEVEL);
    return own == null ? serverDefault : Isolation.ofSetting(own);
  }

  /** Whether a transaction with these modes could be lazy, as far as is known at its BEGIN. */
  boolean allows(TransactionModes modes, Isolation serverDefault) {
    Isolation level = levelOf(modes, serverDefault);
    return (level == Isolation.ABSENT || level.hasSnapshotPerStatement())
        // A standby refuses this mode.
        && !(modes.access() == TransactionModes.Access.READ_WRITE
            && session.settings.wasToldHotStandby());
  }

  /**
   * Answers the first messages in the buffer if they need no server, and returns whether it did.
   *
   * @param serverDefault the pool's isolation level as last seen, or null if only a transaction
   *     that has failed may be ended without a server
   */
  public boolean answer(
      ByteBuf in,
      MessageSink client,
      RelaySettings settings,
      @Nullable Isolation serverDefault,
      Counters counters,
      long now) {
    ServerlessTransaction open = session.serverless;
    if (serverDefault == null && (open == null || open.isHealthy())) {
      return false;
    } else if (open != null && open.stage() != Stage.LOST && Frontend.isSync(in)) {
      in.skipBytes(Frames.HEADER);
      Backend.ready(client.buffer(), ServerlessTransaction.statusOf(open));
      return true;
    }
    request = request == null ? new BlockRequest(session) : request;
    BlockCommand command = request.read(in, settings);
    if (command == null
        || !apply(command, open, requireNonNullElse(serverDefault, Isolation.SERIALIZABLE))) {
      return false;
    }
    int received = in.readableBytes();
    ByteBuf out = client.buffer();
    int sent = out.writerIndex();
    Verb done = open == null || open.isHealthy() ? command.verb() : Verb.ROLLBACK;
    request.answer(in, out, done.tag, ServerlessTransaction.statusOf(session.serverless));
    counters.add(Stat.BYTES_RECEIVED, received - in.readableBytes());
    counters.add(Stat.BYTES_SENT, out.writerIndex() - sent);
    session.shapes().count(request.shape(), 1, 0, false);
    count(done, serverDefault != null, counters, now);
    return true;
  }

  /** Gives the session the command's outcome, or returns false if a server must decide that. */
  private boolean apply(
      BlockCommand command, @Nullable ServerlessTransaction open, Isolation serverDefault) {
    Verb verb = command.verb();
    if (open != null && verb.ends()) {
      boolean fails = open.stage() == Stage.LOST && verb == Verb.COMMIT;
      session.serverless = fails ? open : null;
      return !fails;
    }
    boolean configures =
        open == null ? verb.begins() : verb == Verb.SET && open.stage() == Stage.BEGUN;
    if (!configures) {
      return false;
    }
    TransactionModes modes =
        open == null ? command.modes() : open.modes().overriddenBy(command.modes());
    boolean lazy = allows(modes, serverDefault);
    session.serverless = lazy ? ServerlessTransaction.begun(modes) : open;
    return lazy;
  }

  private void count(Verb verb, boolean lazy, Counters counters, long now) {
    counters.countQuery(0);
    if (verb.begins()) {
      beganAt = now;
      counters.reads.count(ReadEvent.LAZY_BEGUN);
    } else if (verb.ends()) {
      counters.countTransaction(takeServedNanos(), now);
      if (lazy) {
        counters.reads.count(ReadEvent.LAZY_ENDED);
      }
    }
  }

  /** Records that a plain read has been answered, and returns the status that its client gets. */
  byte afterRead(boolean failed, long nanos) {
    ServerlessTransaction open = session.serverless;
    if (open != null) {
      servedNanos += nanos;
      session.serverless =
          failed
              ? open.afterError()
              : open.afterRead(levelOf(open.modes(), Isolation.READ_COMMITTED));
    }
    return ServerlessTransaction.statusOf(session.serverless);
  }

  /** Returns and forgets the time that servers have spent on the transaction's reads. */
  long takeServedNanos() {
    long nanos = servedNanos;
    servedNanos = 0;
    return nanos;
  }
}
