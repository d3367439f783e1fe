package io.pgfleet.session;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.util.Objects.requireNonNull;

import io.netty.buffer.ByteBuf;
import io.pgfleet.stats.Stat;
import io.pgfleet.wire.Frames;
import io.pgfleet.wire.Frontend;
import io.pgfleet.wire.ProtocolException;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Turns a client's extended messages into those that mean the same on a shared server. */
final class Translator {
  /** The longest Parse of a named statement, which has to be kept. */
  static final int MOST_STATEMENT_BYTES = 8 << 20;

  /** The longest that the names at the start of a message may be. */
  private static final int MOST_NAME_BYTES = 64 << 10;

  private static final Logger LOG = LoggerFactory.getLogger(Translator.class);
  private static final int INCOMPLETE = -1;

  private final Conversation talk;
  private final Flow flow;
  private final Preparer preparer;
  private final SqlScan scanner = new SqlScan();
  private final Name name = new Name();

  Translator(Conversation talk, Flow flow) {
    this.talk = talk;
    this.flow = flow;
    preparer = new Preparer(talk);
  }

  Findings scan(ByteBuf in, int index, int length) {
    return scanner.scan(in, index, length, talk.backslashEscapes());
  }

  Pace take(byte type, ByteBuf in, int length) {
    int body = in.readerIndex() + Frames.HEADER;
    boolean about = type == Frontend.DESCRIBE || type == Frontend.CLOSE;
    int first = endOfName(in, about ? body + 1 : body, length);
    int second =
        type == Frontend.BIND && first != INCOMPLETE ? endOfName(in, first + 1, length) : first;
    if (second == INCOMPLETE) {
      return Pace.HUNGRY;
    }
    if (type == Frontend.EXECUTE) {
      return execute(in, body, first, length);
    }
    if (about && in.getByte(body) != Frontend.STATEMENT) {
      return pass(type, length, null);
    }
    int from = type == Frontend.PARSE ? body : (about ? body : first) + 1;
    return from == second
        ? unnamed(type, in, second, length)
        : named(type, in, from, second, length);
  }

  private static int endOfName(ByteBuf in, int from, int length) {
    long end = (long) in.readerIndex() + Frames.HEADER + length;
    int limit = (int) Math.min(end, in.writerIndex());
    int zero = from < limit ? in.indexOf(from, limit, (byte) 0) : INCOMPLETE;
    if (zero == INCOMPLETE && (limit == end || limit - from > MOST_NAME_BYTES)) {
      throw new ProtocolException("invalid string in message");
    }
    return zero;
  }

  private Pace unnamed(byte type, ByteBuf in, int nameEnd, int length) {
    if (type == Frontend.CLOSE) {
      return pass(type, length, talk.unnamed.drop());
    }
    if (type == Frontend.PARSE) {
      return parseUnnamed(in, nameEnd + 1, length);
    }
    if (!talk.unnamed.isKnown()) {
      return talk.hold();
    }
    Findings findings = talk.unnamed.findings();
    if (needsWhole(type, findings, in, length)) {
      return Pace.HUNGRY;
    }
    if (!isReadyFor(findings)) {
      return talk.hold();
    }
    Preparer.Readiness readiness = Preparer.Readiness.READY;
    if (!talk.unnamed.isInPlace()) {
      Preparer.Use use = use(type, in, nameEnd, "");
      if (use == null) {
        return Pace.HUNGRY;
      }
      readiness = talk.unnamed.restore(preparer, use);
    }
    return switch (readiness) {
      case READY -> {
        used(type, in, findings);
        yield pass(
            type,
            length,
            type == Frontend.DESCRIBE ? talk.unnamed.describe() : talk.unnamed.bind());
      }
      case WAITING -> talk.hold();
      case ANSWERED -> drop(length);
    };
  }

  private Pace parseUnnamed(ByteBuf in, int from, int length) {
    if (length > Unnamed.MOST_BYTES) {
      return pass(Frontend.PARSE, length, talk.unnamed.parse(in, from, 0, Findings.UNREAD));
    }
    if (in.readableBytes() < Frames.HEADER + length) {
      return Pace.HUNGRY;
    }
    Findings findings = scan(in, from, Frames.terminator(in, from, from + length - 1) - from);
    if (talk.unnamed.isBacklogged() || !isReadyFor(findings)) {
      return talk.hold();
    }
    return pass(Frontend.PARSE, length, talk.unnamed.parse(in, from, length - 1, findings));
  }

  private Pace named(byte type, ByteBuf in, int from, int to, int length) {
    Catalog.Entry entry = talk.session.catalog.find(name.fill(in, from, to));
    talk.cache.vacate(name);
    if (entry != null && entry.isUnsureIn(talk.group)) {
      return talk.hold();
    }
    Statement statement = entry == null ? null : entry.current;
    if (type == Frontend.PARSE && (statement != null || talk.terms.mostStatements() > 0)) {
      return parse(in, to + 1, length, statement);
    }
    if (statement == null) {
      return pass(type, length, null);
    }
    if (type == Frontend.CLOSE) {
      return pass(type, length, talk.realNames.close(name));
    }
    if (needsWhole(type, statement.findings, in, length)) {
      return Pace.HUNGRY;
    }
    if (statement.fromSql ? !talk.realNames.placeWhole(name) : !isReadyFor(statement.findings)) {
      return talk.hold();
    }
    if (statement.fromSql) {
      used(type, in, statement.findings);
      return pass(type, length, null);
    }
    String ours = preparer.nameOf(statement);
    if (ours == null) {
      Preparer.Use use = use(type, in, to, name.toString());
      if (use == null) {
        return Pace.HUNGRY;
      }
      return preparer.revive(statement, use) == Preparer.Readiness.WAITING
          ? talk.hold()
          : drop(length);
    }
    used(type, in, statement.findings);
    talk.counters.add(Stat.BINDS, type == Frontend.BIND ? 1 : 0);
    return rename(type, in, from, to, length, ours, requireNonNull(entry).name);
  }

  /** Null until enough of the message has arrived. */
  private static Preparer.@Nullable Use use(byte type, ByteBuf in, int namesEnd, String rawName) {
    int values = type == Frontend.BIND ? Frontend.boundCount(in, namesEnd) : 0;
    return values < 0 ? null : new Preparer.Use(type, rawName, values);
  }

  private Pace parse(ByteBuf in, int from, int length, @Nullable Statement existing) {
    if (length > MOST_STATEMENT_BYTES
        || (existing == null && !talk.session.catalog.hasRoomFor(length))) {
      talk.sendFailure(() -> Preparer.overLimit(length > MOST_STATEMENT_BYTES));
      return drop(length);
    }
    if (in.readableBytes() < Frames.HEADER + length) {
      return Pace.HUNGRY;
    }
    if (existing != null) {
      // The server refuses the duplicate itself, after any fault in the text, as it would directly.
      if (!talk.realNames.placeHollow(name)) {
        return talk.hold();
      }
      LOG.info("prepared statement '{}' was already prepared", Frames.text(name.toString()));
      return pass(Frontend.PARSE, length, null);
    }
    Plan plan = Plan.parsed(in, from, in.readerIndex() + Frames.HEADER + length);
    Findings findings = scan(in, from, plan.text.length);
    Name own = new Name(name.toString());
    if (!isReadyFor(findings)) {
      return talk.hold();
    }
    preparer.prepare(own, new Statement(plan, findings, false, talk.dialects.current()));
    return drop(length);
  }

  private boolean isReadyFor(Findings findings) {
    return talk.channels.admit(findings) && talk.realNames.placeExecuted(findings);
  }

  /** The name of a setting or a sequence may be one of the values bound. */
  private static boolean needsWhole(byte type, Findings findings, ByteBuf in, int length) {
    return type == Frontend.BIND
        && !(findings.settingParameters().isEmpty() && findings.sequenceReads().isEmpty())
        && length <= Unnamed.MOST_BYTES
        && in.readableBytes() < Frames.HEADER + length;
  }

  private void used(byte type, ByteBuf in, Findings findings) {
    if (type == Frontend.BIND) {
      talk.realNames.bound(in, findings);
    }
  }

  private Pace execute(ByteBuf in, int from, int to, int length) {
    Findings findings = talk.realNames.ofPortal(in, from, to);
    if (!talk.realNames.place(findings, false)) {
      return talk.hold();
    }
    return pass(Frontend.EXECUTE, length, talk.realNames.follow(findings, null));
  }

  /** Passes the message on with our name for the statement in place of the client's. */
  private Pace rename(
      byte type, ByteBuf in, int from, int to, int length, String ours, Name theirs) {
    int body = in.readerIndex() + Frames.HEADER;
    ByteBuf out = talk.toServer.buffer();
    out.writeByte(type)
        .writeInt(4 + length - (to - from) + ours.length())
        .writeBytes(in, body, from - body);
    out.writeCharSequence(ours, ISO_8859_1);
    talk.sent(type, Audience.CLIENT, preparer.speakingOf(theirs));
    in.readerIndex(to);
    flow.start(length - (to - body), talk.toServer);
    return Pace.GO;
  }

  private Pace pass(byte type, int length, @Nullable Witness witness) {
    talk.sent(type, Audience.CLIENT, witness);
    flow.start((long) Frames.HEADER + length, talk.toServer);
    return Pace.GO;
  }

  private Pace drop(int length) {
    flow.start((long) Frames.HEADER + length, null);
    return Pace.GO;
  }
}
