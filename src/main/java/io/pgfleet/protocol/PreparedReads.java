package io.pgfleet.protocol;

import io.netty.buffer.ByteBuf;
import io.pgfleet.parameters.Parameters;
import io.pgfleet.wire.Frontend;
import io.pgfleet.wire.MessageSink;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/** Prepares the statements of plain reads on one server connection, while it has no link. */
final class PreparedReads {
  /** A statement that is being prepared ahead of the read that binds it. */
  final class Preparation extends DescribeObserver {
    private final StatementKey key;
    private final String name = cache.newName();

    private Preparation(StatementKey key) {
      this.key = key;
    }

    public String name() {
      return name;
    }

    /**
     * Whether the statement has the columns that its client knows. It is valid after the last reply
     * to the Describe.
     */
    public boolean matches() {
      return Arrays.equals(columns, key.columns);
    }

    @Override
    public void ended(Outcome outcome) {
      if (outcome == Outcome.DONE && matches()) {
        cache.put(key, name);
      } else {
        cache.discard(name);
      }
    }
  }

  private final StatementCache cache;

  PreparedReads(StatementCache cache) {
    this.cache = cache;
  }

  /** Whether any server with these parameters would read the statement as the first one did. */
  static boolean meansTheSame(ClientStatement statement, Parameters parameters) {
    StatementKey key = statement.key();
    return !statement.fromSql
        && key.columns != null
        && statement.findings.isEmpty()
        && statement.findings.names() == null
        && (key.sharedUnder == null || key.sharedUnder.equals(parameters.forPlans()))
        && (statement.literalSettings.equals(parameters.literalSettings())
            || !key.dependsOnLiteralSettings());
  }

  /** Returns the statement's name on this connection, or null if it is not prepared here. */
  @Nullable String nameOf(ClientStatement statement) {
    return cache.nameOf(statement.key());
  }

  /** Writes a Parse and a Describe. */
  Preparation prepare(ClientStatement statement, ByteBuf out) {
    Preparation preparation = new Preparation(statement.key());
    statement.key().writeParse(out, preparation.name);
    Frontend.describeOrClose(out, Frontend.DESCRIBE, preparation.name);
    return preparation;
  }

  /** Writes a Close of each statement that is no longer wanted. */
  void closeStale(MessageSink toServer) {
    for (String next = cache.takeStale(); next != null; next = cache.takeStale()) {
      Frontend.describeOrClose(toServer.buffer(), Frontend.CLOSE, next);
    }
  }
}
