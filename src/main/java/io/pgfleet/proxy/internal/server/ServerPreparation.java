package io.pgfleet.proxy.internal.server;

import io.pgfleet.config.Settings;
import io.pgfleet.pool.Rules;
import io.pgfleet.pool.internal.CloseReason;
import io.pgfleet.pool.internal.Closure;
import io.pgfleet.session.Parameters;
import io.pgfleet.session.Session;
import io.pgfleet.wire.Outbox;
import io.pgfleet.wire.Report;
import java.util.Objects;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/** Tests a server connection that has long been idle, and gives it a client's parameters. */
public final class ServerPreparation {
  /** A connection that has only just logged in needs no test, however short the delay is set. */
  private static final long NEW_NANOS = TimeUnit.SECONDS.toNanos(1);

  private static final String QUERY_CANCELED = "57014";
  private static final String INVALID_VALUE = "22023";

  /** Who it is for. One that no longer holds the connection is not called, and it is released. */
  public interface Borrower extends ServerHolder {
    /** Where to correct what the client was told; null if it has been told nothing. */
    @Nullable Outbox corrections();

    /** {@code asked} is how its parameters were spelled before the server had them. */
    void prepared(Parameters asked, long now);

    /** The server refuses the client's parameters, and is going back to the pool. */
    void rejected(Closure why);
  }

  private final ServerConnection server;

  ServerPreparation(ServerConnection server) {
    this.server = server;
  }

  public void start(Borrower borrower, Session session, long now) {
    Rules rules = server.lane().pool().rules();
    long idle = now - server.idleSince();
    if (idle <= rules.checkDelay()
        || server.order.owner() != null
        || (server.maturity() != ServerConnection.Maturity.USED && idle < NEW_NANOS)) {
      align(borrower, session, now);
      return;
    }
    String query = rules.config().get(Settings.SERVER_CHECK_QUERY);
    server.queries.run(
        server.conversation().ask(query.equals("<empty>") ? "\n" : query),
        errand -> {
          if (errand != null && errand.error() != null) {
            server.close(CloseReason.INTERNAL_QUERY_FAILED.saying("test query failed"));
          } else if (errand != null) {
            align(borrower, session, System.nanoTime());
          }
        });
  }

  /** For a connection that has just answered. */
  public void align(Borrower borrower, Session session, long now) {
    Parameters asked = session.parameters();
    if (server.has(asked) || !server.isHeldBy(borrower)) {
      finish(borrower, asked, now);
      return;
    }
    server.queries.markUsed();
    if (borrower.corrections() != null && server.conversation().differsOnlyInName(session)) {
      // That goes with the client's first message, if it comes to a link.
      finish(borrower, asked, now);
      return;
    }
    server.queries.run(
        server.conversation().align(session),
        errand -> {
          if (errand != null) {
            aligned(borrower, session, asked, errand.error());
          }
        });
  }

  private void aligned(
      Borrower borrower, Session session, Parameters asked, @Nullable Report error) {
    boolean held = server.isHeldBy(borrower);
    if (error == null) {
      server.conversation().aligned(session, asked, held ? borrower.corrections() : null);
    } else if (server.isProven() && mayBeAnothersFault(error, asked)) {
      server.close(CloseReason.UNCLEAN.saying("another client's settings cannot be undone"));
      return;
    } else if (held) {
      // The query is one transaction, so the server is as it was, and only the client is at fault.
      server.heldBy(null);
      borrower.rejected(CloseReason.SETTINGS_REFUSED.reporting(error));
    }
    finish(borrower, asked, System.nanoTime());
  }

  /** Its statement_timeout can stop the query, and temp_buffers is fixed once it has been used. */
  private boolean mayBeAnothersFault(Report error, Parameters asked) {
    String present = server.conversation().parameters().tracked().get("temp_buffers");
    return error.code().equals(QUERY_CANCELED)
        || (error.code().equals(INVALID_VALUE)
            && !Objects.equals(present, asked.get("temp_buffers")));
  }

  private void finish(Borrower borrower, Parameters asked, long now) {
    if (server.isHeldBy(borrower)) {
      borrower.prepared(asked, now);
    } else {
      server.release(now);
    }
  }
}
