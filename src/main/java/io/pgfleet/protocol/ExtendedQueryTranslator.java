package io.pgfleet.protocol;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import io.netty.buffer.ByteBuf;
import io.pgfleet.sql.SqlFindings;
import io.pgfleet.sql.StatementName;
import io.pgfleet.stats.Shape;
import io.pgfleet.stats.Stat;
import io.pgfleet.wire.Frames;
import io.pgfleet.wire.Frontend;
import io.pgfleet.wire.ProtocolException;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Rewrites extended-protocol messages, so that they mean the same on a shared connection. */
final class ExtendedQueryTranslator {
  /** The maximum size of a named statement's Parse, whose text the node must keep. */
  static final int MAX_STATEMENT_BYTES = 8 << 20;

  /** The maximum size of the names at the start of a message. */
  private static final int MAX_NAME_BYTES = 64 << 10;

  private static final Logger LOG = LoggerFactory.getLogger(ExtendedQueryTranslator.class);
  private static final int INCOMPLETE = -1;

  private final ProtocolState protocol;
  private final MessageStream stream;
  private final StatementPreparer preparer;

  private final StatementName name = new StatementName();

  ExtendedQueryTranslator(ProtocolState protocol, MessageStream stream) {
    this.protocol = protocol;
    this.stream = stream;
    preparer = new StatementPreparer(protocol);
  }

  RequestProgress take(byte type, ByteBuf in, int length) {
    int body = in.readerIndex() + Frames.HEADER;
    boolean about = type == Frontend.DESCRIBE || type == Frontend.CLOSE;
    int first = endOfName(in, about ? body + 1 : body, length);
    int second =
        type == Frontend.BIND && first != INCOMPLETE ? endOfName(in, first + 1, length) : first;
    if (second == INCOMPLETE) {
      return RequestProgress.NEED_MORE_BYTES;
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
    if (zero == INCOMPLETE && (limit == end || limit - from > MAX_NAME_BYTES)) {
      throw new ProtocolException("invalid string in message");
    }
    return zero;
  }

  private RequestProgress unnamed(byte type, ByteBuf in, int nameEnd, int length) {
    if (type == Frontend.CLOSE) {
      return pass(type, length, protocol.unnamed().drop());
    }
    if (type == Frontend.PARSE) {
      return parseUnnamed(in, nameEnd + 1, length);
    }
    if (!protocol.unnamed().isKnown()) {
      return protocol.waitForServer();
    }
    Shape shape = protocol.unnamed().shape();
    protocol.queryTracker().about(shape);
    // Without a statement the server refuses the message, and nothing runs.
    SqlFindings findings =
        shape == null ? SqlFindings.NONE : ofUse(type, protocol.unnamed().findings());
    if (needsWhole(type, findings, in, length)) {
      return RequestProgress.NEED_MORE_BYTES;
    }
    if (!isReadyFor(findings)) {
      return protocol.waitForServer();
    }
    StatementPreparer.Readiness readiness = StatementPreparer.Readiness.READY;
    if (!protocol.unnamed().isInPlace()) {
      StatementPreparer.Use use = use(type, in, nameEnd, "");
      if (use == null) {
        return RequestProgress.NEED_MORE_BYTES;
      }
      readiness = protocol.unnamed().restore(preparer, use);
    }
    return switch (readiness) {
      case READY -> {
        used(type, in, findings);
        if (type == Frontend.DESCRIBE) {
          yield pass(type, length, protocol.unnamed().describe());
        }
        protocol.unnamed().bound();
        yield pass(type, length, null);
      }
      case WAITING -> protocol.waitForServer();
      case ANSWERED -> drop(length);
    };
  }

  private RequestProgress parseUnnamed(ByteBuf in, int from, int length) {
    if (length > UnnamedStatement.MAX_BYTES) {
      protocol.queryTracker().about(null);
      protocol.sent(
          Frontend.PARSE,
          ReplyVisibility.CLIENT,
          protocol.unnamed().parse(in, from, 0, SqlFindings.UNREAD));
      stream.start((long) Frames.HEADER + length, new LongText(protocol, length));
      return RequestProgress.CONTINUE;
    }
    if (in.readableBytes() < Frames.HEADER + length) {
      return RequestProgress.NEED_MORE_BYTES;
    }
    SqlFindings findings = scan(in, from, Frames.terminator(in, from, from + length - 1) - from);
    if (protocol.unnamed().isBacklogged() || !isReadyFor(findings)) {
      return protocol.waitForServer();
    }
    return pass(Frontend.PARSE, length, protocol.unnamed().parse(in, from, length - 1, findings));
  }

  private RequestProgress named(byte type, ByteBuf in, int from, int to, int length) {
    ClientStatements.Entry entry = protocol.session().statements.find(name.fill(in, from, to));
    protocol.cache().vacate(name);
    if (entry != null && entry.isUnsureIn(protocol.group())) {
      return protocol.waitForServer();
    }
    ClientStatement statement = entry == null ? null : entry.current;
    if (type == Frontend.PARSE && (statement != null || protocol.settings().maxStatements() > 0)) {
      return parse(in, to + 1, length, statement);
    }
    if (type == Frontend.CLOSE) {
      return close(length, to - from, statement == null ? null : protocol.placer().close(name));
    }
    protocol
        .queryTracker()
        .about(statement == null ? null : statement.shapeFor(protocol.session()));
    if (statement == null) {
      if (protocol.settings().maxStatements() == 0 && protocol.settings().followsSql()) {
        // The statement has passed unread.
        protocol.scrub().require();
      }
      used(type, in, null);
      return pass(type, length, null);
    }
    SqlFindings findings = ofUse(type, statement.findings);
    if (needsWhole(type, findings, in, length)) {
      return RequestProgress.NEED_MORE_BYTES;
    }
    if (statement.fromSql ? !protocol.placer().placeWhole(name) : !isReadyFor(findings)) {
      return protocol.waitForServer();
    }
    if (statement.fromSql) {
      used(type, in, findings);
      return pass(type, length, null);
    }
    String ours = preparer.nameOf(statement);
    if (ours == null) {
      StatementPreparer.Use use = use(type, in, to, name.toString());
      if (use == null) {
        return RequestProgress.NEED_MORE_BYTES;
      }
      return preparer.prepareAgain(statement, use) == StatementPreparer.Readiness.WAITING
          ? protocol.waitForServer()
          : drop(length);
    }
    used(type, in, findings);
    protocol.counters().add(Stat.BINDS, type == Frontend.BIND ? 1 : 0);
    return rename(type, in, from, to, length, ours, requireNonNull(entry).name);
  }

  /**
   * The server hangs up on a very long Close, though we took the Parse of that name. So it gets
   * only the part of the name that it compares.
   */
  private RequestProgress close(int length, int nameBytes, @Nullable ReplyObserver observer) {
    boolean endsWithName = length == 1 + nameBytes + 1;
    if (nameBytes <= StatementName.SIGNIFICANT || !endsWithName) {
      return pass(Frontend.CLOSE, length, observer);
    }
    protocol.sendClose(name.toString(), ReplyVisibility.CLIENT, observer);
    return drop(length);
  }

  /** Reads which statement the message uses, or returns null until enough has arrived. */
  private static StatementPreparer.@Nullable Use use(
      byte type, ByteBuf in, int namesEnd, String rawName) {
    int values = type == Frontend.BIND ? Frontend.boundCount(in, namesEnd) : 0;
    return values < 0 ? null : new StatementPreparer.Use(type, rawName, values);
  }

  private RequestProgress parse(
      ByteBuf in, int from, int length, @Nullable ClientStatement existing) {
    if (length > MAX_STATEMENT_BYTES
        || (existing == null && !protocol.session().statements.hasRoomFor(length))) {
      protocol.sendFailure(() -> StatementPreparer.overLimit(length > MAX_STATEMENT_BYTES));
      return drop(length);
    }
    if (in.readableBytes() < Frames.HEADER + length) {
      return RequestProgress.NEED_MORE_BYTES;
    }
    if (existing != null) {
      // The server refuses the duplicate itself, after any fault in the text, as it would directly.
      if (!protocol.placer().placeHollow(name)) {
        return protocol.waitForServer();
      }
      LOG.info("prepared statement '{}' was already prepared", Frames.text(name.toString()));
      return pass(Frontend.PARSE, length, null);
    }
    StatementKey key = StatementKey.parsed(in, from, in.readerIndex() + Frames.HEADER + length);
    SqlFindings findings = scan(in, from, key.text.length);
    StatementName own = name.copy();
    if (!isReadyFor(findings)) {
      return protocol.waitForServer();
    }
    ClientStatement statement =
        new ClientStatement(key, findings, false, protocol.literalSettings().current());
    statement.shape = protocol.queryTracker().handle();
    preparer.prepare(own, statement);
    return drop(length);
  }

  private SqlFindings scan(ByteBuf in, int text, int length) {
    return protocol
        .userCode()
        .ofParse(
            protocol.queryTracker().scan(in, text, length).ofOneStatement(), in, text + length + 1);
  }

  /** Returns the findings for a use of a statement. A Bind also runs the code it reaches. */
  private SqlFindings ofUse(byte type, SqlFindings findings) {
    return type == Frontend.BIND ? protocol.userCode().withHiddenCode(findings) : findings;
  }

  private boolean isReadyFor(SqlFindings findings) {
    return protocol.channels().admit(findings) && protocol.placer().placeExecuted(findings);
  }

  /** Whether the whole Bind must be read, since a value may name a setting or a sequence. */
  private static boolean needsWhole(byte type, SqlFindings findings, ByteBuf in, int length) {
    return type == Frontend.BIND
        && !(findings.settingParameters().isEmpty() && findings.sequenceReads().isEmpty())
        && length <= UnnamedStatement.MAX_BYTES
        && in.readableBytes() < Frames.HEADER + length;
  }

  /** Records a use of a statement. Null findings mean a statement that the node does not know. */
  private void used(byte type, ByteBuf in, @Nullable SqlFindings findings) {
    if (type == Frontend.BIND) {
      int portal = in.readerIndex() + Frames.HEADER;
      protocol.queryTracker().binds(in, portal);
      protocol
          .startupValues()
          .bound(
              requireNonNullElse(findings, SqlFindings.NONE),
              in,
              portal,
              Frames.terminator(in, portal, in.writerIndex()));
      if (findings != null) {
        protocol.placer().bound(in, findings);
      }
    }
  }

  private RequestProgress execute(ByteBuf in, int from, int to, int length) {
    protocol.queryTracker().executes(in, from);
    if (protocol.requests().refusesPastLimit(Frontend.EXECUTE)) {
      return drop(length);
    }
    SqlFindings findings = protocol.placer().ofPortal(in, from, to);
    if (!protocol.placer().place(findings, false)) {
      return protocol.waitForServer();
    }
    protocol.startupValues().executes(in, from, to);
    return pass(Frontend.EXECUTE, length, protocol.placer().follow(findings, null));
  }

  /** Passes the message on with our name for the statement in place of the client's. */
  private RequestProgress rename(
      byte type, ByteBuf in, int from, int to, int length, String ours, StatementName theirs) {
    int body = in.readerIndex() + Frames.HEADER;
    ByteBuf out = protocol.toServer().buffer();
    out.writeByte(type)
        .writeInt(4 + length - (to - from) + ours.length())
        .writeBytes(in, body, from - body);
    out.writeCharSequence(ours, ISO_8859_1);
    protocol.sent(type, ReplyVisibility.CLIENT, preparer.renamingErrors(theirs));
    in.readerIndex(to);
    stream.start(length - (to - body), protocol.toServer());
    return RequestProgress.CONTINUE;
  }

  private RequestProgress pass(byte type, int length, @Nullable ReplyObserver observer) {
    protocol.sent(type, ReplyVisibility.CLIENT, observer);
    stream.start((long) Frames.HEADER + length, protocol.toServer());
    return RequestProgress.CONTINUE;
  }

  private RequestProgress drop(int length) {
    stream.start((long) Frames.HEADER + length, null);
    return RequestProgress.CONTINUE;
  }
}
