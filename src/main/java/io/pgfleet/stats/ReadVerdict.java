package io.pgfleet.stats;

import java.util.List;
import java.util.Locale;
import java.util.stream.Stream;

/** Whether a request is a plain read (safe to run twice or elsewhere) and, if not, the reason. */
public enum ReadVerdict {
  PLAIN,
  /** The statement does not begin like a read, so it is not counted. */
  NO_READ,
  /** The statement has a locking clause, INTO, or a CTE that writes. */
  LOCKS_OR_WRITES,
  /** The statement calls a function that may have side effects, or that the catalog lacks. */
  FUNCTION,
  /** The statement reads server-specific data, such as statistics, or an unknown relation. */
  CATALOG,
  SEVERAL_STATEMENTS,
  /** The statement's text is ambiguous, or the node could not analyze it. */
  UNREADABLE,
  /** A view, policy, cast or operator leads the statement to code that may have side effects. */
  HIDDEN_WRITE,
  /** The request is in a transaction, or follows an unfinished request of the same client. */
  IN_TRANSACTION,
  /** The messages do not form one complete request for one statement. */
  MESSAGES,
  /** The client's state prevents a plain read, as with LISTEN, temporary tables or a drain. */
  CLIENT_STATE;

  /** The reasons for not being a plain read that are counted. */
  public static final List<ReadVerdict> REASONS =
      Stream.of(values()).filter(each -> each != PLAIN && each != NO_READ).toList();

  public String label() {
    return name().toLowerCase(Locale.ROOT);
  }

  /** Returns the column's name in {@code SHOW READS}. */
  public String column() {
    return "not_plain_" + label();
  }
}
