package io.pgfleet.protocol;

import static java.util.Objects.requireNonNull;

import io.netty.buffer.ByteBuf;
import io.pgfleet.sql.BlockCommand;
import io.pgfleet.sql.SqlFindings;
import io.pgfleet.sql.TransactionModes;
import io.pgfleet.stats.ReadEvent;
import io.pgfleet.stats.ReadVerdict;
import io.pgfleet.stats.Shape;
import io.pgfleet.wire.Backend;
import io.pgfleet.wire.ErrorOrNotice;
import io.pgfleet.wire.Frontend;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/** Knows which shape each of the linked client's requests is about, and counts them as they end. */
final class QueryTracker {
  /** The named portals that are remembered. Drivers use one for each result that is open. */
  private static final int PORTALS = 8;

  private final ProtocolState protocol;
  private final int[] portalNames = new int[PORTALS];
  private final @Nullable Shape[] portals = new Shape[PORTALS];
  private int nextPortal;
  private @Nullable Shape unnamedPortal;

  /** The shape of the request that is being added to the ledger. */
  private @Nullable Shape entering;

  /** The shape of the last statement that has ended. */
  private @Nullable Shape last;

  /** The earliest time at which the server can have begun its present statement. */
  private long since;

  /** Whether the linked client has an unanswered request. Other replies belong to the node. */
  private boolean started;

  /** The shape of the last Execute, until a message about another statement follows. */
  private @Nullable Shape executed;

  QueryTracker(ProtocolState protocol) {
    this.protocol = protocol;
  }

  private ShapeSource shapes() {
    return protocol.session().shapes();
  }

  void link() {
    if (nextPortal > 0) {
      Arrays.fill(portals, null);
      nextPortal = 0;
    }
    unnamedPortal = null;
    started = false;
    executed = null;
    entering = null;
    last = null;
  }

  /** Starts the clock, before each of the client's messages. */
  void request(long now) {
    entering = null;
    since = protocol.ledger().isEmpty() || !started ? now : since;
    started = true;
  }

  /** Stops the clock, since the client has had all its replies. */
  void answered() {
    started = false;
  }

  @Nullable Shape entering() {
    return entering;
  }

  /** Scans the text that the present request holds. */
  SqlFindings scan(ByteBuf in, int index, int length) {
    SqlFindings findings =
        shapes()
            .scan(in, index, length, protocol.session().parameters(), protocol.ledger().isEmpty());
    about(shapes().last());
    return findings;
  }

  /** Sets the shape of the present request, which is null if it has none. */
  void about(@Nullable Shape shape) {
    entering = shape == null ? shapes().none() : shape;
    if (executed != null && !executed.equals(entering)) {
      separate(executed, entering);
      executed = null;
    }
  }

  /**
   * Has the server report the end of one statement before it begins the next of the same Sync
   * group. Otherwise both would seem to end together, and the first would be charged with the time
   * of both. Brief statements are spared that write.
   */
  private void separate(Shape first, Shape next) {
    if (!protocol.isGroupClosed() && takesTime(first) && !(first.isBrief() && next.isBrief())) {
      protocol.sendFlush();
    }
  }

  /** A BEGIN takes no time, so the time until its reply belongs to the statement behind it. */
  private static boolean takesTime(Shape shape) {
    BlockCommand command = ShapeAnalysis.of(shape).block;
    return command == null || command.verb().ends();
  }

  /**
   * Admits the present Query or Execute under its limit, or returns its error. A refused request is
   * not counted.
   */
  @Nullable ErrorOrNotice admit() {
    ErrorOrNotice refusal = protocol.session().permits.admit(entering);
    entering = refusal == null ? entering : null;
    return refusal;
  }

  /** Returns a lasting reference to the last scanned shape, for a prepared statement. */
  Shape.Handle handle() {
    return requireNonNull(entering).handle;
  }

  /** The present request is a Bind, with its portal's name at the index. */
  void binds(ByteBuf in, int index) {
    if (in.getByte(index) == 0) {
      unnamedPortal = entering;
    } else {
      int at = nextPortal++ % PORTALS;
      nextPortal = nextPortal > PORTALS * 2 ? nextPortal - PORTALS : nextPortal;
      portalNames[at] = hashOfName(in, index);
      portals[at] = entering;
    }
  }

  void executes(ByteBuf in, int index) {
    Shape shape = unnamedPortal;
    if (in.getByte(index) != 0) {
      int name = hashOfName(in, index);
      shape = null;
      for (int age = 1; age <= Math.min(PORTALS, nextPortal) && shape == null; age++) {
        int at = (nextPortal - age) % PORTALS;
        shape = portalNames[at] == name ? portals[at] : null;
      }
    }
    about(shape);
    executed = entering;
  }

  private static int hashOfName(ByteBuf in, int index) {
    int hash = 0;
    for (int at = index; at < in.writerIndex() && in.getByte(at) != 0; at++) {
      hash = hash * 31 + in.getByte(at);
    }
    return hash;
  }

  /** Counts a reply before it leaves the ledger. A simple query or a Bind is one call. */
  void reply(byte type, long now) {
    Shape shape = protocol.ledger().shape();
    if (shape == null || protocol.ledger().visibility() != ReplyVisibility.CLIENT) {
      return;
    }
    byte request = protocol.ledger().type();
    if (type == Backend.BIND_COMPLETE) {
      shapes().count(shape, 1, 0, false);
    } else if (request == Frontend.QUERY && type == Backend.READY) {
      ended(shape, 1, false, now);
    } else if (request == Frontend.EXECUTE && endsExecute(type)) {
      ended(shape, 0, false, now);
    }
  }

  private static boolean endsExecute(byte type) {
    return type == Backend.COMMAND_COMPLETE
        || type == Backend.PORTAL_SUSPENDED
        || type == Backend.EMPTY_QUERY;
  }

  /**
   * Counts an error. The shape of text that the server cannot parse is dropped, because a value in
   * it may have been taken for a name.
   */
  void error(@Nullable ErrorOrNotice error, long now) {
    Ledger ledger = protocol.ledger();
    if (ledger.shape() != null && error != null && error.isSyntaxError()) {
      ledger.replaceShape(shapes().none());
    }
    Shape shape = ledger.shape();
    if (shape != null && ledger.type() == Frontend.QUERY) {
      shapes().count(shape, 0, 0, true);
    } else if (shape != null) {
      ended(shape, ledger.type() == Frontend.EXECUTE ? 0 : 1, true, now);
    } else if (last != null && ledger.type() == Frontend.SYNC) {
      shapes().count(last, 0, 0, true);
    }
  }

  private void ended(Shape shape, int calls, boolean failed, long now) {
    long took = takesTime(shape) || protocol.ledger().type() == Frontend.QUERY ? now - since : 0;
    shapes().count(shape, calls, took, failed);
    shape.took(took);
    if (shape.verdict == ReadVerdict.PLAIN
        && protocol.settings().shared()
        && (last != null || protocol.status() != Backend.IDLE)) {
      protocol.counters().reads.count(ReadVerdict.IN_TRANSACTION);
      if (last != null && couldBeLazy(last, shape)) {
        protocol.counters().reads.count(ReadEvent.LAZY_POSSIBLE);
      }
    }
    since += took;
    last = shape;
  }

  /** Whether a plain read, and the statement before it, would need no server if they were lazy. */
  private boolean couldBeLazy(Shape before, Shape read) {
    BlockCommand command = ShapeAnalysis.of(before).block;
    return command != null
        && !command.verb().ends()
        && protocol.session().lazy.allows(command.modes(), TransactionModes.Isolation.ABSENT)
        && !ShapeAnalysis.of(read).readsTransactionTime();
  }

  /** Counts the time of a statement that is still running when the link ends. */
  void cutShort(long now) {
    Shape shape = running();
    if (shape != null && protocol.isLinked()) {
      ended(
          shape,
          protocol.ledger().type() == Frontend.EXECUTE ? 0 : 1,
          protocol.replies().fatalError() == null,
          now);
    }
  }

  /** Returns the shape of the running statement, or else of the last one. */
  @Nullable Shape current() {
    Shape running = running();
    return running != null ? running : last;
  }

  /**
   * Returns the shape of the running statement, or null. The replies to a BEGIN before it may still
   * be owed.
   */
  @Nullable Shape running() {
    Shape slow = protocol.ledger().firstShape(QueryTracker::takesTime);
    return slow != null ? slow : protocol.ledger().shape();
  }
}
