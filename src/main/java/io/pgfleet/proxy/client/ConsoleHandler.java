package io.pgfleet.proxy.client;

import java.util.concurrent.CompletionStage;

/** Answers the queries of clients of the {@code pgbouncer} database. */
public interface ConsoleHandler {
  /** What a console client may do. */
  enum Role {
    STATS,
    ADMIN
  }

  /**
   * Gives the messages that answer a query, all but ReadyForQuery. Any thread may call it.
   *
   * @param address the client's, for the audit line
   */
  CompletionStage<byte[]> answer(String sql, String user, Role role, String address);
}
