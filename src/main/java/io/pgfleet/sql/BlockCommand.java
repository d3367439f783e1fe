package io.pgfleet.sql;

import org.jspecify.annotations.Nullable;

/**
 * A query that is exactly one command to open, configure or end a transaction block. The node can
 * answer such a command itself. {@link TransactionCommand} judges any query, but only roughly.
 */
public record BlockCommand(Verb verb, TransactionModes modes) {
  /** Which command it is. */
  public enum Verb {
    BEGIN,
    START_TRANSACTION,
    SET,
    COMMIT,
    ROLLBACK;

    /** The tag with which PostgreSQL completes the command. */
    public final String tag = name().replace('_', ' ');

    public boolean begins() {
      return this == BEGIN || this == START_TRANSACTION;
    }

    public boolean ends() {
      return this == COMMIT || this == ROLLBACK;
    }
  }

  /** Reads a statement's shape, and returns null if it is no such command. */
  public static @Nullable BlockCommand of(byte[] shape, int length) {
    SqlLexer lexer = new SqlLexer();
    lexer.reset(shape, 0, length, false);
    Verb verb = verbAt(lexer);
    if (verb == null) {
      return null;
    }
    lexer.next();
    boolean hasNoun = lexer.take("transaction");
    if (!hasNoun && (verb == Verb.START_TRANSACTION || verb == Verb.SET)) {
      return null;
    } else if (!hasNoun) {
      lexer.take("work");
    }
    TransactionModes modes = TransactionModes.read(lexer);
    if (modes == null) {
      return null;
    }
    boolean bare = modes.equals(TransactionModes.NONE);
    return verb.begins() || bare == verb.ends() ? new BlockCommand(verb, modes) : null;
  }

  private static @Nullable Verb verbAt(SqlLexer lexer) {
    if (lexer.is("begin")) {
      return Verb.BEGIN;
    } else if (lexer.is("start")) {
      return Verb.START_TRANSACTION;
    } else if (lexer.is("commit") || lexer.is("end")) {
      return Verb.COMMIT;
    } else if (lexer.is("rollback") || lexer.is("abort")) {
      return Verb.ROLLBACK;
    }
    return lexer.is("set") ? Verb.SET : null;
  }
}
