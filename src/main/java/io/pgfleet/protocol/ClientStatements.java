package io.pgfleet.protocol;

import io.pgfleet.memory.Area;
import io.pgfleet.memory.MemoryHolder;
import io.pgfleet.sql.SqlFindings;
import io.pgfleet.sql.StatementName;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * A client's named statements. A change takes effect at once for the rest of its Sync group, which
 * the server skips if the change fails; a later group must wait until the outcome is known.
 */
final class ClientStatements {
  static final int MAX_STATEMENTS = 10_000;
  static final int MAX_BYTES = 32 << 20;

  /** A client may keep this much even while the node is short of memory. */
  private static final int ASSURED_BYTES = 256 << 10;

  /** What one name stands for. */
  static final class Entry {
    final StatementName name;
    @Nullable ClientStatement current;
    private @Nullable ClientStatement confirmed;
    private int unconfirmed;
    private long group;

    private Entry(StatementName name) {
      this.name = name;
    }

    boolean isSettled() {
      return unconfirmed == 0;
    }

    boolean isUnsureIn(long presentGroup) {
      return unconfirmed > 0 && group != presentGroup;
    }
  }

  private final Map<StatementName, Entry> entries = new HashMap<>();
  private final MemoryHolder memory;
  private long bytes;
  private int named;
  private boolean closed;

  ClientStatements(MemoryHolder memory) {
    this.memory = memory;
  }

  @Nullable Entry find(StatementName name) {
    return entries.get(name);
  }

  @Nullable ClientStatement current(StatementName name) {
    Entry entry = entries.get(name);
    return entry == null ? null : entry.current;
  }

  /** Returns the statement that a command executes, or null if it executes no known one. */
  @Nullable ClientStatement executedBy(SqlFindings.Command command) {
    return command.verb() == SqlFindings.Verb.EXECUTE ? current(command.name()) : null;
  }

  int size() {
    return named;
  }

  boolean hasRoomFor(int length) {
    return named < MAX_STATEMENTS
        && bytes + length <= MAX_BYTES
        && (memory.size(Area.HEAP) + length <= ASSURED_BYTES
            || memory.account().hasRoomFor(length));
  }

  /** Makes the name stand for the statement, or for nothing, if the observed request succeeds. */
  ReplyObserver change(StatementName name, @Nullable ClientStatement value, long group) {
    Entry entry = entries.computeIfAbsent(name.copy(), Entry::new);
    show(entry, value);
    entry.unconfirmed++;
    entry.group = group;
    return ReplyObserver.onEnd(
        outcome -> {
          entry.confirmed = outcome == ReplyObserver.Outcome.DONE ? value : entry.confirmed;
          entry.unconfirmed--;
          settle(entry);
        });
  }

  /** Records a statement that the server has already prepared. */
  void put(StatementName name, @Nullable ClientStatement value) {
    change(name, value, -1).ended(ReplyObserver.Outcome.DONE);
  }

  void clear() {
    for (Entry entry : List.copyOf(entries.values())) {
      entry.confirmed = null;
      settle(entry);
    }
  }

  /** The client is gone, and replies that are still to come change nothing. */
  void close() {
    entries.values().forEach(entry -> show(entry, null));
    closed = true;
  }

  private void settle(Entry entry) {
    if (entry.unconfirmed == 0) {
      show(entry, entry.confirmed);
      if (entry.current == null) {
        entries.remove(entry.name);
      }
    }
  }

  private void show(Entry entry, @Nullable ClientStatement value) {
    if (closed || Objects.equals(entry.current, value)) {
      return;
    }
    if (value != null) {
      value.hold(memory);
      bytes += value.key().text.length;
      named++;
    }
    if (entry.current != null) {
      entry.current.release();
      bytes -= entry.current.key().text.length;
      named--;
    }
    entry.current = value;
  }
}
