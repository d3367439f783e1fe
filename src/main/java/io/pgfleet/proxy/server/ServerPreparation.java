package io.pgfleet.proxy.server;

import io.netty.buffer.ByteBuf;
import io.pgfleet.config.Settings;
import io.pgfleet.parameters.Parameters;
import io.pgfleet.parameters.ServerParameters;
import io.pgfleet.parameters.SettingsSql;
import io.pgfleet.pool.CloseCause;
import io.pgfleet.pool.CloseReason;
import io.pgfleet.pool.PoolSettings;
import io.pgfleet.protocol.ClientSession;
import io.pgfleet.protocol.ServerProtocol;
import io.pgfleet.wire.ErrorOrNotice;
import io.pgfleet.wire.MessageSink;
import java.util.Objects;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/**
 * Makes a server connection fit for a client: checks the catalog if that is due, tests a connection
 * that has long been idle, scrubs it, and gives it the client's parameters.
 */
public final class ServerPreparation {
  /** A connection that has only just logged in needs no test, however short the delay is set. */
  private static final long NEW_NANOS = TimeUnit.SECONDS.toNanos(1);

  private static final String INVALID_VALUE = "22023";
  private static final String NOT_PERMITTED = "42501";

  static final CloseCause OLD_DEFAULTS =
      CloseReason.DATABASE_CHANGED.saying("ALTER DATABASE or ALTER ROLE has changed a default");

  /** The ways of giving a server a client's parameters, in the order in which they are tried. */
  private enum Attempt {
    FIRST,
    /**
     * After a scrub, because the last client may have left a setting that only its own role can
     * undo.
     */
    AFTER_SCRUB,
    /**
     * Under the client's role, because the client may have a setting that only that role can make.
     */
    AS_ROLE
  }

  /**
   * The holder for whom the connection is prepared. If it lets go meanwhile, it is not called and
   * the connection is released.
   */
  public interface Borrower extends ServerHolder {
    /**
     * Returns where to send corrections of the parameters that the client was told, or null if it
     * has been told none.
     */
    @Nullable MessageSink corrections();

    /**
     * The connection is ready. {@code asked} holds the client's parameters as they were spelled
     * before the server had them.
     */
    void prepared(Parameters asked, long now);

    /** The server refuses the client's parameters, and is going back to the pool. */
    void rejected(CloseCause why);

    /** Whether the borrower's request would be a plain read if the catalog were up to date. */
    default boolean needsCatalog() {
      return false;
    }

    /** Returns the borrower's request if a scrub may go in one write with it, or null. */
    default @Nullable ByteBuf request() {
      return null;
    }
  }

  private final ServerConnection server;

  ServerPreparation(ServerConnection server) {
    this.server = server;
  }

  public void start(Borrower borrower, ClientSession session, long now) {
    if (server.catalog.isDueBeforeUse(borrower.needsCatalog(), now)) {
      checkCatalog(borrower, () -> test(borrower, session, server.loop().nanoTime()));
    } else if (keepIfDefaultsAreCurrent()) {
      test(borrower, session, now);
    }
  }

  /** Checks that the connection's defaults are current, before a new client is told them. */
  public void checkDefaults(Borrower borrower, long now, Runnable next) {
    if (server.catalog.isDueBeforeUse(false, now)) {
      checkCatalog(borrower, next);
    } else if (keepIfDefaultsAreCurrent()) {
      next.run();
    }
  }

  private void checkCatalog(Borrower borrower, Runnable next) {
    server.catalog.run(
        borrower.needsCatalog(),
        catalog -> {
          if (keepIfDefaultsAreCurrent()) {
            next.run();
          }
        });
  }

  /**
   * Whether the connection has the current defaults. If it does not, it is closed and its borrower
   * gets another.
   */
  private boolean keepIfDefaultsAreCurrent() {
    boolean old = server.openRequest.owner() == null && server.catalog.hasOldDefaults();
    if (old) {
      server.replace(OLD_DEFAULTS);
    }
    return !old;
  }

  private void test(Borrower borrower, ClientSession session, long now) {
    if (DefaultIsolation.isDueOn(server, now)) {
      // This query tests the connection too.
      DefaultIsolation.ask(server, now, () -> align(borrower, session, server.loop().nanoTime()));
      return;
    }
    PoolSettings poolSettings = server.lane().pool().settings();
    long idle = now - server.idleSince();
    if (idle <= poolSettings.checkDelay()
        || server.openRequest.owner() != null
        || (server.maturity() != ServerConnection.Maturity.USED && idle < NEW_NANOS)) {
      align(borrower, session, now);
      return;
    }
    String sql = poolSettings.config().get(Settings.SERVER_CHECK_QUERY);
    server.internalQueries.run(
        server.protocol().ask(sql.equals("<empty>") ? "\n" : sql),
        query -> {
          if (query.error() != null) {
            server.close(CloseReason.INTERNAL_QUERY_FAILED.saying("test query failed"));
          } else {
            align(borrower, session, server.loop().nanoTime());
          }
        });
  }

  /** Whether all that the connection lacks for the client can go in one write with this request. */
  public boolean isReadyFor(ClientSession session, @Nullable ByteBuf request) {
    ServerProtocol protocol = server.protocol();
    if (protocol.needsScrub(session)) {
      return request != null
          && server.internalQueries.canScrub()
          && protocol.canScrubAhead(session, request);
    }
    return server.has(session.parameters())
        || (request != null && protocol.differsOnlyInName(session));
  }

  /** Applies the client's parameters to a connection that needs no test. */
  public void align(Borrower borrower, ClientSession session, long now) {
    if (!server.isHeldBy(borrower) || isReadyFor(session, borrower.request())) {
      finish(borrower, session.parameters(), now);
    } else if (server.protocol().needsScrub(session)) {
      server.internalQueries.scrub(() -> attempt(Attempt.AFTER_SCRUB, borrower, session));
    } else {
      attempt(Attempt.FIRST, borrower, session);
    }
  }

  private void attempt(Attempt attempt, Borrower borrower, ClientSession session) {
    Parameters asked = session.parameters();
    if (server.has(asked) || !server.isHeldBy(borrower)) {
      finish(borrower, asked, server.loop().nanoTime());
      return;
    }
    server.internalQueries.markUsed();
    server.internalQueries.run(
        server.protocol().align(session, attempt == Attempt.AS_ROLE),
        query -> {
          ErrorOrNotice error = query.error();
          if (error == null || !tryAgain(attempt, error, borrower, session)) {
            aligned(borrower, session, asked, error);
          }
        });
  }

  /** Says whether there is another way to try. */
  private boolean tryAgain(
      Attempt failed, ErrorOrNotice error, Borrower borrower, ClientSession session) {
    ServerParameters parameters = server.protocol().parameters();
    if (!error.code().equals(NOT_PERMITTED)) {
      return false;
    } else if (error.message().contains("set_config") && parameters.maySetConfig()) {
      parameters.setConfigIsRevoked();
      attempt(failed, borrower, session);
    } else if (failed == Attempt.FIRST) {
      server.internalQueries.scrub(() -> attempt(Attempt.AFTER_SCRUB, borrower, session));
    } else if (failed == Attempt.AFTER_SCRUB && SettingsSql.hasIdentity(session.parameters())) {
      attempt(Attempt.AS_ROLE, borrower, session);
    } else {
      return false;
    }
    return true;
  }

  private void aligned(
      Borrower borrower, ClientSession session, Parameters asked, @Nullable ErrorOrNotice error) {
    boolean held = server.isHeldBy(borrower);
    if (error == null) {
      server.protocol().aligned(session, asked, held ? borrower.corrections() : null);
    } else if (server.isProven() && mayBeAnothersFault(error, asked)) {
      server.close(CloseReason.UNCLEAN.saying("another client's settings cannot be undone"));
      return;
    } else if (held) {
      // The query is one transaction, so the server is as it was, and only the client is at fault.
      server.heldBy(null);
      borrower.rejected(CloseReason.SETTINGS_REFUSED.reporting(error));
    }
    finish(borrower, asked, server.loop().nanoTime());
  }

  /**
   * Whether the last client may have caused the error. Its statement_timeout can stop the query,
   * and its use of temp_buffers fixes that setting.
   */
  private boolean mayBeAnothersFault(ErrorOrNotice error, Parameters asked) {
    String present = server.protocol().parameters().tracked().get("temp_buffers");
    return error.code().equals(ErrorOrNotice.QUERY_CANCELED)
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
