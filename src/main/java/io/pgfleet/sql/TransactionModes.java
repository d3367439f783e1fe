package io.pgfleet.sql;

import org.apache.commons.lang3.EnumUtils;
import org.jspecify.annotations.Nullable;

/** The modes that BEGIN and SET TRANSACTION give a transaction. An absent mode is the session's. */
public record TransactionModes(Isolation isolation, Access access, Deferral deferral) {
  public static final TransactionModes NONE =
      new TransactionModes(Isolation.ABSENT, Access.ABSENT, Deferral.ABSENT);

  /** An isolation level. PostgreSQL treats READ UNCOMMITTED as READ COMMITTED. */
  public enum Isolation {
    ABSENT,
    READ_UNCOMMITTED,
    READ_COMMITTED,
    REPEATABLE_READ,
    SERIALIZABLE;

    /**
     * Reads a value of {@code default_transaction_isolation}. An unknown one counts as strictest.
     */
    public static Isolation ofSetting(String value) {
      return EnumUtils.getEnumIgnoreCase(Isolation.class, value.replace(' ', '_'), SERIALIZABLE);
    }

    /** Whether each statement of the transaction takes a snapshot of its own. */
    public boolean hasSnapshotPerStatement() {
      return this == READ_UNCOMMITTED || this == READ_COMMITTED;
    }
  }

  /** Whether the transaction may write. */
  public enum Access {
    ABSENT,
    READ_ONLY,
    READ_WRITE
  }

  /** Whether a serializable, read-only transaction waits for a safe snapshot. */
  public enum Deferral {
    ABSENT,
    DEFERRABLE,
    NOT_DEFERRABLE
  }

  /** Reads modes up to the end of the text, and returns null if anything else is there. */
  static @Nullable TransactionModes read(SqlLexer lexer) {
    TransactionModes modes = NONE;
    while (lexer.token != SqlLexer.Token.END) {
      if (lexer.is(',') && !modes.equals(NONE)) {
        lexer.next();
      }
      TransactionModes next = readOne(lexer);
      if (next.equals(NONE)) {
        return null;
      }
      modes = modes.overriddenBy(next);
    }
    return modes;
  }

  private static TransactionModes readOne(SqlLexer lexer) {
    if (lexer.take("isolation")) {
      return NONE.with(lexer.take("level") ? readLevel(lexer) : Isolation.ABSENT);
    } else if (lexer.take("read")) {
      Access access =
          lexer.take("only")
              ? Access.READ_ONLY
              : lexer.take("write") ? Access.READ_WRITE : Access.ABSENT;
      return new TransactionModes(Isolation.ABSENT, access, Deferral.ABSENT);
    }
    Deferral deferral = lexer.take("not") ? Deferral.NOT_DEFERRABLE : Deferral.DEFERRABLE;
    return lexer.take("deferrable")
        ? new TransactionModes(Isolation.ABSENT, Access.ABSENT, deferral)
        : NONE;
  }

  private static Isolation readLevel(SqlLexer lexer) {
    if (lexer.take("repeatable")) {
      return lexer.take("read") ? Isolation.REPEATABLE_READ : Isolation.ABSENT;
    } else if (!lexer.take("read")) {
      return lexer.take("serializable") ? Isolation.SERIALIZABLE : Isolation.ABSENT;
    } else if (lexer.take("committed")) {
      return Isolation.READ_COMMITTED;
    }
    return lexer.take("uncommitted") ? Isolation.READ_UNCOMMITTED : Isolation.ABSENT;
  }

  public TransactionModes with(Isolation level) {
    return new TransactionModes(level, access, deferral);
  }

  public TransactionModes overriddenBy(TransactionModes later) {
    return new TransactionModes(
        later.isolation == Isolation.ABSENT ? isolation : later.isolation,
        later.access == Access.ABSENT ? access : later.access,
        later.deferral == Deferral.ABSENT ? deferral : later.deferral);
  }

  /** Returns the BEGIN statement that sets these modes. */
  public String begin() {
    String words =
        "BEGIN"
            + (isolation == Isolation.ABSENT ? "" : " ISOLATION LEVEL " + isolation)
            + (access == Access.ABSENT ? "" : " " + access)
            + (deferral == Deferral.ABSENT ? "" : " " + deferral);
    return words.replace('_', ' ');
  }
}
