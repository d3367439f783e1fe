package io.pgfleet.console;

import static java.util.Objects.requireNonNullElse;

import io.pgfleet.common.ControlLoop;
import io.pgfleet.config.Database;
import io.pgfleet.config.Settings;
import io.pgfleet.pool.CloseReason;
import io.pgfleet.pool.Pools;
import io.pgfleet.proxy.Proxy;
import io.pgfleet.proxy.server.SocketView;
import io.vertx.core.Future;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** The commands that pause, close and reopen pools. */
public record PoolCommands(ControlLoop control, Proxy proxy, Pools pools, Lifecycle lifecycle) {

  List<Command> all() {
    return List.of(
        Command.admin(
            "PAUSE",
            "[<db>]",
            call -> pause(database("pause", call.first())).map(Reply.done("PAUSE"))),
        Command.atOnce("RESUME", "[<db>]", call -> resume(database("resume", call.first()))),
        Command.atOnce(
            "DISABLE", "<db>", call -> pools.flags().disable(required("disable", call), true)),
        Command.atOnce(
            "ENABLE", "<db>", call -> pools.flags().disable(required("enable", call), false)),
        Command.atOnce(
            "RECONNECT", "[<db>]", call -> pools.reconnect(database("reconnect", call.first()))),
        Command.admin(
            "KILL", "[<db>]", call -> kill(database("kill", call.first())).map(Reply.done("KILL"))),
        Command.admin("KILL_CLIENT", "<id>", this::killClient),
        Command.admin(
            "WAIT_CLOSE",
            "[<db>]",
            call -> closed(database("wait in", call.first())).map(Reply.done("WAIT_CLOSE"))));
  }

  /** Checks that the database exists, and returns its name. Null stands for all databases. */
  @Nullable String database(String verb, @Nullable String name) {
    if (Database.CONSOLE.equals(name)) {
      throw new CommandException("cannot " + verb + " admin db: " + name);
    }
    if (name != null && proxy.config().database(name) == null) {
      throw new CommandException("no such database: " + name);
    }
    return name;
  }

  String required(String verb, Command.Call call) {
    return Optional.ofNullable(database(verb, call.first()))
        .orElseThrow(() -> new CommandException("a database is required"));
  }

  /** Completes when the last server connection has closed. */
  public Future<Void> pause(@Nullable String database) {
    if (pools.flags().allPaused()) {
      throw new CommandException("already suspended/paused");
    }
    set(database, true);
    return emptied(database);
  }

  Future<Void> emptied(@Nullable String database) {
    return control.until(
        () -> {
          if (!isPaused(database)) {
            throw new CommandException(
                "the pause was ended by RESUME before the last server connection had closed");
          }
          return pools.withStandbys(database).allMatch(pool -> pool.slots().isEmpty());
        });
  }

  public void resume(@Nullable String database) {
    if (lifecycle.stopping() == Lifecycle.Stop.WAIT_FOR_SERVERS
        || (lifecycle.stopping() != null && !isPaused(database))) {
      throw new CommandException("pooler is shutting down");
    }
    if (!isPaused(database)) {
      throw new CommandException(
          database == null
              ? "pooler is not paused/suspended"
              : "database " + database + " is not paused");
    }
    set(database, false);
  }

  private boolean isPaused(@Nullable String database) {
    return database == null ? pools.flags().allPaused() : pools.flags().isPaused(database);
  }

  private void set(@Nullable String database, boolean paused) {
    if (database == null) {
      pools.flags().pauseAll(paused);
    } else {
      pools.flags().pause(database, paused);
    }
    pools.planAll();
  }

  Future<?> kill(@Nullable String database) {
    if (pools.flags().allPaused()) {
      throw new CommandException("already suspended/paused");
    }
    (database != null
            ? Stream.of(database)
            : Stream.concat(
                pools.withStandbys(null).map(pool -> pool.key().database()),
                proxy.config().databases().stream()
                    .filter(each -> !each.automatic())
                    .map(Database::name)))
        .forEach(name -> pools.flags().pause(name, true));
    pools.planAll();
    return drop(database);
  }

  Future<?> drop(@Nullable String database) {
    return control.when(
        proxy.disconnect(
            client ->
                database == null
                    ? !client.database().equals(Database.CONSOLE) && !client.state().equals("login")
                    : client.database().equals(database),
            CloseReason.DATABASE_REMOVED.closeCause()));
  }

  private Future<Reply> killClient(Command.Call call) {
    String id = requireNonNullElse(call.first(), "");
    if (!id.matches("\\d{1,18}")) {
      throw new CommandException("invalid client pointer supplied");
    }
    return control
        .when(
            proxy.disconnect(
                client -> client.id() == Long.parseLong(id), CloseReason.KILLED.closeCause()))
        .map(
            ids -> {
              if (ids.isEmpty()) {
                throw new CommandException("client not found");
              }

              return Reply.done("KILL_CLIENT");
            });
  }

  Future<Void> closed(@Nullable String database) {
    return control.until(
        () ->
            pools
                .withStandbys(database)
                .flatMap(pool -> pool.slots().stream())
                .allMatch(slot -> slot.dueCloseCause() == null));
  }

  /** Fails a wait after {@code switch_timeout}, and names the clients that are in the way. */
  Future<?> inTime(Future<Void> wait, @Nullable String database) {
    return wait.timeout(
            proxy.config().get(Settings.SWITCH_TIMEOUT).toMillis(), TimeUnit.MILLISECONDS)
        .recover(
            failure ->
                failure instanceof CommandException
                    ? Future.failedFuture(failure)
                    : control
                        .when(proxy.clients())
                        .compose(
                            clients ->
                                Future.failedFuture(
                                    SocketView.blocking(
                                        clients.stream()
                                            .filter(
                                                client ->
                                                    client.link() != 0
                                                        && (database == null
                                                            || client.database().equals(database)))
                                            .toList()))));
  }

  /** Follows the fleet's pause, but never resumes a node that waits for its servers to close. */
  void obeyPause(@Nullable String database, boolean paused) {
    if (paused || lifecycle.stopping() != Lifecycle.Stop.WAIT_FOR_SERVERS) {
      set(database, paused);
    }
  }
}
