package io.pgfleet.console;

import static java.util.Objects.requireNonNullElse;

import io.pgfleet.config.Database;
import io.pgfleet.pool.CloseReason;
import io.pgfleet.pool.DatabaseFlags;
import io.pgfleet.pool.Pools;
import io.vertx.core.Future;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** The commands that pause, close and reopen pools. */
public final class PoolCommands {

  private final NodeComponents components;
  private final Pools pools;
  private final DatabaseFlags switches;

  public PoolCommands(NodeComponents components) {
    this.components = components;
    pools = components.pools();
    switches = pools.flags();
  }

  List<Command> all() {
    return List.of(
        Command.admin(
            "PAUSE",
            "[<db>]",
            call -> pause(database("pause", call.first())).map(Reply.done("PAUSE"))),
        Command.atOnce("RESUME", "[<db>]", call -> resume(database("resume", call.first()))),
        Command.atOnce(
            "DISABLE", "<db>", call -> switches.disable(required("disable", call), true)),
        Command.atOnce("ENABLE", "<db>", call -> switches.disable(required("enable", call), false)),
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

  /** Checks that a name is a database's; null stands for all of them. */
  @Nullable String database(String verb, @Nullable String name) {
    if (Database.CONSOLE.equals(name)) {
      throw new CommandException("cannot " + verb + " admin db: " + name);
    }
    if (name != null && components.config().database(name) == null) {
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
    if (switches.allPaused()) {
      throw new CommandException("already suspended/paused");
    }
    set(database, true);
    return emptied(database);
  }

  Future<Void> emptied(@Nullable String database) {
    return components.until(
        () -> {
          if (!isPaused(database)) {
            throw new CommandException(
                "the pause was ended by RESUME before the last server connection had closed");
          }
          return pools.withStandbys(database).allMatch(pool -> pool.slots().isEmpty());
        });
  }

  public void resume(@Nullable String database) {
    if (components.node().stopping() == NodeControl.Stop.WAIT_FOR_SERVERS
        || (components.node().stopping() != null && !isPaused(database))) {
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
    return database == null ? switches.allPaused() : switches.isPaused(database);
  }

  void set(@Nullable String database, boolean paused) {
    if (database == null) {
      switches.pauseAll(paused);
    } else {
      switches.pause(database, paused);
    }
    pools.tick();
  }

  Future<?> kill(@Nullable String database) {
    if (switches.allPaused()) {
      throw new CommandException("already suspended/paused");
    }
    (database != null
            ? Stream.of(database)
            : Stream.concat(
                pools.withStandbys(null).map(pool -> pool.key().database()),
                components.config().databases().stream()
                    .filter(each -> !each.automatic())
                    .map(Database::name)))
        .forEach(name -> switches.pause(name, true));
    pools.tick();
    return drop(database);
  }

  Future<?> drop(@Nullable String database) {
    return components.onControlLoop(
        components
            .proxy()
            .disconnect(
                client ->
                    database == null
                        ? !client.database().equals(Database.CONSOLE)
                            && !client.state().equals("login")
                        : client.database().equals(database),
                CloseReason.DATABASE_REMOVED.closeCause()));
  }

  private Future<Reply> killClient(Command.Call call) {
    String id = requireNonNullElse(call.first(), "");
    if (!id.matches("\\d{1,18}")) {
      throw new CommandException("invalid client pointer supplied");
    }
    return components
        .onControlLoop(
            components
                .proxy()
                .disconnect(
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
    return components.until(
        () ->
            pools
                .withStandbys(database)
                .flatMap(pool -> pool.slots().stream())
                .allMatch(slot -> slot.dueCloseCause() == null));
  }
}
