package io.pgfleet.protocol;

import io.pgfleet.parameters.LiteralSettings;
import io.pgfleet.sql.SqlFindings;
import java.util.List;

/**
 * Tracks a linked server's {@link LiteralSettings}, so that a statement is prepared again under the
 * settings that it first had.
 */
final class LiteralSettingsTracker {
  private final ProtocolState protocol;

  /** The changes that the client has sent, and that the server has not yet reported. */
  private List<LiteralSettings.Change> changes = List.of();

  LiteralSettingsTracker(ProtocolState protocol) {
    this.protocol = protocol;
  }

  /** The settings by which the server will read the next request. */
  LiteralSettings current() {
    return protocol.parameters().tracked().literalSettings().with(changes);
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

  /** Replaces a RESET with a change to the client's startup value. */
  private LiteralSettings.Change resolved(LiteralSettings.Change change) {
    return change.value() != null
        ? change
        : new LiteralSettings.Change(
            change.name(), protocol.session().startup().get(change.name()), change.local());
  }

  /** Takes the server's reported settings as current, once every request is answered. */
  void settle(boolean inTransaction) {
    if (isChanging()) {
      changes =
          changes.stream()
              .filter(change -> !protocol.parameters().isReported(change.name()))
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

  /** Prepares a statement under the settings by which the server first read it. */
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
