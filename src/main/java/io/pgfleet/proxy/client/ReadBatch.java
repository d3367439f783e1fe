package io.pgfleet.proxy.client;

import io.netty.buffer.ByteBuf;
import io.pgfleet.parameters.Parameters;
import io.pgfleet.pool.CloseCause;
import io.pgfleet.pool.CloseReason;
import io.pgfleet.pool.Lane;
import io.pgfleet.pool.Waiter;
import io.pgfleet.protocol.ReadPipeline;
import io.pgfleet.proxy.server.PoolServers;
import io.pgfleet.proxy.server.ServerConnection;
import io.pgfleet.proxy.server.ServerHolder;
import io.pgfleet.stats.Counters;
import io.pgfleet.stats.ReadEvent;
import io.pgfleet.stats.Shape;
import io.pgfleet.stats.Stat;
import io.pgfleet.wire.ErrorOrNotice;
import java.util.ArrayDeque;
import java.util.List;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * Holds a server connection while it runs plain reads: that of the client who was given it, and
 * those of queued clients behind it. Taking a read back is its one remedy for all trouble.
 */
final class ReadBatch implements ServerHolder, ReadPipeline.Events<ClientReads> {
  /** A read counts as quick if it takes at most a round trip and this long. */
  private static final long QUICK_NANOS = TimeUnit.MILLISECONDS.toNanos(2);

  /** A read is taken back after waiting behind another for a round trip and this long. */
  private static final long TAKE_BACK_NANOS = TimeUnit.MILLISECONDS.toNanos(4);

  /** A batch takes no further read once it is expected to keep the server busy for this long. */
  private static final long MAX_WORK_NANOS = TimeUnit.MILLISECONDS.toNanos(8);

  /** An abandoned read may run this long before it is cancelled, which costs a process. */
  private static final long CANCEL_NANOS = TimeUnit.MILLISECONDS.toNanos(50);

  /** A connection that is busy only with abandoned reads for this long is closed. */
  private static final long CLOSE_NANOS = TimeUnit.SECONDS.toNanos(1);

  private static final int SMALL_BYTES = 16 << 10;

  /** A standby's SQLSTATE for a read that it cannot serve, such as of an unlogged table. */
  private static final String NOT_SUPPORTED = "0A000";

  /** SQLSTATEs of a cancel, of {@code statement_timeout} and of {@code lock_timeout}. */
  private static final Set<String> STOPPED = Set.of("57014", "55P03");

  /** The batch's index in its loop's {@link ReadWatch}, or -1 if it is not watched. */
  int watchedAt = -1;

  private final ServerConnection server;
  private final ReadPipeline<ClientReads> pipeline;
  private final Predicate<Waiter> follower = this::takeIfSuited;

  /** The answered clients that go on only after the server connection is back in the pool. */
  private final ArrayDeque<PooledClient> answered = new ArrayDeque<>(1);

  private Parameters parameters = Parameters.NONE;

  /** The shortest time that the server has taken to answer anything, its login included. */
  private long roundTrip;

  private long sentAt;

  /** The earliest time at which the server can have begun its present read. */
  private long since;

  /** When a reply last reached a client. */
  private long usefulAt;

  /**
   * How often the watch has seen the present read running. Once is not enough, since the node
   * itself may have stalled.
   */
  private int looks;

  /** How long the server is expected to take for the reads that it has been sent. */
  private long workNanos;

  private boolean cancelled;

  /** Whether the server's present read was written behind another. */
  private boolean isBehindAnother;

  private long clientId;

  private ReadBatch(ServerConnection server) {
    this.server = server;
    pipeline = server.protocol().newPipeline(this);
    roundTrip = server.openingNanos();
  }

  static ReadBatch of(ServerConnection server) {
    return (ReadBatch) server.readHolder(ReadBatch::new);
  }

  /** The watch of the loop that now owns the connection. */
  private ReadWatch watch() {
    return ((ClientLoop) server.loop()).readWatch;
  }

  ServerConnection server() {
    return server;
  }

  private Counters counters() {
    return server.lane().counters();
  }

  /**
   * Starts a batch with its first read. The server must have that client's parameters, except for
   * {@code application_name}.
   */
  void start(ClientReads leader, long now) {
    assert server.loop().isCurrent();
    Lane lane = server.lane();
    server.heldBy(this);
    server.beginRelay();
    server.internalQueries.markUsed();

    parameters = leader.parameters();
    sentAt = now;
    usefulAt = now;
    workNanos = 0;
    beginNext(now);
    boolean shareable = pipeline.begin(leader.read(), counters(), now);
    boolean leads =
        shareable && lane.hasWaiters() && isFitToShare(leader) && server.dueCloseCause() == null;
    add(leader);
    if (leads) {
      lane.takeFollowers(
          leader.waiter(), PoolServers.readSettings(lane.pool()).depth() - 1, follower, now);
    }
    if (pipeline.size() > 1) {
      watch().add(this);
    }
    clientId = leader.client.connection().id;
    server.socket().flush();
  }

  private boolean isFitToShare(ClientReads reads) {
    return reads.read().shape().isQuick() && pipeline.isReadyFor(reads.read());
  }

  private boolean takeIfSuited(Waiter waiter) {
    ClientReads reads = ClientReads.of(waiter);
    if (reads == null
        || workNanos > MAX_WORK_NANOS
        || !reads.mayFollow(server, sentAt)
        || !reads.parameters().equals(parameters)
        || !isFitToShare(reads)) {
      return false;
    }
    reads.follows(sentAt);
    counters().reads.count(ReadEvent.PIPELINED);
    add(reads);
    return true;
  }

  private void add(ClientReads reads) {
    counters().add(Stat.SERVER_ASSIGNMENTS, 1);
    pipeline.add(reads);
    workNanos += reads.read().shape().paceNanos();
    reads.sent(this, sentAt);
  }

  private void beginNext(long now) {
    since = now;
    looks = 0;
    cancelled = false;
  }

  @Override
  public void fromServer(ByteBuf in) {
    assert server.loop().isCurrent();
    long now = server.loop().nanoTime();
    try {
      pipeline.take(in, now);
    } finally {
      ClientReads streamed = streamed();
      if (streamed != null) {
        streamed.socket().flush();
      }
    }
    if (!server.closeIfLeaving()) {
      server.cancels.sendPostponed();
      if (pipeline.size() == 0) {
        watch().remove(this);
        // From here on the connection, and so this object, may be another loop's.
        List<PooledClient> next = takeAnswered();
        server.release(now);
        resume(next, now);
        return;
      }
      throttle();
    }
    resume(takeAnswered(), now);
  }

  private List<PooledClient> takeAnswered() {
    if (answered.isEmpty()) {
      // Copying even nothing would make an array for each read.
      return List.of();
    }
    List<PooledClient> all = List.copyOf(answered);
    answered.clear();
    return all;
  }

  private static void resume(List<PooledClient> clients, long now) {
    for (int i = 0; i < clients.size(); i++) {
      clients.get(i).resume(now);
    }
  }

  private @Nullable ClientReads streamed() {
    return pipeline.isStreaming() ? pipeline.reader(0) : null;
  }

  /** Reads from the server only while the client of a streamed reply can take more. */
  void throttle() {
    ClientReads streamed = streamed();
    server.socket().setReading(streamed == null || streamed.socket().isWritable());
  }

  @Override
  public void started(long now) {
    roundTrip = Math.min(roundTrip, now - since);
    beginNext(now);
  }

  /**
   * Whether to run the read elsewhere. A standby's reply is never streamed, because it could not be
   * taken back if the standby failed halfway.
   */
  @Override
  public boolean avoids(@Nullable ErrorOrNotice error) {
    boolean standby =
        server.lane().pool().isOfStandby() && (error == null || !STOPPED.contains(error.code()));
    if (standby && (error == null || error.code().equals(NOT_SUPPORTED))) {
      pipeline.running().failedOnStandby();
    }
    return standby;
  }

  @Override
  public void refused(ClientReads reader, boolean all) {
    if (all) {
      takeBackFollowers();
    }
    counters().reads.count(ReadEvent.TAKEN_BACK);
    reader.runOrdinarily();
    watch().add(this);
  }

  @Override
  public void streams(ClientReads reader) {
    pipeline.running().penalize();
    takeBackFollowers();
  }

  @Override
  public void ended(
      @Nullable ClientReads reader, Shape shape, long bytes, boolean failed, long now) {
    long took = now - since;
    if (since == sentAt) {
      roundTrip = Math.min(roundTrip, took);
    } else if (isBehindAnother) {
      shape.ranBehindAnother(Math.min(took, QUICK_NANOS));
    }
    isBehindAnother = pipeline.size() > 0;
    beginNext(now);
    if (pipeline.size() > 0) {
      watch().add(this);
    }
    if (reader == null) {
      return;
    }
    usefulAt = now;
    shape.ran(took <= roundTrip + QUICK_NANOS && bytes <= SMALL_BYTES);
    Counters counters = counters();
    counters.reads.count(ReadEvent.PLAIN);
    if (server.lane().pool().isOfStandby()) {
      counters.reads.count(ReadEvent.STANDBY);
      server.lane().pool().servedReads.increment();
    }

    reader.read().count(shape, took, failed);
    if (reader.answered(took, now)) {
      answered.add(reader.client);
    }
  }

  /** Requeues the waiting reads at the head, last first, so that they keep their order. */
  private void takeBackFollowers() {
    for (int i = pipeline.size() - 1; i > 0; i--) {
      ClientReads follower = pipeline.reader(i);
      if (follower != null) {
        pipeline.abandon(i);
        counters().reads.count(ReadEvent.TAKEN_BACK);
        follower.takeBack();
      }
    }
  }

  private boolean hasFollowers() {
    for (int i = 1; i < pipeline.size(); i++) {
      if (pipeline.reader(i) != null) {
        return true;
      }
    }
    return false;
  }

  void look(long now) {
    assert server.loop().isCurrent();
    if (++looks < 2) {
      return;
    }
    if (hasFollowers()) {
      if (now - since <= roundTrip + TAKE_BACK_NANOS) {
        return;
      }
      pipeline.running().penalize();
      takeBackFollowers();
    }
    if (pipeline.reader(0) != null) {
      watch().remove(this);
      return;
    }
    if (now - usefulAt > CLOSE_NANOS && now - since > CANCEL_NANOS) {
      server.close(
          CloseReason.CLIENT_LEFT_MID_REQUEST.saying(
              "it is busy with reads that nobody waits for"));
    } else if (now - since > CANCEL_NANOS) {
      cancelRunning();
    }
  }

  private void cancelRunning() {
    if (!cancelled) {
      cancelled = true;
      server.cancels.cancel();
    }
  }

  boolean isRunning(ClientReads reads) {
    return reads.equals(pipeline.reader(0));
  }

  /** Whether a part of this client's reply has reached it. */
  boolean isStreaming(ClientReads reads) {
    return reads.equals(streamed());
  }

  boolean canTell(ClientReads reads) {
    return !isStreaming(reads) || pipeline.atBoundary();
  }

  /**
   * Abandons the read of a client that no longer waits for it. With {@code cancel}, a running read
   * is stopped at once.
   */
  void abandon(ClientReads reads, boolean cancel, long now) {
    assert server.loop().isCurrent();
    boolean running = isRunning(reads);
    if (running) {
      reads.ranFor(now - since);
      reads.read().count(pipeline.running(), now - since, true);
      usefulAt = now;
    }
    for (int i = 0; i < pipeline.size(); i++) {
      if (reads.equals(pipeline.reader(i))) {
        pipeline.abandon(i);
      }
    }
    server.socket().setReading(true);
    watch().add(this);
    if (running && cancel) {
      // The request may land on any of those behind it.
      takeBackFollowers();
      cancelRunning();
    }
  }

  @Override
  public void serverLost(CloseCause why, boolean untouched) {
    watch().remove(this);
    ErrorOrNotice fatalError = server.protocol().fatalError();
    CloseCause told = fatalError == null ? why : why.telling(fatalError);
    // A server that breaks the protocol may do so again.
    boolean repeatable = why.reason() != CloseReason.PROTOCOL_VIOLATION;
    long ran = pipeline.hasStarted() ? server.loop().nanoTime() - since : 0;
    takeBackFollowers();
    for (int i = 0; i < pipeline.size(); i++) {
      ClientReads reader = pipeline.reader(i);
      if (reader != null) {
        boolean untold = !isStreaming(reader);
        CloseCause said = canTell(reader) ? told : told.silent();
        pipeline.abandon(i);
        if (server.protocol().hasFailedScrub()) {
          reader.takeBack();
        } else {
          reader.serverLost(server, said, repeatable && untold, ran);
        }
      }
    }
    resume(takeAnswered(), server.loop().nanoTime());
  }

  /** How long the server has been at the first read. */
  long runningFor(long now) {
    return now - since;
  }

  @Override
  public long transactionNanos(long now) {
    return runningFor(now);
  }

  @Override
  public long clientId() {
    return clientId;
  }
}
