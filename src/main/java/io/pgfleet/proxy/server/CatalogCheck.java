package io.pgfleet.proxy.server;

import io.pgfleet.catalog.Catalog;
import io.pgfleet.catalog.CatalogSql;
import io.pgfleet.catalog.CatalogSurvey;
import io.pgfleet.catalog.CatalogWatch;
import io.pgfleet.config.PoolMode;
import io.pgfleet.net.ConnectionLog;
import io.pgfleet.pool.Pool;
import io.pgfleet.protocol.InternalQuery;
import io.pgfleet.wire.ErrorOrNotice;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Checks a database's catalog and defaults on one of its pooled connections, whenever its {@link
 * CatalogWatch} asks for that. So a check needs no slot, and a database that nobody uses gets none.
 */
public final class CatalogCheck {

  public final CatalogWatch watch;
  private final ServerConnection server;

  /**
   * Whether this connection checks the catalog. A standby's connections use their primary's
   * catalog, and a replication connection runs no query.
   */
  private final boolean checks;

  CatalogCheck(ServerConnection server) {
    this.server = server;
    Pool pool = server.openRequest.lane().pool();
    checks = !pool.isOfStandby() && server.openRequest.owner() == null;
    PoolServers factory = PoolServers.of(pool);
    CatalogWatch ofPrimary = pool.isOfStandby() ? factory.catalog() : null;
    watch =
        ofPrimary != null
            ? ofPrimary
            : server.proxy.catalogs.of(
                server.address(), server.openRequest.settings().database().serverName());
  }

  /**
   * Whether the pool needs the full catalog. In session mode, only the defaults of the database and
   * the role matter.
   */
  private boolean needsCatalog() {
    return server.lane().pool().settings().mode() != PoolMode.SESSION;
  }

  /** Reads the defaults just after a login, so that a later change to them can be recognised. */
  void atLogin(Runnable next) {
    if (checks) {
      PoolServers.of(server.lane().pool()).useCatalog(watch);
    }
    if (checks && watch.isNew(server.loop().nanoTime())) {
      run(needsCatalog(), catalog -> readIsolation(next));
    } else {
      readIsolation(next);
    }
  }

  private void readIsolation(Runnable next) {
    long now = server.loop().nanoTime();
    if (DefaultIsolation.isDueOn(server, now)) {
      DefaultIsolation.ask(server, now, next);
    } else {
      next.run();
    }
  }

  /** Whether a client must wait for a check, which its read may have {@code wanted}. */
  boolean isDueBeforeUse(boolean wanted, long now) {
    return checks && ((wanted && !watch.isUnreadable(now)) || watch.claimBeforeUse(now));
  }

  /**
   * Begins a check if one is due on this free connection, and returns whether it did. {@code next}
   * runs after the check.
   */
  boolean runWhileFree(long now, Runnable next) {
    boolean due = checks && watch.claimWhileFree(now) && server.dueCloseCause() == null;
    if (due) {
      run(needsCatalog(), catalog -> next.run());
    }
    return due;
  }

  /** Whether ALTER DATABASE or ALTER ROLE has changed a default since the connection's login. */
  public boolean hasOldDefaults() {
    return watch.hasNewerDefaults(server.openedAt() - server.openingNanos());
  }

  /**
   * Checks now, and with {@code surveys} reads a catalog that has changed. {@code then} gets the
   * catalog if that is up to date, and otherwise null. It is not called if the connection is lost.
   */
  public void run(boolean surveys, Consumer<@Nullable Catalog> then) {
    long beganAt = server.loop().nanoTime();
    boolean digests = (needsCatalog() || watch.latest() != null) && !watch.isUnreadable(beganAt);
    String sql =
        String.join(
            "; ",
            CatalogSql.PREAMBLE,
            CatalogSql.DEFAULTS,
            digests ? CatalogSql.DIGEST + "; " + CatalogSql.SERVER_START : "");
    server.internalQueries.run(
        server.protocol().ask(sql), query -> checked(query, beganAt, digests, surveys, then));
  }

  private void checked(
      InternalQuery query,
      long beganAt,
      boolean digests,
      boolean surveys,
      Consumer<@Nullable Catalog> then) {
    long now = server.loop().nanoTime();
    String defaults = query.value(0);
    String digest = query.value(1);
    if (defaults == null) {
      ErrorOrNotice error = query.error();
      // The last client's statement_timeout can stop the first statement.
      if (error == null || !error.code().equals(ErrorOrNotice.QUERY_CANCELED)) {
        failed(error, now);
        watch.checkFailed();
      }
      then.accept(null);
      return;
    }
    Catalog known = watch.checked(beganAt, now, defaults, digest);
    if (digest == null && digests) {
      failed(query.error(), now);
    } else if (digest != null) {
      watch.serverStart = query.value(2);
    }
    if (known != null || digest == null || !surveys) {
      then.accept(known);
      return;
    }
    CompletableFuture<@Nullable Catalog> own = new CompletableFuture<>();
    CompletableFuture<@Nullable Catalog> survey = watch.joinSurvey(digest, own);
    if (survey == null) {
      survey(digest, own, then);
    } else {
      server.internalQueries.await(survey, then);
    }
  }

  private void survey(
      String digest,
      CompletableFuture<@Nullable Catalog> shared,
      Consumer<@Nullable Catalog> then) {
    CatalogSurvey survey =
        new CatalogSurvey(
            server.protocol().parameters().reported().getOrDefault("server_version", ""));
    server.internalQueries.run(
        server.protocol().askStreaming(survey.sql(), survey),
        query -> {
          Catalog found = null;
          try {
            found = query.error() != null ? null : survey.finish();
            if (found != null) {
              watch.surveyed(digest, found);
            } else {
              failed(query.error(), server.loop().nanoTime());
            }
          } finally {
            shared.complete(found);
          }
          then.accept(found);
        },
        () -> shared.complete(null));
  }

  private void failed(@Nullable ErrorOrNotice error, long now) {
    if (watch.readFailed(now) && needsCatalog()) {
      ConnectionLog.LOG.warn(
          "{} cannot read the catalog: {}. Until it can, every statement that names a table or a function"
              + " counts as user code and is no plain read",
          server.label(),
          error == null ? "it is too large" : error.message());
    }
  }
}
