package io.pgfleet.protocol;

import static java.util.Objects.requireNonNull;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufUtil;
import io.pgfleet.parameters.LiteralSettings;
import io.pgfleet.sql.BlockCommand;
import io.pgfleet.sql.PlainReadRules;
import io.pgfleet.sql.SqlFindings;
import io.pgfleet.sql.StatementName;
import io.pgfleet.stats.Shape;
import io.pgfleet.wire.Backend;
import io.pgfleet.wire.Frames;
import io.pgfleet.wire.Frontend;
import org.apache.commons.lang3.ArrayUtils;
import org.jspecify.annotations.Nullable;

/**
 * The messages at the start of an idle client's buffer, if they run one {@link BlockCommand} and
 * have all arrived: a simple query, or a Bind and an Execute of the unnamed portal with their
 * Parse, Describe and Sync. The rest of their Sync group is a request of its own. Each client uses
 * one object.
 */
final class BlockRequest {
  /** A longer message is left to the server, since the command has only a few words. */
  private static final int MAX_MESSAGE_BYTES = 1024;

  private static final int ABSENT = -1;
  private static final byte[] NO_TYPES = {0, 0};

  private final ClientSession session;
  private final StatementName name = new StatementName();
  private SqlFindings findings = SqlFindings.NONE;
  private @Nullable Shape shape;

  /** Where the text of the Query or the Parse begins and ends. A Bind alone has none. */
  private int text;

  private int textEnd;
  private boolean describes;
  private boolean endsInReady;
  private int end;

  BlockRequest(ClientSession session) {
    this.session = session;
  }

  /** Returns the command that the first messages in the buffer run, or null. */
  @Nullable BlockCommand read(ByteBuf in, RelaySettings settings) {
    shape = null;
    boolean whole =
        in.getByte(in.readerIndex()) == Frontend.QUERY
            ? settings.simpleQueries() && readQuery(in)
            : readExtended(in, settings);
    return whole && shape != null ? ShapeAnalysis.of(shape).block : null;
  }

  Shape shape() {
    return requireNonNull(shape);
  }

  private boolean readQuery(ByteBuf in) {
    end = endOf(in, in.readerIndex(), Frontend.QUERY);
    endsInReady = true;
    return end != ABSENT && scan(in, in.readerIndex() + Frames.HEADER, end, 1);
  }

  /** Scans a text that must be followed by this many zero bytes, and by nothing else. */
  private boolean scan(ByteBuf in, int from, int messageEnd, int zeros) {
    text = from;
    textEnd = messageEnd - zeros;
    if (textEnd < from
        || PlainReadRules.beginsLikeRead(in, from, textEnd)
        || in.indexOf(from, messageEnd, (byte) 0) != textEnd
        || (zeros > 1 && in.getShort(textEnd + 1) != 0)) {
      return false;
    }
    findings = session.shapes().scan(in, from, textEnd - from, session.parameters(), true);
    shape = session.shapes().last();
    return true;
  }

  private boolean readExtended(ByteBuf in, RelaySettings settings) {
    int start = in.readerIndex();
    int parseEnd = endOf(in, start, Frontend.PARSE);
    int bind = parseEnd == ABSENT ? start : parseEnd;
    int bindEnd = endOf(in, bind, Frontend.BIND);
    int nameStart = bind + Frames.HEADER + 1;
    int nameEnd = bindEnd < nameStart ? ABSENT : in.indexOf(nameStart, bindEnd, (byte) 0);
    if (nameEnd == ABSENT
        || in.getByte(nameStart - 1) != 0
        || !hasNoValues(in, nameEnd + 1, bindEnd)
        || !readExecute(in, bindEnd)) {
      return false;
    }
    name.fill(in, nameStart, nameEnd);
    int nameLength = nameEnd - nameStart;
    ClientStatement statement = session.statements.current(name);
    if (parseEnd == ABSENT) {
      boolean usable = statement != null && statement.key().parameterCount() == 0;
      shape = statement != null && usable ? statement.shapeFor(session) : null;
      return usable;
    }
    int parsedName = start + Frames.HEADER;
    return ByteBufUtil.equals(in, parsedName, in, nameStart, nameLength + 1)
        && (nameLength == 0 || (statement == null && mayPrepare(parseEnd - start, settings)))
        && scan(in, parsedName + nameLength + 1, parseEnd, 1 + NO_TYPES.length);
  }

  private boolean mayPrepare(int length, RelaySettings settings) {
    return settings.maxStatements() > 0 && session.statements.hasRoomFor(length);
  }

  /** Whether the rest of a Bind has at most one format, no value, and the formats of a result. */
  private static boolean hasNoValues(ByteBuf in, int formats, int bindEnd) {
    if (bindEnd - formats < 3 * Short.BYTES || in.getUnsignedShort(formats) > 1) {
      return false;
    }
    int results = formats + Short.BYTES * (2 + in.getShort(formats));
    return results + Short.BYTES <= bindEnd
        && in.getShort(results - Short.BYTES) == 0
        && results + Short.BYTES * (1 + in.getUnsignedShort(results)) == bindEnd;
  }

  private boolean readExecute(ByteBuf in, int from) {
    int described = endOf(in, from, Frontend.DESCRIBE);
    describes = described == from + Frames.HEADER + 2 && in.getShort(described - 2) == 'P' << 8;
    int execute = describes ? described : from;
    end = endOf(in, execute, Frontend.EXECUTE);
    if (end != execute + Frames.HEADER + 5 || in.getByte(execute + Frames.HEADER) != 0) {
      return false;
    }
    endsInReady = endOf(in, end, Frontend.SYNC) == end + Frames.HEADER;
    end += endsInReady ? Frames.HEADER : 0;
    return true;
  }

  /** Returns where the message at the index ends, if it has this type, is short and is whole. */
  private static int endOf(ByteBuf in, int at, byte type) {
    if (in.writerIndex() - at < Frames.HEADER || in.getByte(at) != type) {
      return ABSENT;
    }
    int length = in.getInt(at + 1);
    return length >= Integer.BYTES
            && length <= MAX_MESSAGE_BYTES
            && at + 1 + length <= in.writerIndex()
        ? at + 1 + length
        : ABSENT;
  }

  /** Takes the messages out of the buffer, and writes the replies that PostgreSQL would. */
  void answer(ByteBuf in, ByteBuf out, String tag, byte status) {
    byte first = in.getByte(in.readerIndex());
    if (first == Frontend.QUERY) {
      session.unnamed.clear();
    } else {
      if (first == Frontend.PARSE) {
        keepStatement(in);
        Frames.empty(out, Backend.PARSE_COMPLETE);
      }
      Frames.empty(out, Backend.BIND_COMPLETE);
      if (describes) {
        Frames.empty(out, Backend.NO_DATA);
      }
    }
    session.updateMemoryCharge();
    in.readerIndex(end);
    Backend.commandComplete(out, tag);
    if (endsInReady) {
      Backend.ready(out, status);
    }
  }

  private void keepStatement(ByteBuf in) {
    LiteralSettings literals = session.parameters().literalSettings();
    if (in.getByte(in.readerIndex() + Frames.HEADER) == 0) {
      int length = textEnd + 1 + NO_TYPES.length - text;
      session.unnamed.set(in.readerIndex(text), length, findings, shape(), literals);
      session.unnamed.used = true;
      return;
    }
    StatementKey key =
        StatementKey.of(
            ByteBufUtil.getBytes(in, text, textEnd - text),
            NO_TYPES,
            ArrayUtils.EMPTY_BYTE_ARRAY,
            session.parameters().forPlans());
    ClientStatement statement = new ClientStatement(key, findings, false, literals);
    statement.shape = shape().handle;
    session.statements.put(name, statement);
  }
}
