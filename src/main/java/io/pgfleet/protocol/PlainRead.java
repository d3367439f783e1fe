package io.pgfleet.protocol;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElseGet;

import io.netty.buffer.ByteBuf;
import io.pgfleet.catalog.Catalog;
import io.pgfleet.catalog.Reach;
import io.pgfleet.sql.PlainReadRules;
import io.pgfleet.sql.SqlFindings;
import io.pgfleet.sql.StatementName;
import io.pgfleet.sql.TransactionTime;
import io.pgfleet.stats.ReadVerdict;
import io.pgfleet.stats.Shape;
import io.pgfleet.wire.Frames;
import io.pgfleet.wire.Frontend;
import org.jspecify.annotations.Nullable;

/**
 * The request at the start of an idle client's buffer, if that is a plain read. Its bytes stay
 * there until its reply is the client's, so taking it back takes nothing. Each client uses one
 * object.
 */
public final class PlainRead {
  /** The maximum size of a plain read, which is all that is read from a waiting client. */
  private static final int MAX_BYTES = 64 << 10;

  /** An incomplete request that is shorter than this was not split by the size of a socket read. */
  private static final int MIN_READ = 1024;

  private static final int INCOMPLETE = -1;
  private static final int OTHER_MESSAGE = -2;

  final ClientSession session;

  /** The type of the request's first message. */
  byte type;

  /** The size of all of the request's messages. */
  int length;

  /** The named statement that the request binds, or null if it binds none. */
  @Nullable ClientStatement statement;

  /** The length of that statement's name, in bytes. */
  int nameLength;

  /** Whether its Parse gives a parameter a user's type, whose checks the text does not show. */
  private boolean hasUserTypes;

  private @Nullable Shape shape;
  private @Nullable StatementName name;

  public PlainRead(ClientSession session) {
    this.session = session;
  }

  public Shape shape() {
    return requireNonNull(shape);
  }

  /** Whether the client was last told that its server has this role, primary or standby. */
  public boolean knowsRole(boolean hotStandby) {
    return session.settings.wasToldHotStandby() == hotStandby;
  }

  /** Counts one execution of the read in its shape's statistics. */
  public void count(Shape ran, long nanos, boolean failed) {
    session.shapes().count(ran, 1, nanos, failed);
  }

  /** What the read can run besides its text; the catalog is null if none can be trusted. */
  public Reach reachIn(@Nullable Catalog catalog) {
    return hasUserTypes && (catalog == null || catalog.hasTypesWithEffects())
        ? Reach.UNREAD
        : ShapeAnalysis.of(shape()).reachIn(catalog);
  }

  /**
   * Judges the request by its messages, its text and its client; the catalog has the last word.
   * Null if more of the request is on its way, and worth waiting for.
   */
  public @Nullable ReadVerdict examine(ByteBuf in, RelaySettings settings) {
    type = in.getByte(in.readerIndex());
    statement = null;
    shape = null;
    hasUserTypes = false;
    int first = endOf(in, in.readerIndex(), type, settings);
    if (first == OTHER_MESSAGE || !isWorthALook(in, first, settings)) {
      return ReadVerdict.NO_READ;
    }
    int end = type == Frontend.QUERY || first < 0 ? first : endOfGroup(in, first, settings);
    if (end == INCOMPLETE && in.readableBytes() >= MIN_READ && in.readableBytes() < MAX_BYTES) {
      return null;
    } else if (end != in.writerIndex()) {
      return ReadVerdict.MESSAGES;
    }
    length = in.readableBytes();
    ReadVerdict verdict = statement == null ? judgeText(in, first) : textVerdict();
    if (verdict != ReadVerdict.PLAIN) {
      return verdict;
    }
    if (session.lazy.isOpen() && needsTransaction(in)) {
      // The link that runs the read counts it.
      return ReadVerdict.NO_READ;
    }
    return (settings.followsSql() ? session.hasTemporaries : session.shapes().hasSuspects())
            || (statement != null && !PreparedReads.meansTheSame(statement, session.parameters()))
        ? ReadVerdict.CLIENT_STATE
        : verdict;
  }

  /**
   * Whether the read would differ outside its transaction. An Execute with a row limit does, since
   * the client may ask for more rows later.
   */
  private boolean needsTransaction(ByteBuf in) {
    int end = in.writerIndex();
    return (type != Frontend.QUERY && in.getInt(end - Frames.HEADER - Integer.BYTES) != 0)
        || (statement != null && statement.key().mentionsTransactionTime())
        || TransactionTime.isMentionedIn(in, in.readerIndex() + Frames.HEADER, end);
  }

  /** Whether the start of the request's first message could be that of a plain read. */
  private boolean isWorthALook(ByteBuf in, int first, RelaySettings settings) {
    int body = in.readerIndex() + Frames.HEADER;
    int seen = first < 0 ? in.writerIndex() : first;
    if (type == Frontend.QUERY) {
      return settings.simpleQueries() && PlainReadRules.mayBeRead(in, body, seen);
    } else if (seen - body < 2 || in.getByte(body) != 0) {
      return false;
    } else if (type == Frontend.PARSE) {
      return PlainReadRules.mayBeRead(in, body + 1, seen);
    }
    int nameEnd = type == Frontend.BIND ? in.indexOf(body + 1, seen, (byte) 0) : -1;
    if (nameEnd <= body + 1 || settings.maxStatements() == 0) {
      return false;
    }
    name = requireNonNullElseGet(name, StatementName::new);
    nameLength = nameEnd - body - 1;
    statement = session.statements.current(name.fill(in, body + 1, nameEnd));
    shape = statement == null ? null : statement.shapeFor(session);
    return shape != null && textVerdict() != ReadVerdict.NO_READ;
  }

  private ReadVerdict textVerdict() {
    return ShapeAnalysis.of(shape()).textVerdict;
  }

  /**
   * After a Parse comes its Bind; then perhaps a Describe, an Execute and a Sync, all of the
   * unnamed portal.
   */
  private int endOfGroup(ByteBuf in, int first, RelaySettings settings) {
    int at = first;
    if (type == Frontend.PARSE) {
      at = endOf(in, first, Frontend.BIND, settings);
      if (at >= 0 && (at - first < Frames.HEADER + 2 || in.getShort(first + Frames.HEADER) != 0)) {
        return OTHER_MESSAGE;
      }
    }
    if (at >= 0 && at < in.writerIndex() && in.getByte(at) == Frontend.DESCRIBE) {
      int end = endOf(in, at, Frontend.DESCRIBE, settings);
      at =
          end < 0 || (end - at == Frames.HEADER + 2 && in.getShort(end - 2) == 'P' << 8)
              ? end
              : OTHER_MESSAGE;
    }
    int end = endOf(in, at, Frontend.EXECUTE, settings);
    at =
        end < 0 || (end - at == Frames.HEADER + 5 && in.getByte(end - 5) == 0)
            ? end
            : OTHER_MESSAGE;
    end = endOf(in, at, Frontend.SYNC, settings);
    return end < 0 || end - at == Frames.HEADER ? end : OTHER_MESSAGE;
  }

  /**
   * Finds the end of a message. The node does not wait for a further message, since a client may
   * pause between two for any time.
   */
  private static int endOf(ByteBuf in, int at, byte wanted, RelaySettings settings) {
    if (at < 0) {
      return at;
    } else if (at == in.writerIndex() || in.getByte(at) != wanted) {
      return OTHER_MESSAGE;
    } else if (in.writerIndex() - at < Frames.HEADER) {
      return INCOMPLETE;
    }
    int length = in.getInt(at + 1);
    if (length < 4
        || length >= Math.min(settings.maxBytes(), MAX_BYTES - (at - in.readerIndex()))) {
      return OTHER_MESSAGE;
    }
    return at + 1 + length <= in.writerIndex() ? at + 1 + length : INCOMPLETE;
  }

  private ReadVerdict judgeText(ByteBuf in, int first) {
    int from = in.readerIndex() + Frames.HEADER + (type == Frontend.PARSE ? 1 : 0);
    int end = in.indexOf(from, first, (byte) 0);
    if (end < 0 || (type == Frontend.QUERY && end != first - 1)) {
      return ReadVerdict.MESSAGES;
    }
    SqlFindings findings = session.shapes().scan(in, from, end - from, session.parameters(), true);
    shape = session.shapes().last();
    hasUserTypes = type == Frontend.PARSE && Frontend.hasUserTypes(in, end + 1);
    return textVerdict() == ReadVerdict.PLAIN && !findings.isEmpty()
        ? ReadVerdict.FUNCTION
        : textVerdict();
  }

  /**
   * Removes the request from the client's buffer. Its reply has begun to reach the client, so it
   * cannot run again.
   */
  void consume(ByteBuf in, boolean parsed) {
    if (type == Frontend.PARSE && parsed) {
      int start = in.readerIndex();
      int body = in.getInt(start + 1) - 5;
      session.unnamed.set(
          in.skipBytes(Frames.HEADER + 1),
          body,
          SqlFindings.NONE,
          shape(),
          session.parameters().literalSettings());
      session.unnamed.used = true;
      in.readerIndex(start);
    } else if (type != Frontend.BIND) {
      session.unnamed.clear();
    }
    session.updateMemoryCharge();
    in.skipBytes(length);
    statement = null;
  }
}
