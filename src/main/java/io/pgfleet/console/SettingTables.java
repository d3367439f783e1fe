package io.pgfleet.console;

import io.pgfleet.config.Config;
import io.pgfleet.config.Database;
import io.pgfleet.config.PoolMode;
import io.pgfleet.config.Setting;
import io.pgfleet.config.Settings;
import io.pgfleet.config.ValueType;
import io.pgfleet.config.Values;
import io.pgfleet.pool.DatabaseFlags;
import io.pgfleet.pool.Pool;
import io.pgfleet.pool.Pools;
import io.pgfleet.proxy.Proxy;
import io.pgfleet.proxy.client.ClientLimits;
import io.pgfleet.proxy.server.LoadedConfig;
import io.vertx.core.Future;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** The tables that show the configuration, and what is in use against its limits. */
record SettingTables(Snapshots snapshots, Proxy proxy, Pools pools) {
  /** The data for the tables of databases and users. Any thread may read it. */
  record Usage(
      LoadedConfig setup,
      Snapshots.ServerCounts servers,
      ClientLimits clients,
      DatabaseFlags switches) {

    Config config() {
      return setup.config();
    }
  }

  private record Entry(Usage usage, Database database, int servers) {
    <T> T get(Setting<T> setting) {
      return usage.config().get(setting, database);
    }

    boolean isConsole() {
      return database.name().equals(Database.CONSOLE);
    }
  }

  private record User(Usage usage, String name, int servers) {
    String own(Setting<Integer> setting) {
      Integer value = usage.config().user(name).find(setting);
      return value == null ? "" : "%9d".formatted(value);
    }
  }

  private record Value(Config config, Setting<?> setting) {}

  List<Table> all() {
    TableLayout<Value> config =
        new TableLayout<Value>()
            .text("key", row -> row.setting.name())
            .text("value", row -> row.config.show(row.setting))
            .text("default", row -> row.setting.defaultText())
            .text("changeable", row -> row.setting.is(Setting.Trait.FIXED) ? "no" : "yes");
    TableLayout<Map.Entry<Integer, Values>> peers =
        new TableLayout<Map.Entry<Integer, Values>>()
            .int4("peer_id", Map.Entry::getKey)
            .text("host", peer -> String.join(",", peer.getValue().get(Settings.HOST)))
            .int4("port", peer -> peer.getValue().get(Settings.SERVER_PORT))
            .int4("pool_size", peer -> peer.getValue().get(Settings.DEFAULT_POOL_SIZE));
    return List.of(
        Table.of(
            "CONFIG",
            config,
            () ->
                Settings.global().stream()
                    .map(setting -> new Value(proxy.config(), setting))
                    .toList()),
        Table.of("DATABASES", databases(), this::usage, SettingTables::entries)
            .inFleet(FleetForm.LISTED),
        Table.of("USERS", users(), this::usage, SettingTables::knownUsers),
        Table.of("PEERS", peers, () -> proxy.config().peers().entrySet()));
  }

  Future<Usage> usage() {
    return snapshots
        .serverCounts()
        .map(servers -> new Usage(proxy.loaded(), servers, proxy.clientLimits, pools.flags()));
  }

  static @Nullable String hostOrder(Database database) {
    return database.values().get(Settings.HOST).size() > 1
        ? ValueType.spell(database.values().get(Settings.LOAD_BALANCE_HOSTS))
        : null;
  }

  private static @Nullable String ownMode(Values values) {
    PoolMode mode = values.find(Settings.POOL_MODE);
    return mode == null ? null : ValueType.spell(mode);
  }

  private static TableLayout<Entry> databases() {
    return new TableLayout<Entry>()
        .text("name", row -> row.database.name())
        .text(
            "host",
            row ->
                row.get(Settings.HOST).isEmpty() ? null : String.join(",", row.get(Settings.HOST)))
        .int4("port", row -> row.get(row.isConsole() ? Settings.LISTEN_PORT : Settings.SERVER_PORT))
        .text("database", row -> row.database.serverName())
        .text("force_user", row -> row.isConsole() ? Database.CONSOLE : row.database.forcedUser())
        .int4("pool_size", row -> row.isConsole() ? 2 : row.get(Settings.DEFAULT_POOL_SIZE))
        .int4("min_pool_size", row -> row.isConsole() ? 0 : row.get(Settings.MIN_POOL_SIZE))
        .int4("reserve_pool_size", row -> row.isConsole() ? 0 : row.get(Settings.RESERVE_POOL_SIZE))
        .int4(
            "server_lifetime",
            row -> Math.min(Integer.MAX_VALUE, row.get(Settings.SERVER_LIFETIME).toSeconds()))
        .text("pool_mode", row -> row.isConsole() ? "statement" : ownMode(row.database.values()))
        .text("load_balance_hosts", row -> hostOrder(row.database))
        .int4("max_connections", row -> row.get(Settings.MAX_DB_CONNECTIONS))
        .int4("current_connections", Entry::servers)
        .int4("max_client_connections", row -> row.get(Settings.MAX_DB_CLIENT_CONNECTIONS))
        .int4(
            "current_client_connections", row -> row.usage.clients.ofDatabase(row.database.name()))
        .flag("paused", row -> row.usage.switches.isPaused(row.database.name()))
        .flag("disabled", row -> row.usage.switches.isDisabled(row.database.name()));
  }

  private static Stream<Database> knownDatabases(Usage usage) {
    Config config = usage.config();
    Stream<Database> automatic =
        Stream.concat(
                usage.servers.pools().stream().map(pool -> pool.getKey().database()),
                usage.switches.named().stream())
            .distinct()
            .filter(name -> !name.equals("*"))
            .map(config::database)
            .filter(Objects::nonNull)
            .filter(Database::automatic);
    return Stream.of(
            config.databases().stream()
                .filter(entry -> !entry.automatic() && !entry.name().equals(Database.CONSOLE)),
            automatic,
            Stream.of(new Database(Database.CONSOLE, Values.NONE, false)))
        .flatMap(databases -> databases);
  }

  private static List<Entry> entries(Usage usage) {
    Map<String, Integer> servers = usage.servers.by(Pool.Key::database);
    return new MappedList<Database, Entry>(
        knownDatabases(usage).sorted(Comparator.comparing(Database::name)).toList(),
        database -> new Entry(usage, database, servers.getOrDefault(database.name(), 0)));
  }

  private static TableLayout<User> users() {
    return new TableLayout<User>()
        .text("name", User::name)
        .text("pool_size", user -> user.own(Settings.DEFAULT_POOL_SIZE))
        .text("reserve_pool_size", user -> user.own(Settings.RESERVE_POOL_SIZE))
        .text("pool_mode", user -> ownMode(user.usage.config().user(user.name)))
        .int4(
            "max_user_connections",
            user -> user.usage.config().get(Settings.MAX_USER_CONNECTIONS, user.name))
        .int4("current_connections", User::servers)
        .int4(
            "max_user_client_connections",
            user -> user.usage.config().get(Settings.MAX_USER_CLIENT_CONNECTIONS, user.name))
        .int4("current_client_connections", user -> user.usage.clients.ofUser(user.name));
  }

  private static List<User> knownUsers(Usage usage) {
    Map<String, Integer> servers = usage.servers.by(Pool.Key::user);
    return Stream.of(
            usage.setup.access().users(),
            usage.config().users().keySet(),
            servers.keySet(),
            usage.clients.users(),
            Set.of(Database.CONSOLE))
        .flatMap(Set::stream)
        .distinct()
        .sorted()
        .map(name -> new User(usage, name, servers.getOrDefault(name, 0)))
        .toList();
  }

  static int databaseCount(Usage usage) {
    return (int) knownDatabases(usage).count();
  }

  static int userCount(Usage usage) {
    return knownUsers(usage).size();
  }
}
