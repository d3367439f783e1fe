package io.pgfleet.proxy.client;

import io.pgfleet.proxy.server.ServerConnection;
import io.pgfleet.sql.DatabaseCommand;
import java.util.ArrayList;
import java.util.List;

/** A client's unanswered {@link DatabaseCommandRun}s, of which a pipeline may have several. */
final class DatabaseCommandRuns {
  /** With this many commands unanswered, the client's next one waits. */
  private static final int MAX_RUNS = 8;

  private final List<DatabaseCommandRun> runs = new ArrayList<>(1);
  private final ClientLoop loop;
  private final Runnable resumeClient;

  DatabaseCommandRuns(ClientLoop loop, Runnable resumeClient) {
    this.loop = loop;
    this.resumeClient = resumeClient;
  }

  /** Says whether the command may be sent. One that had to wait is offered again. */
  boolean admit(DatabaseCommand command, ServerConnection linked) {
    if (runs.isEmpty() || !last().command.equals(command)) {
      if (runs.size() == MAX_RUNS) {
        return false;
      }
      runs.add(new DatabaseCommandRun(command, linked, loop, resumeClient));
      last().start();
    }
    return !isHolding();
  }

  private DatabaseCommandRun last() {
    return runs.get(runs.size() - 1);
  }

  boolean isHolding() {
    return !runs.isEmpty() && last().isHolding();
  }

  void stopHolding() {
    if (isHolding()) {
      last().stopHolding();
    }
  }

  /** The server has answered all that it was sent. */
  void answered() {
    end(runs.size() - (isHolding() ? 1 : 0));
  }

  void endAll() {
    end(runs.size());
  }

  private void end(int count) {
    for (int i = 0; i < count; i++) {
      runs.remove(0).end();
    }
  }
}
