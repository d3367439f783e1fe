package io.pgfleet.proxy.server;

import io.pgfleet.config.Settings;
import io.pgfleet.pool.CloseReason;
import io.pgfleet.protocol.Conversation;
import java.util.EnumSet;
import java.util.Set;

/** What a server connection must run before another client can have it. */
public final class ServerCleanup {
  /** In the order in which they run. */
  public enum Step {
    /** A pinned client has left its state on it. */
    DISCARD_ALL,
    RESET_QUERY
  }

  private final ServerConnection server;
  private final Set<Step> due = EnumSet.noneOf(Step.class);

  ServerCleanup(ServerConnection server) {
    this.server = server;
  }

  public void require(Step step) {
    due.add(step);
  }

  /** Says whether it is clean. If not, starts the next step, after which it is released again. */
  boolean finish(long now) {
    Conversation conversation = server.conversation();
    if (conversation.isMuddled()) {
      server.closeAtRelease(
          CloseReason.UNCLEAN.saying("a client sent a query in the middle of a pipeline"));
    }
    if (conversation.hasPermanentState()) {
      server.closeAtRelease(
          CloseReason.UNCLEAN.saying("a client set the random seed or loaded a library"));
    }
    if (due.remove(Step.DISCARD_ALL)) {
      server.queries.discardAll(this::release, () -> {});
      return false;
    }
    if (conversation.takeListens()) {
      server.queries.runOrClose(conversation.ask("UNLISTEN *"), "UNLISTEN failed", this::release);
      return false;
    }
    String reset =
        due.remove(Step.RESET_QUERY) && server.dueClosure() == null
            ? server.lane().pool().rules().config().get(Settings.SERVER_RESET_QUERY)
            : "";
    if (!reset.isEmpty()) {
      server.queries.runOrClose(conversation.ask(reset), "reset query failed", this::release);
    }
    if (!reset.isEmpty() || server.catalog.runWhileFree(now, this::release)) {
      return false;
    }
    if (server.dueClosure() == null && server.catalog.hasOldDefaults()) {
      server.closeAtRelease(ServerPreparation.OLD_DEFAULTS);
    }
    return true;
  }

  private void release() {
    server.release(System.nanoTime());
  }
}
