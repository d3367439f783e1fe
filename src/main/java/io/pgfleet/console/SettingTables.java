package io.pgfleet.console;

import io.pgfleet.config.Config;
import io.pgfleet.config.Database;
import io.pgfleet.config.PoolMode;
import io.pgfleet.config.Setting;
import io.pgfleet.config.Settings;
import io.pgfleet.config.ValueType;
import io.pgfleet.config.Values;
import io.pgfleet.pool.Pool;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** The tables that show the configuration, and what is in use against its limits. */
final class SettingTables {
  private record Entry(Parts parts, Database database, int servers) {
    <T> T get(Setting<T> setting) {
      return parts.config().get(setting, database);
    }

    boolean isConsole() {
      return database.name().equals(Database.CONSOLE);
    }
  }

  private record User(Parts parts, String name, int servers) {
    String own(Setting<Integer> setting) {
      Integer value = parts.config().user(name).find(setting);
      return value == null ? "" : "%9d".formatted(value);
    }
  }

  private record Value(Config config, Setting<?> setting) {}

  private SettingTables() {}

  static List<Table> all() {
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
            parts ->
                Settings.global().stream()
                    .map(setting -> new Value(parts.config(), setting))
                    .toList()),
        Table.of("DATABASES", databases(), SettingTables::entries),
        Table.of("USERS", users(), SettingTables::knownUsers),
        Table.of("PEERS", peers, parts -> parts.config().peers().entrySet()));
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
            "current_client_connections",
            row -> row.parts.proxy().headcount().ofDatabase(row.database.name()))
        .flag("paused", row -> row.parts.pools().switches().isPaused(row.database.name()))
        .flag("disabled", row -> row.parts.pools().switches().isDisabled(row.database.name()));
  }

  private static Map<String, Integer> serversBy(Parts parts, Function<Pool.Key, String> name) {
    return parts.pools().all().stream()
        .collect(
            Collectors.toMap(
                pool -> name.apply(pool.key()), pool -> pool.slots().size(), Integer::sum));
  }

  private static List<Entry> entries(Parts parts) {
    Map<String, Integer> servers = serversBy(parts, Pool.Key::database);
    Stream<Database> configured =
        Stream.of(
                parts.config().databases().stream().map(Database::name),
                servers.keySet().stream(),
                parts.pools().switches().named().stream())
            .flatMap(names -> names)
            .distinct()
            .filter(name -> !name.equals("*"))
            .map(parts.config()::database)
            .filter(Objects::nonNull);
    return Stream.concat(configured, Stream.of(new Database(Database.CONSOLE, Values.NONE, false)))
        .sorted(Comparator.comparing(Database::name))
        .map(database -> new Entry(parts, database, servers.getOrDefault(database.name(), 0)))
        .toList();
  }

  private static TableLayout<User> users() {
    return new TableLayout<User>()
        .text("name", User::name)
        .text("pool_size", user -> user.own(Settings.DEFAULT_POOL_SIZE))
        .text("reserve_pool_size", user -> user.own(Settings.RESERVE_POOL_SIZE))
        .text("pool_mode", user -> ownMode(user.parts.config().user(user.name)))
        .int4(
            "max_user_connections",
            user -> user.parts.config().get(Settings.MAX_USER_CONNECTIONS, user.name))
        .int4("current_connections", User::servers)
        .int4(
            "max_user_client_connections",
            user -> user.parts.config().get(Settings.MAX_USER_CLIENT_CONNECTIONS, user.name))
        .int4(
            "current_client_connections", user -> user.parts.proxy().headcount().ofUser(user.name));
  }

  private static List<User> knownUsers(Parts parts) {
    Map<String, Integer> servers = serversBy(parts, Pool.Key::user);
    return Stream.of(
            parts.proxy().setup().access().users(),
            parts.config().users().keySet(),
            servers.keySet(),
            parts.proxy().headcount().users(),
            Set.of(Database.CONSOLE))
        .flatMap(Set::stream)
        .distinct()
        .sorted()
        .map(name -> new User(parts, name, servers.getOrDefault(name, 0)))
        .toList();
  }

  static int databaseCount(Parts parts) {
    return entries(parts).size();
  }

  static int userCount(Parts parts) {
    return knownUsers(parts).size();
  }
}
