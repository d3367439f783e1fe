package io.pgfleet.protocol;

import io.pgfleet.parameters.LiteralSettings;
import io.pgfleet.sql.SqlFindings;
import java.util.List;

/**
 * Knows a linked server's {@link LiteralSettings}, and prepares a statement again under its first
 * one.
 */
final class LiteralSettingsTracker {
  private final ProtocolState protocol;

  /** What the client has sent, and the server's reports do not yet show. */
  private List<LiteralSettings.Change> changes = List.of();

  LiteralSettingsTracker(ProtocolState protocol) {
    this.protocol = protocol;
  }

  /** The settings by which the server will read the next request. */
  LiteralSettings current() {
    return protocol.parameters.tracked().literalSettings().with(changes);
  }

  boolean isChanging() {
    return !changes.isEmpty();
  }

  /** Notes SQL that has been sent. */
  void sent(SqlFindings findings) {
    if (!findings.literalSettingChanges().isEmpty()) {
      changes =
          current()
              .with(findings.literalSettingChanges().stream().map(this::resolved).toList())
              .changes();
    }
  }

  /** A RESET gives the client's startup value. */
  private LiteralSettings.Change resolved(LiteralSettings.Change change) {
    return change.value() != null
        ? change
        : new LiteralSettings.Change(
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
  boolean hasDrifted(StatementKey key, LiteralSettings first) {
    return !first.equals(current()) && key.dependsOnLiteralSettings();
  }

  /**
   * Has the messages that prepare a statement sent under the settings by which it was first read.
   */
  void under(LiteralSettings first, StatementKey key, ReplyObserver blamed, Runnable prepare) {
    if (!hasDrifted(key, first)) {
      prepare.run();
      return;
    }
    protocol.sendStatement(first.enter(current()), blamed, blamed);
    prepare.run();
    protocol.sendStatement(first.leave(current()), blamed, blamed);
  }
}
