package io.pgfleet.protocol;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.util.Objects.requireNonNull;

import io.netty.buffer.ByteBuf;
import io.pgfleet.stats.Counters;
import io.pgfleet.stats.Shape;
import io.pgfleet.stats.Stat;
import io.pgfleet.wire.Backend;
import io.pgfleet.wire.ErrorOrNotice;
import io.pgfleet.wire.Frames;
import io.pgfleet.wire.Frontend;
import io.pgfleet.wire.ProtocolException;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * The plain reads that one server connection has been sent, each of another client and with its own
 * Sync, and the replies that it owes them. A reply stays in the server's buffer until it is
 * complete, up to a bound, so that its read can still be taken back.
 *
 * @param <R> their clients
 */
public final class ReadPipeline<R extends PlainReadClient> {
  private static final int MAX_HELD = 64 << 10;

  /**
   * SQLSTATEs of errors that may show the node's name for a statement, or depend on a plan that
   * only this connection has.
   */
  private static final Set<String> ABOUT_STATEMENT =
      Set.of("26000", "0A000", ErrorOrNotice.PROTOCOL_VIOLATION);

  /** The pipeline reports these events, each about the oldest unanswered read. */
  public interface Events<R> {
    /** The server has answered what the node sent ahead of the first read. */
    void started(long now);

    /**
     * Whether the read should run again elsewhere instead of giving this error. A null error asks
     * the same about streaming a long reply.
     */
    boolean avoids(@Nullable ErrorOrNotice error);

    /**
     * The read cannot run as a plain read, and has been abandoned. With {@code all}, the reads
     * behind it must be taken back too.
     */
    void refused(R reader, boolean all);

    /** The read's reply is too long to hold, so it is passed to its client as it arrives. */
    void streams(R reader);

    /** The server has finished the read. The reader is null if the read was abandoned. */
    void ended(@Nullable R reader, Shape shape, long bytes, boolean failed, long now);
  }

  private final class Entry {
    /** The read's client, or null if the reply is to be dropped. */
    @Nullable R reader;

    @Nullable Shape shape;
    PreparedReads.@Nullable Preparation preparation;
  }

  private final ProtocolState protocol;
  private final PreparedReads statements;
  private final Events<R> events;
  private final MessageStream stream = new MessageStream();
  private final ServerMessage message = new ServerMessage();

  /** The first {@link #size} are in use, oldest first. */
  private final List<Entry> entries = new ArrayList<>();

  private int size;
  private long sentAt;

  /** These describe the reply that is being read. */
  private int held;

  private long bytes;
  private boolean streaming;
  private boolean parsed;
  private boolean failed;

  ReadPipeline(ProtocolState protocol, Events<R> events) {
    this.protocol = protocol;
    this.events = events;
    statements = new PreparedReads(protocol.cache());
  }

  public int size() {
    return size;
  }

  /** Returns the client of a read, or null if that read has been abandoned. */
  public @Nullable R reader(int index) {
    return entries.get(index).reader;
  }

  /** Returns the shape of the read that the server is running. */
  public Shape running() {
    return requireNonNull(entries.get(0).shape);
  }

  /** Whether the server has answered what the node sent ahead of the reads. */
  public boolean hasStarted() {
    return protocol.ledger().isEmpty();
  }

  /** Whether the first read's client has had a part of its reply. */
  public boolean isStreaming() {
    return streaming;
  }

  public boolean atBoundary() {
    return stream.isIdle();
  }

  /**
   * Prepares an empty pipeline for its first read. It returns whether other clients' reads may
   * follow, which they may not if the server keeps state for this client.
   */
  public boolean begin(PlainRead first, Counters counters, long now) {
    sentAt = now;
    protocol.countIn(counters);
    protocol.prepareAhead(first.session);
    if (protocol.scrub().isPending()) {
      // Reads behind a failed scrub may run, since their replies are then dropped.
      protocol.sendSync(ReplyVisibility.NOBODY, null);
    }
    statements.closeStale(protocol.toServer());
    protocol.unnamed().lostOnServer();
    return !protocol.scrub().isRequired();
  }

  /** Whether the server has all that the read needs, so that it would take no time to prepare. */
  public boolean isReadyFor(PlainRead read) {
    return read.statement == null || statements.nameOf(read.statement) != null;
  }

  /** Writes the read, and does not flush. */
  public void add(R reader) {
    if (size == entries.size()) {
      entries.add(new Entry());
    }
    Entry entry = entries.get(size++);
    PlainRead read = reader.read();
    entry.reader = reader;
    entry.shape = read.shape();
    protocol.scrub().used(read.session);
    ByteBuf in = reader.request();
    if (read.statement == null) {
      protocol.toServer().forward(in, in.readerIndex(), read.length);
      return;
    }
    ByteBuf out = protocol.toServer().buffer();
    String ours = statements.nameOf(read.statement);
    if (ours == null) {
      entry.preparation = statements.prepare(read.statement, out);
      ours = entry.preparation.name();
      protocol.counters().add(Stat.SERVER_PARSES, 1);
    }
    protocol.counters().add(Stat.BINDS, 1);
    int rest = Frames.HEADER + 1 + read.nameLength;
    out.writeByte(Frontend.BIND)
        .writeInt(in.getInt(in.readerIndex() + 1) - read.nameLength + ours.length())
        .writeByte(0);
    out.writeCharSequence(ours, ISO_8859_1);
    out.writeBytes(in, in.readerIndex() + rest, read.length - rest);
  }

  /** Abandons a read, so that its reply is dropped. */
  public void abandon(int index) {
    entries.get(index).reader = null;
    if (index == 0) {
      stream.discard();
      streaming = false;
    }
  }

  /** Takes as much as it can of what the server has sent. It stops at a fatal error. */
  public void take(ByteBuf in, long now) {
    if (!hasStarted()) {
      protocol.replies().takeOwed(in, now);
      if (!hasStarted() || protocol.replies().fatalError() != null) {
        return;
      }
      events.started(now);
    }
    boolean more = true;
    while (more && size > 0 && stream.run(in)) {
      more = next(entries.get(0), in, now);
    }
    if (size == 0 && in.isReadable()) {
      protocol.replies().take(in, now);
    }
  }

  private boolean next(Entry entry, ByteBuf in, long now) {
    if (entry.reader == null) {
      dropHeld(in);
    }
    if (!message.find(in, in.readerIndex() + held, protocol.settings().maxBytes())) {
      return false;
    }
    boolean holds = entry.reader != null && !streaming;
    if (holds
        && entry.preparation == null
        && held + message.size() > MAX_HELD
        && message.type() != Backend.READY) {
      if (events.avoids(null)) {
        refuse(entry, true);
        return true;
      }
      deliverHeldReply(entry, in);
      streaming = true;
      events.streams(requireNonNull(entry.reader));
      return true;
    }
    if ((message.mustBeGathered(entry.preparation) || holds) && !message.hasArrived()) {
      return false;
    }
    ErrorOrNotice error = message.error();
    if (error != null && error.isFatal()) {
      dropHeld(in);
      protocol.replies().take(in, now);
      return false;
    }
    bytes += message.size();
    if (message.type() == Backend.READY) {
      ready(entry, in, now);
      return true;
    }
    boolean passed = note(entry, error);
    R reader = entry.reader;
    if (passed && reader != null && !streaming) {
      held += (int) message.size();
    } else {
      dropHeld(in);
      stream.start(message.size(), passed && reader != null ? reader.sink() : null);
    }
    return true;
  }

  private void dropHeld(ByteBuf in) {
    in.skipBytes(held);
    held = 0;
  }

  /**
   * Processes one reply, and returns whether it is for the client. A reply for the node either
   * precedes all of the client's or ends the read.
   */
  private boolean note(Entry entry, @Nullable ErrorOrNotice error) {
    byte type = message.type();
    switch (type) {
      case Backend.CLOSE_COMPLETE -> {
        return false;
      }
      case Backend.PARAMETER_STATUS, Backend.NOTIFICATION -> {
        if (type == Backend.PARAMETER_STATUS) {
          // A server sends this after a promotion, or a reload of its configuration.
          protocol.parameterStatus(message.body(), false);
        }
        refuse(entry, true);
        return false;
      }
      case Backend.ERROR -> failed(entry, error);
      case Backend.PARSE_COMPLETE -> parsed = true;
      case Backend.DATA_ROW,
          Backend.ROW_DESCRIPTION,
          Backend.COMMAND_COMPLETE,
          Backend.BIND_COMPLETE,
          Backend.NO_DATA,
          Backend.PORTAL_SUSPENDED,
          Backend.NOTICE,
          Backend.PARAMETER_DESCRIPTION -> {}
      default -> message.expect(false);
    }
    PreparedReads.Preparation preparation = entry.preparation;
    if (preparation == null) {
      return true;
    }
    message.showTo(preparation);
    if (type == Backend.ERROR || type == Backend.ROW_DESCRIPTION || type == Backend.NO_DATA) {
      entry.preparation = null;
      preparation.ended(
          type == Backend.ERROR ? ReplyObserver.Outcome.FAILED : ReplyObserver.Outcome.DONE);
      if (type == Backend.ERROR || !preparation.matches()) {
        refuse(entry, false);
      }
    }
    return false;
  }

  private void failed(Entry entry, @Nullable ErrorOrNotice error) {
    failed = true;
    R reader = entry.reader;
    if (error == null || reader == null) {
      return;
    }
    if ((reader.read().statement != null && ABOUT_STATEMENT.contains(error.code()))
        || events.avoids(error)) {
      refuse(entry, false);
    } else if (error.isSyntaxError()) {
      // A value may have been taken for a name.
      entry.shape = reader.read().session.shapes().none();
    }
  }

  private void refuse(Entry entry, boolean all) {
    R reader = entry.reader;
    if (reader != null && !streaming) {
      entry.reader = null;
      events.refused(reader, all);
    }
  }

  private void deliverHeldReply(Entry entry, ByteBuf in) {
    R reader = requireNonNull(entry.reader);
    reader.read().consume(reader.request(), parsed);
    reader.sink().forward(in, in.readerIndex(), held);
    dropHeld(in);
  }

  private void ready(Entry entry, ByteBuf in, long now) {
    if (message.status() != Backend.IDLE) {
      throw new ProtocolException("a read has left a transaction open");
    }
    held += (int) message.size();
    R reader = entry.reader;
    if (reader != null) {
      byte status = reader.read().session.lazy.afterRead(failed, now - sentAt);
      in.setByte(in.readerIndex() + held - 1, status);
      if (streaming) {
        reader.sink().forward(in, in.readerIndex(), held);
      } else {
        deliverHeldReply(entry, in);
      }
      protocol.counters().add(Stat.BYTES_RECEIVED, reader.read().length);
      protocol.counters().add(Stat.BYTES_SENT, bytes);
      protocol.counters().countQuery(now - sentAt);
      if (status == Backend.IDLE) {
        protocol.counters().countTransaction(now - sentAt, now);
      }
    }
    dropHeld(in);
    Shape shape = running();
    long replied = bytes;
    boolean hasFailed = failed;
    entry.reader = null;
    entry.shape = null;
    entries.add(entries.remove(0));
    size--;
    bytes = 0;
    streaming = false;
    parsed = false;
    failed = false;
    events.ended(reader, shape, replied, hasFailed, now);
  }
}
