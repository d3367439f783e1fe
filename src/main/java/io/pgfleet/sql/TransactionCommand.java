package io.pgfleet.sql;

/** What a query does to its transaction, as far as its text shows. */
public enum TransactionCommand {
  /** The query has no statement. */
  EMPTY,
  /** The query is one BEGIN or START TRANSACTION. */
  BEGIN,
  /** The query begins a transaction, runs more statements, and leaves the transaction open. */
  BEGIN_AND_MORE,
  /** The query's first statement commits or prepares the transaction. */
  COMMIT,
  /** The query is one ROLLBACK of the whole transaction. */
  ROLLBACK,
  /** The query is a CALL or a DO, which can commit unless it is in a transaction block. */
  ROUTINE,
  /** The query ends a transaction in some other way, or could not be read. */
  MAY_COMMIT,
  /** The query neither begins with BEGIN nor ends a transaction. */
  ORDINARY;

  public static TransactionCommand of(byte[] sql, int length) {
    SqlLexer lexer = new SqlLexer();
    lexer.reset(sql, 0, length, false);
    TransactionCommand all = EMPTY;
    while (lexer.token != SqlLexer.Token.END) {
      if (!lexer.is(';')) {
        all = all.followedBy(ofStatement(lexer));
      }
      while (lexer.token != SqlLexer.Token.END && !lexer.is(';')) {
        lexer.next();
      }
      lexer.next();
    }
    return all;
  }

  private static TransactionCommand ofStatement(SqlLexer lexer) {
    if (lexer.is("begin") || lexer.is("start")) {
      return BEGIN;
    } else if (lexer.is("call") || lexer.is("do")) {
      return ROUTINE;
    } else if (lexer.take("prepare")) {
      return lexer.is("transaction") ? COMMIT : ORDINARY;
    } else if (lexer.take("commit") || lexer.take("end")) {
      return lexer.is("prepared") ? MAY_COMMIT : COMMIT;
    } else if (!lexer.take("rollback") && !lexer.take("abort")) {
      return ORDINARY;
    }
    if (lexer.is("work") || lexer.is("transaction")) {
      lexer.next();
    }
    boolean whole = lexer.is(';') || lexer.token == SqlLexer.Token.END;
    return whole ? ROLLBACK : lexer.is("to") ? ORDINARY : MAY_COMMIT;
  }

  private TransactionCommand followedBy(TransactionCommand next) {
    if (this == EMPTY) {
      return next;
    } else if (this == COMMIT) {
      return COMMIT;
    }
    return mayEnd() || next.mayEnd() ? MAY_COMMIT : begins() ? BEGIN_AND_MORE : ORDINARY;
  }

  public boolean begins() {
    return this == BEGIN || this == BEGIN_AND_MORE;
  }

  /** Whether the query may end a transaction block. */
  public boolean mayEnd() {
    return this == COMMIT || this == ROLLBACK || this == MAY_COMMIT;
  }
}
