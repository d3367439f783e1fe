package io.pgfleet.protocol;

import io.pgfleet.parameters.Dialect;
import io.pgfleet.sql.SqlFindings;
import java.util.List;

/** Knows a linked server's {@link Dialect}, and prepares a statement again under its first one. */
final class DialectTracker {
  private final ProtocolState protocol;

  /** What the client has sent, and the server's reports do not yet show. */
  private List<Dialect.Change> changes = List.of();

  DialectTracker(ProtocolState protocol) {
    this.protocol = protocol;
  }

  /** The dialect in which the server will read the next request. */
  Dialect current() {
    return protocol.parameters.tracked().dialect().with(changes);
  }

  boolean isChanging() {
    return !changes.isEmpty();
  }

  /** Notes SQL that has been sent. */
  void sent(SqlFindings findings) {
    if (!findings.dialectChanges().isEmpty()) {
      changes =
          current().with(findings.dialectChanges().stream().map(this::resolved).toList()).changes();
    }
  }

  /** A RESET gives the client's startup value. */
  private Dialect.Change resolved(Dialect.Change change) {
    return change.value() != null
        ? change
        : new Dialect.Change(
            change.name(), protocol.session.startup.get(change.name()), change.local());
  }

  /** The server has answered everything, and so has reported the settings that it reports. */
  void settle(boolean inTransaction) {
    if (isChanging()) {
      changes =
          changes.stream()
              .filter(change -> !protocol.parameters.isReported(change.name()))
              .filter(change -> inTransaction || !change.local())
              .toList();
    }
  }

  void clear() {
    changes = List.of();
  }

  /** Whether the statement would mean something else if the server read it now. */
  boolean hasDrifted(StatementKey key, Dialect first) {
    return !first.equals(current()) && key.dependsOnDialect();
  }

  /**
   * Has the messages that prepare a statement sent under the dialect in which it was first read.
   */
  void under(Dialect first, StatementKey key, ReplyObserver blamed, Runnable prepare) {
    if (!hasDrifted(key, first)) {
      prepare.run();
      return;
    }
    protocol.sendStatement(first.enter(current()), blamed, blamed);
    prepare.run();
    protocol.sendStatement(first.leave(current()), blamed, blamed);
  }
}
