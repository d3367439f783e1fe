package io.pgfleet.proxy.server;

import io.pgfleet.config.Settings;
import io.pgfleet.pool.CloseReason;
import io.pgfleet.protocol.LeftoverState;
import io.pgfleet.protocol.ServerProtocol;
import java.util.EnumSet;
import java.util.Set;

/** What a server connection must run before another client can have it. */
public final class ServerCleanup {
  /** The cleanup tasks, in the order in which they run. */
  public enum Task {
    /** A pinned client has left its state on the connection. */
    DISCARD_ALL,
    RESET_QUERY
  }

  private final ServerConnection server;
  private final Set<Task> due = EnumSet.noneOf(Task.class);

  ServerCleanup(ServerConnection server) {
    this.server = server;
  }

  public void require(Task step) {
    due.add(step);
  }

  /**
   * Returns whether the connection is clean. If it is not, this starts the next task or a catalog
   * check, after which the connection is released again.
   */
  boolean cleanOrStartTask(long now) {
    ServerProtocol protocol = server.protocol();
    if (protocol.take(LeftoverState.QUERY_IN_PIPELINE)) {
      server.closeAtRelease(
          CloseReason.UNCLEAN.saying("a client sent a query in the middle of a pipeline"));
    }
    if (protocol.take(LeftoverState.PERMANENT)) {
      server.closeAtRelease(
          CloseReason.UNCLEAN.saying("a client set the random seed or loaded a library"));
    }
    if (due.remove(Task.DISCARD_ALL)) {
      server.internalQueries.discardAll(server::release, () -> {});
      return false;
    }
    if (protocol.take(LeftoverState.CHANNELS)) {
      server.internalQueries.runOrClose(
          protocol.ask("UNLISTEN *"), "UNLISTEN failed", server::release);
      return false;
    }
    String reset =
        due.remove(Task.RESET_QUERY) && server.dueCloseCause() == null
            ? server.lane().pool().settings().config().get(Settings.SERVER_RESET_QUERY)
            : "";
    if (!reset.isEmpty()) {
      server.internalQueries.runOrClose(protocol.ask(reset), "reset query failed", server::release);
      return false;
    }
    if (server.catalog.runWhileFree(now, server::release)) {
      return false;
    }
    if (server.dueCloseCause() == null && server.catalog.hasOldDefaults()) {
      server.closeAtRelease(ServerPreparation.OLD_DEFAULTS);
    }
    return true;
  }
}
