package io.pgfleet.protocol;

import io.netty.buffer.ByteBuf;
import io.pgfleet.sql.SqlFindings;
import io.pgfleet.sql.StatementName;
import io.pgfleet.stats.Shape;
import io.pgfleet.wire.Frames;
import io.pgfleet.wire.Frontend;
import java.util.HashMap;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * In session mode, where messages pass as they are, finds their shapes, and looks for the things
 * that would differ from a direct connection: a RESET, which gives the server's default instead of
 * the startup value, and state that DISCARD ALL leaves for the next client.
 */
final class SessionModeScan {
  /** Statements past this many have no shape. */
  private static final int MAX_SHAPES = 2000;

  /** The node waits for at most this much of a message that begins with names. */
  private static final int MAX_OF_NAMES = RequestReader.MAX_SCANNED >> 6;

  private final ProtocolState protocol;
  private final ResettingStatements resetting = new ResettingStatements();
  private final Map<StatementName, Shape.Handle> shapes = new HashMap<>();
  private final StatementName name = new StatementName();
  private SqlFindings query = SqlFindings.NONE;
  private @Nullable Shape unnamedShape;
  private @Nullable ReplyObserver observer;

  SessionModeScan(ProtocolState protocol) {
    this.protocol = protocol;
  }

  void link() {
    resetting.clear();
    shapes.clear();
    unnamedShape = null;
  }

  /** Whether this message must wait until we know which statement a name stands for. */
  boolean mustWait(byte type) {
    return type != Frontend.EXECUTE && resetting.isUndecidedIn(protocol.group());
  }

  /** Returns who must hear the outcome of the message that was last inspected, if anyone. */
  @Nullable ReplyObserver observer() {
    return observer;
  }

  /**
   * Looks at the message at the reader index; false until enough of it has arrived. A malformed one
   * is the server's to refuse.
   */
  boolean inspect(byte type, ByteBuf in, int length) {
    observer = null;
    if (type == Frontend.FUNCTION_CALL || type == Frontend.DESCRIBE || length == 0) {
      return true;
    }
    boolean text = type == Frontend.QUERY || type == Frontend.PARSE;
    int seen = Math.min(length, text ? RequestReader.MAX_SCANNED : MAX_OF_NAMES);
    if (in.readableBytes() < Frames.HEADER + seen) {
      return false;
    }
    int body = in.readerIndex() + Frames.HEADER;
    int end = body + seen;
    int first = Frames.terminatorOrLimit(in, body, end);
    if (type == Frontend.QUERY) {
      query = scan(in, body, first, end);
      runs(query);
      resetting.forgetThoseReplacedBy(query);
    } else if (first < end && type == Frontend.PARSE) {
      parsed(
          name.fill(in, body, first),
          scan(in, first + 1, Frames.terminatorOrLimit(in, first + 1, end), end),
          first == body);
    } else if (first < end && type == Frontend.BIND) {
      int second = Frames.terminatorOrLimit(in, first + 1, end);
      SqlFindings findings = bound(name.fill(in, first + 1, second), second == first + 1);
      runs(findings);
      protocol.startupValues().bound(findings, in, body, first);
      protocol.queryTracker().binds(in, body);
    } else if (type == Frontend.EXECUTE) {
      protocol.queryTracker().executes(in, body);
      protocol.startupValues().executes(in, body, first);
    } else if (first > body && in.getByte(body) == Frontend.STATEMENT) {
      shapes.remove(name.fill(in, body + 1, first));
      observer = resetting.change(name, SqlFindings.NONE, protocol.group());
    }
    return true;
  }

  private SqlFindings scan(ByteBuf in, int from, int to, int seenEnd) {
    SqlFindings findings = protocol.queryTracker().scan(in, from, to - from);
    if (to == seenEnd) {
      protocol.queryTracker().about(null);
      return SqlFindings.NONE.plus(findings);
    }
    return findings;
  }

  /** What was found in the last simple query. */
  SqlFindings query() {
    return query;
  }

  private void runs(SqlFindings findings) {
    protocol
        .possibleChanges()
        .raiseInSession(protocol.userCode().withHiddenCode(resetting.withExecuted(findings)));
  }

  private void parsed(StatementName statement, SqlFindings findings, boolean unnamed) {
    if (unnamed) {
      unnamedShape = protocol.queryTracker().entering();
    } else if (shapes.size() < MAX_SHAPES || shapes.containsKey(statement)) {
      shapes.put(statement.copy(), protocol.queryTracker().handle());
    }
    protocol.possibleChanges().notePermanent(findings);
    observer = resetting.change(statement, findings, protocol.group());
  }

  private SqlFindings bound(StatementName statement, boolean unnamed) {
    if (unnamed) {
      protocol.queryTracker().about(unnamedShape);
    } else {
      Shape.Handle handle = shapes.get(statement);
      protocol.queryTracker().about(handle == null ? null : handle.get());
    }
    return resetting.get(statement);
  }
}
