package io.pgfleet.protocol;

import io.pgfleet.stats.Shape;
import io.pgfleet.wire.Frontend;
import io.pgfleet.wire.ProtocolException;
import java.util.function.Predicate;
import java.util.stream.IntStream;
import org.apache.commons.lang3.ArrayUtils;
import org.jspecify.annotations.Nullable;

/** The replies that a server owes, in order: for each request, its type and who gets the reply. */
final class Ledger {
  /** Past this many unanswered requests the client is not read, as if the server were busy. */
  static final int LIMIT = 8192;

  /** Marks where a client ended a COPY; nothing answers it. */
  static final byte COPY_END = Frontend.COPY_DONE;

  /**
   * Marks the probe after a failed COPY. It stands for the Syncs sent during the COPY, since the
   * server may have ignored any number of them.
   */
  static final byte PROBE = '?';

  private static final byte VOID = 0;

  private byte[] types = new byte[8];
  private ReplyVisibility[] visibilities = new ReplyVisibility[8];
  private @Nullable ClientSink[] recipients = new ClientSink[8];
  private @Nullable ReplyObserver[] observers = new ReplyObserver[8];
  private @Nullable Shape[] shapes = new Shape[8];
  private int head;
  private int size;
  private int copyEnds;

  void add(
      byte type,
      ClientSink recipient,
      ReplyVisibility visibility,
      @Nullable ReplyObserver observer,
      @Nullable Shape shape) {
    if (size == types.length) {
      grow();
    }
    int at = slot(size++);
    types[at] = type;
    visibilities[at] = visibility;
    recipients[at] = recipient;
    observers[at] = observer;
    shapes[at] = shape;
    copyEnds += type == COPY_END ? 1 : 0;
  }

  /** Doubles the ring by repeating each array, so that every entry keeps its offset. */
  private void grow() {
    types = ArrayUtils.addAll(types, types);
    visibilities = ArrayUtils.addAll(visibilities, visibilities);
    recipients = ArrayUtils.addAll(recipients, recipients);
    observers = ArrayUtils.addAll(observers, observers);
    shapes = ArrayUtils.addAll(shapes, shapes);
    IntStream.range(size, types.length).map(this::slot).forEach(this::clear);
  }

  boolean isEmpty() {
    return size == 0;
  }

  /** Counts the client's queries and Syncs that have yet to get their ReadyForQuery. */
  int readiesOwed() {
    return (int) clientRequests().filter(type -> Frontend.isAnsweredByReady((byte) type)).count();
  }

  /** Whether the server owes anybody a ReadyForQuery. */
  boolean expectsReady() {
    return size > 0
        && IntStream.range(0, size).anyMatch(i -> Frontend.isAnsweredByReady(types[slot(i)]));
  }

  boolean hasClientRequests() {
    return size > 0 && clientRequests().findAny().isPresent();
  }

  /** Whether the client's last unanswered message is a query or a Sync. */
  boolean endsInClientReady() {
    return Frontend.isAnsweredByReady(
        (byte) clientRequests().reduce(VOID, (earlier, later) -> later));
  }

  private IntStream clientRequests() {
    return IntStream.range(0, size)
        .map(this::slot)
        .filter(at -> visibilities[at] == ReplyVisibility.CLIENT && types[at] != VOID)
        .map(at -> types[at]);
  }

  boolean isFull() {
    return size >= LIMIT;
  }

  /** Whether a client has ended a COPY whose outcome is not yet known. */
  boolean hasCopyEnd() {
    return copyEnds > 0;
  }

  /** The type of the request that the next reply belongs to; 0 if there is none. */
  byte type() {
    return size == 0 ? VOID : types[head];
  }

  /**
   * Returns how much of the next reply the client may see. A message that no request asked for goes
   * to the client.
   */
  ReplyVisibility visibility() {
    return size == 0 ? ReplyVisibility.CLIENT : visibilities[head];
  }

  /** The client for whom the next reply's request was sent; null with nothing owed. */
  @Nullable ClientSink recipient() {
    return size == 0 ? null : recipients[head];
  }

  @Nullable ReplyObserver observer() {
    return size == 0 ? null : observers[head];
  }

  /** Returns the shape of the client's statement that is being answered, or null. */
  @Nullable Shape shape() {
    return size == 0 ? null : shapes[head];
  }

  /**
   * Returns the shape of the first unanswered request that has one and passes the test, or null.
   */
  @Nullable Shape firstShape(Predicate<Shape> test) {
    for (int i = 0; i < size; i++) {
      Shape shape = shapes[slot(i)];
      if (shape != null && test.test(shape)) {
        return shape;
      }
    }
    return null;
  }

  void replaceShape(Shape shape) {
    shapes[head] = shape;
  }

  void end(ReplyObserver.Outcome outcome) {
    ReplyObserver observer = observers[head];
    do {
      strike(0);
      head = slot(1);
      size--;
    } while (size > 0 && (types[head] == VOID || types[head] == COPY_END));
    if (observer != null) {
      observer.ended(outcome);
    }
  }

  /** After an error the server ignores everything up to a Sync. False if none has been sent. */
  boolean skipToSync() {
    while (size > 0 && types[head] != Frontend.SYNC) {
      end(ReplyObserver.Outcome.SKIPPED);
    }
    return size > 0;
  }

  /** Whether a Sync was sent between the request that began a COPY and the end of its data. */
  boolean hasSyncInCopy() {
    for (int i = 1; i < size && types[slot(i)] != COPY_END; i++) {
      if (types[slot(i)] == Frontend.SYNC) {
        return true;
      }
    }
    return false;
  }

  /**
   * Removes the Syncs that the server ignored during a COPY, and the marker of its end. With {@code
   * all}, it removes every such entry.
   */
  void strikeCopy(boolean all) {
    for (int i = 1; i < size; i++) {
      byte type = types[slot(i)];
      if (type != VOID && type != Frontend.SYNC && type != COPY_END) {
        throw new ProtocolException("unexpected message during COPY");
      }
      strike(i);
      if (type == COPY_END && !all) {
        return;
      }
    }
  }

  /** Removes the Syncs that the server has ignored during a COPY that will never end. */
  void strikeSyncsOfCopy() {
    for (int i = 1; i < size && types[slot(i)] != COPY_END; i++) {
      if (types[slot(i)] == Frontend.SYNC) {
        strike(i);
      }
    }
  }

  private void strike(int offset) {
    copyEnds -= types[slot(offset)] == COPY_END ? 1 : 0;
    clear(slot(offset));
  }

  private void clear(int at) {
    types[at] = VOID;
    observers[at] = null;
    shapes[at] = null;
    recipients[at] = null;
  }

  private int slot(int offset) {
    return (head + offset) & (types.length - 1);
  }
}
