package io.pgfleet.session.internal.state;

import io.netty.buffer.ByteBuf;
import io.pgfleet.memory.internal.MemoryAccount;
import io.pgfleet.session.internal.relay.ProtocolState;
import io.pgfleet.session.internal.relay.RequestReader;
import io.pgfleet.session.internal.sql.SqlFindings;
import io.pgfleet.session.internal.sql.SqlScan;
import io.pgfleet.session.internal.statements.StatementName;
import io.pgfleet.wire.Frames;
import io.pgfleet.wire.Frontend;
import java.util.HashMap;
import java.util.Map;

/**
 * In session mode, where messages pass as they are, looks for the one thing that would differ from
 * a direct connection: a RESET, which gives the server's default instead of the startup value.
 */
public final class ResetWatch {
  /** Far more than a driver prepares. */
  private static final int MOST_STATEMENTS = 100;

  private final ProtocolState protocol;
  private final SqlScan scanner = new SqlScan();
  private final Map<StatementName, SqlFindings> resetting = new HashMap<>();
  private final StatementName name = new StatementName();

  public ResetWatch(ProtocolState protocol) {
    this.protocol = protocol;
  }

  public void link() {
    resetting.clear();
  }

  /** Looks at the message at the reader index; false until enough of it has arrived. */
  public boolean inspect(byte type, ByteBuf in, int length) {
    boolean wanted =
        type == Frontend.QUERY
            || type == Frontend.PARSE
            || (type == Frontend.BIND && !resetting.isEmpty());
    if (!wanted || protocol.session.startup.values().isEmpty()) {
      return true;
    }
    int seen =
        Math.min(
            length,
            type == Frontend.BIND ? RequestReader.MOST_SCANNED >> 6 : RequestReader.MOST_SCANNED);
    if (in.readableBytes() < Frames.HEADER + seen) {
      return false;
    }
    int body = in.readerIndex() + Frames.HEADER;
    int end = body + seen;
    int first = endOfString(in, body, end);
    int second = type == Frontend.QUERY ? first : endOfString(in, first + 1, end);
    if (type == Frontend.QUERY) {
      protocol.suspicion.raiseForResets(
          scanner.scan(in, body, first - body, protocol.backslashEscapes()));
    } else if (first < end && type == Frontend.PARSE) {
      parsed(
          name.fill(in, body, first),
          scanner.scan(in, first + 1, second - first - 1, protocol.backslashEscapes()));
    } else if (first < end) {
      protocol.suspicion.raiseForResets(
          resetting.getOrDefault(name.fill(in, first + 1, second), SqlFindings.NONE));
    }
    return true;
  }

  private void parsed(StatementName statement, SqlFindings findings) {
    if (!findings.resets().isEmpty()
        && resetting.size() < MOST_STATEMENTS
        && findings.bytes() < MemoryAccount.LARGE_BYTES) {
      resetting.put(new StatementName(statement.toString()), findings);
    } else if (!resetting.isEmpty() && statement.toString().isEmpty()) {
      // A name that is taken keeps its statement; the unnamed one is replaced.
      resetting.remove(statement);
    }
  }

  /** A malformed message is the server's to refuse. */
  private static int endOfString(ByteBuf in, int from, int end) {
    int zero = from < end ? in.indexOf(from, end, (byte) 0) : -1;
    return zero < 0 ? end : zero;
  }
}
