package io.pgfleet.protocol;

import io.pgfleet.sql.SqlFindings;
import io.pgfleet.sql.StatementName;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Holds those prepared statements of a client in session mode that may reset a setting. A name
 * takes a statement only when the server has accepted its Parse.
 */
final class ResettingStatements {
  /** This holds over a thousand RESET statements, far more than a driver keeps prepared. */
  private static final int MAX_BYTES = 1 << 20;

  private final Map<StatementName, SqlFindings> accepted = new HashMap<>();

  /**
   * These Parses are unanswered. Later messages of their Sync group may rely on them, because the
   * server skips those messages if a Parse fails.
   */
  private final Map<StatementName, SqlFindings> proposed = new HashMap<>();

  private long proposedInGroup;
  private int unanswered;

  void clear() {
    accepted.clear();

    proposed.clear();
  }

  /** Whether a Parse of an earlier Sync group than this one is still unanswered. */
  boolean isUndecidedIn(long group) {
    return unanswered > 0 && proposedInGroup != group;
  }

  SqlFindings get(StatementName name) {
    if (accepted.isEmpty() && proposed.isEmpty()) {
      return SqlFindings.NONE;
    }
    return proposed.getOrDefault(name, accepted.getOrDefault(name, SqlFindings.NONE));
  }

  /** Notes a Parse or a Close, and returns the observer of its outcome if that matters. */
  @Nullable ReplyObserver change(StatementName statement, SqlFindings findings, long group) {
    boolean kept = mayReset(findings) && bytes() + findings.bytes() <= MAX_BYTES;
    if (!kept && get(statement).isEmpty()) {
      return null;
    }
    StatementName name = statement.copy();
    proposed.put(name, kept ? findings : SqlFindings.NONE);
    proposedInGroup = group;
    unanswered++;
    return ReplyObserver.onEnd(
        outcome -> {
          if (outcome == ReplyObserver.Outcome.DONE && kept) {
            accepted.put(name, findings);
          } else if (outcome == ReplyObserver.Outcome.DONE) {
            accepted.remove(name);
          }
          if (--unanswered == 0) {
            proposed.clear();
          }
        });
  }

  /** Adds what the SQL's EXECUTE commands do, since they can run any of these statements. */
  SqlFindings withExecuted(SqlFindings findings) {
    if (findings.commands().isEmpty()) {
      return findings;
    }
    SqlFindings all = findings;
    Set<StatementName> seen = new HashSet<>();
    Deque<SqlFindings.Command> commands = new ArrayDeque<>(findings.commands());
    while (!commands.isEmpty()) {
      SqlFindings.Command command = commands.remove();
      if (command.verb() == SqlFindings.Verb.EXECUTE && seen.add(command.name())) {
        all = all.plus(get(command.name()));
        commands.addAll(get(command.name()).commands());
      }
    }
    return all;
  }

  /** SQL's PREPARE shares its names with Parse, and cannot prepare a RESET. */
  void forgetThoseReplacedBy(SqlFindings query) {
    for (SqlFindings.Command command : query.commands()) {
      if (command.verb() == SqlFindings.Verb.PREPARE) {
        accepted.remove(command.name());
      }
    }
  }

  private long bytes() {
    return Stream.concat(accepted.values().stream(), proposed.values().stream())
        .mapToLong(SqlFindings::bytes)
        .sum();
  }

  private static boolean mayReset(SqlFindings findings) {
    return !findings.resets().isEmpty()
        || !findings.resetStatements().isEmpty()
        || findings.commands().stream()
            .anyMatch(command -> command.verb() == SqlFindings.Verb.EXECUTE);
  }
}
