package io.pgfleet.session;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.pgfleet.wire.Report;
import java.util.ArrayDeque;
import org.jspecify.annotations.Nullable;

/**
 * Keeps a server's unnamed statement its client's. While a client stays on one server nothing needs
 * doing; this notes which of its statements survived, and prepares that again on the next server.
 */
final class UnnamedKeeper {
  /** Past this much text in flight the client is not read. */
  private static final int MOST_BACKLOG = 4 << 20;

  private static final int SMALL = 4096;

  private final Conversation talk;
  private final ByteBuf backlog = Unpooled.buffer(256);
  private final ArrayDeque<Findings> backlogFindings = new ArrayDeque<>(2);
  private final ArrayDeque<Dialect> backlogDialects = new ArrayDeque<>(2);
  private final Witness parsed = new Parsed();
  private final Witness dropped = new Dropped();

  /** Whose statement the server has, and which; a version of 0 is none. */
  private long owner;

  private long version;

  /** Requests in flight that replace or drop it, the group of the latest, and what that holds. */
  private int inFlight;

  private long touchedIn = -1;
  private Findings latest = Findings.NONE;
  private boolean unbound;

  UnnamedKeeper(Conversation talk) {
    this.talk = talk;
  }

  /** For a Parse, whose body is kept until it is answered; a length of 0 keeps nothing. */
  Witness parse(ByteBuf in, int from, int length, Findings findings) {
    backlog.writeInt(length).writeBytes(in, from, length);
    backlogFindings.add(findings);
    backlogDialects.add(talk.dialects.current());
    talk.session.unnamed.used = false;
    weigh();
    touch(findings);
    unbound = length == 0;
    return parsed;
  }

  /** For a simple query or a Close. */
  Witness drop() {
    touch(Findings.NONE);
    unbound = false;
    return dropped;
  }

  /** For a Bind, which needs no witness. */
  @Nullable Witness bind() {
    talk.session.unnamed.used = true;
    unbound = false;
    return null;
  }

  Witness describe() {
    Unnamed own = talk.session.unnamed;
    return new Description() {
      @Override
      public void ended(Outcome outcome) {
        Plan plan = own.plan();
        if (outcome == Outcome.DONE && plan != null) {
          own.described = plan.described(types, columns, null);
          weigh();
        }
      }
    };
  }

  private void weigh() {
    talk.session.bytesInFlight = backlog.capacity() > SMALL ? backlog.capacity() : 0;
    talk.session.weigh();
  }

  private void touch(Findings findings) {
    inFlight++;
    touchedIn = talk.group;
    latest = findings;
  }

  boolean isBacklogged() {
    return backlog.writerIndex() > MOST_BACKLOG;
  }

  boolean isPinned() {
    return unbound && talk.session.unnamed.version != 0;
  }

  /** Whether it is certain which statement the client's next message would find. */
  boolean isKnown() {
    return inFlight == 0 || touchedIn == talk.group;
  }

  Findings findings() {
    return inFlight > 0 ? latest : talk.session.unnamed.findings;
  }

  /** Whether the server's unnamed statement is the client's, or will be. */
  boolean isInPlace() {
    long wanted = talk.session.unnamed.version;
    return inFlight > 0 || (wanted == version && (wanted == 0 || owner == talk.session.id));
  }

  /** Makes it so, for a Bind or a Describe. */
  Preparer.Readiness restore(Preparer preparer, Preparer.Use use) {
    Session session = talk.session;
    long wanted = session.unnamed.version;
    Plan plan = session.unnamed.plan();
    weigh();
    if (session.unnamed.wasShed) {
      talk.sendFailure(
          () ->
              Report.error(
                  "53200",
                  "the pooler was short of memory and dropped the unnamed statement after it had run; parse it again"));
      return Preparer.Readiness.ANSWERED;
    }
    if (plan == null) {
      // The client has none, so the server must say so too.
      talk.sendClose("", drop());
      return Preparer.Readiness.READY;
    }
    owner = -1;
    version = -1;
    return preparer.revive(
        plan,
        session.unnamed.dialect,
        use,
        "",
        found -> {
          if (found != null) {
            owner = session.id;
            version = wanted;
          }
        });
  }

  /** A query of ours has dropped or replaced it. */
  void lostOnServer() {
    owner = -1;
    version = -1;
  }

  /** The client's query never reached the server, and would have dropped it. */
  void dropped() {
    talk.session.unnamed.clear();
  }

  private final class Parsed implements Witness {
    @Override
    public void ended(Outcome outcome) {
      int length = backlog.readInt();
      Findings findings = backlogFindings.remove();
      Dialect dialect = backlogDialects.remove();
      if (outcome == Outcome.DONE) {
        inFlight--;
        talk.session.unnamed.set(backlog, length, findings);
        talk.session.unnamed.dialect = dialect;
        owner = talk.session.id;
        version = talk.session.unnamed.version;
      } else {
        backlog.skipBytes(length);
        dropped.ended(outcome);
      }
      if (!backlog.isReadable()) {
        backlog.clear().capacity(Math.min(backlog.capacity(), SMALL));
      }
      weigh();
    }
  }

  private final class Dropped implements Witness {
    @Override
    public void ended(Outcome outcome) {
      inFlight--;
      if (outcome != Outcome.SKIPPED) {
        talk.session.unnamed.clear();
        version = 0;
        talk.session.weigh();
      }
    }
  }
}
