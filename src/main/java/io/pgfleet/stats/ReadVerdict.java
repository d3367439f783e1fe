package io.pgfleet.stats;

import java.util.List;
import java.util.Locale;
import java.util.stream.Stream;

/** Whether a request is a plain read, which is safe to run twice or somewhere else, and why not. */
public enum ReadVerdict {
  PLAIN,
  /** It does not even begin as a read, and so is not counted. */
  NO_READ,
  /** A locking clause, INTO, or a writing CTE. */
  LOCKS_OR_WRITES,
  /** It calls a function that may have effects, or that the catalog lacks. */
  FUNCTION,
  /**
   * It reads what differs between servers, such as statistics, or a relation that the catalog
   * lacks.
   */
  CATALOG,
  SEVERAL_STATEMENTS,
  /** Its text could be read in two ways. */
  UNREADABLE,
  /** It reaches code that may have effects, through a view, a policy, a cast or an operator. */
  HIDDEN_WRITE,
  /** It is in a transaction, or behind another request of its client's. */
  IN_TRANSACTION,
  /** Its messages are not one whole request for one statement. */
  MESSAGES,
  /** Its client listens, has had temporary tables, or is leaving. */
  CLIENT_STATE;

  /** Those that are counted. */
  public static final List<ReadVerdict> REASONS =
      Stream.of(values()).filter(each -> each != PLAIN && each != NO_READ).toList();

  public String label() {
    return name().toLowerCase(Locale.ROOT);
  }

  /** In {@code SHOW READS}. */
  public String column() {
    return "not_plain_" + label();
  }
}
