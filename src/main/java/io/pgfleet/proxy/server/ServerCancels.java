package io.pgfleet.proxy.server;

import static java.util.Objects.requireNonNullElseGet;

import io.pgfleet.pool.CloseReason;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import org.jspecify.annotations.Nullable;

/**
 * Tracks the cancel requests for one server connection. No other client gets the connection until
 * they have arrived.
 */
public final class ServerCancels {
  private final ServerConnection server;

  /** The cancel requests that wait until the server has reached the client's own request. */
  private @Nullable CompletableFuture<Void> postponed;

  private int sent;

  ServerCancels(ServerConnection server) {
    this.server = server;
  }

  public int inFlight() {
    return sent + (postponed == null ? 0 : 1);
  }

  /** Cancels the linked client's query, and completes when the request has had its effect. */
  public CompletionStage<Void> cancel() {
    if (server.protocol().isCatchingUpWithClient()) {
      // It would stop a query of ours, and the client's would then run under the wrong settings.
      postponed = requireNonNullElseGet(postponed, CompletableFuture::new);
      return postponed;
    }
    sent++;
    return CancelRequest.send(server).thenAccept(this::landed);
  }

  private void landed(boolean surely) {
    sent--;
    if (!surely) {
      server.closeAtRelease(CloseReason.UNCLEAN.saying("a cancel request for it may still arrive"));
    }
    server.cancelLanded();
  }

  /** Sends the postponed cancel requests that are due, after each read from the server. */
  public void sendPostponed() {
    CompletableFuture<Void> waiting = postponed;
    if (waiting != null && !server.protocol().isCatchingUpWithClient()) {
      postponed = null;
      cancel().whenComplete((landed, failure) -> waiting.complete(null));
    }
  }

  void dropPostponed() {
    if (postponed != null) {
      postponed.complete(null);
      postponed = null;
    }
  }
}
