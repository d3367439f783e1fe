package io.pgfleet.protocol;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElseGet;

import io.netty.buffer.ByteBuf;
import io.pgfleet.sql.DatabaseCommand;
import io.pgfleet.sql.SqlLexer;
import io.pgfleet.sql.StatementName;
import io.pgfleet.wire.Frames;
import io.pgfleet.wire.Frontend;
import java.util.LinkedHashMap;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** Finds a client's {@link DatabaseCommand}s just before they run, in every pool mode. */
final class DatabaseCommandWatch {
  /** How much of a message is looked at. */
  private static final int MAX_BYTES = 4096;

  /** This many prepared commands are remembered. Past that, the oldest is forgotten. */
  private static final int MAX_PREPARED = 16;

  private final StatementName name = new StatementName();
  private final SqlLexer lexer = new SqlLexer();
  private final ProtocolState protocol;
  private byte[] text = {};

  DatabaseCommandWatch(ProtocolState protocol) {
    this.protocol = protocol;
  }

  /**
   * Looks at the message at the reader index, and says whether it can be sent now. A malformed one
   * is the server's to refuse.
   */
  RequestProgress inspect(byte type, ByteBuf in, int length) {
    Map<StatementName, DatabaseCommand> prepared = protocol.session().databaseCommands;
    if (type != Frontend.QUERY
        && type != Frontend.PARSE
        && (type != Frontend.BIND || prepared == null)) {
      return RequestProgress.CONTINUE;
    }
    int body = in.readerIndex() + Frames.HEADER;
    int end = body + Math.min(length, MAX_BYTES);
    if (in.writerIndex() < end) {
      return RequestProgress.NEED_MORE_BYTES;
    }
    if (type == Frontend.QUERY) {
      return admit(read(in, body, end));
    }
    int second = Math.min(end, Frames.terminatorOrLimit(in, body, end) + 1);
    if (type == Frontend.BIND) {
      return admit(
          requireNonNull(prepared)
              .get(name.fill(in, second, Frames.terminatorOrLimit(in, second, end))));
    }
    DatabaseCommand command = read(in, second, end);
    if (command != null || prepared != null) {
      parsed(name.fill(in, body, Frames.terminatorOrLimit(in, body, end)), command);
    }
    return RequestProgress.CONTINUE;
  }

  private RequestProgress admit(@Nullable DatabaseCommand command) {
    return command == null || protocol.session().databaseCommandGate.test(command)
        ? RequestProgress.CONTINUE
        : protocol.waitForServer();
  }

  private @Nullable DatabaseCommand read(ByteBuf in, int from, int end) {
    if (!DatabaseCommand.mayStart(in, from, end)) {
      return null;
    }
    int length = Frames.terminatorOrLimit(in, from, end) - from;
    text = text.length < length ? new byte[MAX_BYTES] : text;
    in.getBytes(from, text, 0, length);
    lexer.reset(text, 0, length, protocol.backslashEscapes());
    return DatabaseCommand.read(lexer);
  }

  private void parsed(StatementName statement, @Nullable DatabaseCommand command) {
    Map<StatementName, DatabaseCommand> prepared =
        requireNonNullElseGet(protocol.session().databaseCommands, LinkedHashMap::new);
    prepared.remove(statement);
    if (command != null) {
      if (prepared.size() == MAX_PREPARED) {
        prepared.remove(prepared.keySet().iterator().next());
      }
      prepared.put(statement.copy(), command);
    }
    protocol.session().databaseCommands = prepared.isEmpty() ? null : prepared;
  }
}
