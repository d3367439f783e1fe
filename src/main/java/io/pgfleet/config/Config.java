package io.pgfleet.config;

import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Every setting of a node at one moment. A reload makes a new one. */
public final class Config {
  private static final String ENVIRONMENT_PREFIX = "PGFLEET_";

  private final String file;
  private final Values global;
  private final Map<String, Values> databases;
  private final Map<String, Values> users;
  private final Map<Integer, Values> peers;
  private final Map<String, Values> applications;

  private Config(
      String file,
      Values global,
      Map<String, Values> databases,
      Map<String, Values> users,
      Map<Integer, Values> peers,
      Map<String, Values> applications) {
    this.applications = Collections.unmodifiableMap(applications);
    this.file = file;
    this.global = global;
    this.databases = Collections.unmodifiableMap(databases);
    this.users = Collections.unmodifiableMap(users);
    this.peers = Collections.unmodifiableMap(peers);
  }

  /** Builds and checks a configuration. If a key is assigned twice, the later value wins. */
  public static Config of(String file, List<Assignment> assignments) {
    List<Assignment> global = new ArrayList<>();
    global.add(new Assignment(Section.PGBOUNCER, Settings.CONFFILE.name(), file, file));
    Map<String, Values> databases = new TreeMap<>();
    Map<String, Values> users = new TreeMap<>();
    Map<Integer, Values> peers = new TreeMap<>();
    Map<String, Values> applications = new TreeMap<>();
    Map<Integer, Integer> peerIds = new TreeMap<>();
    for (Assignment each : assignments) {
      switch (each.section()) {
        case PGBOUNCER, PGFLEET -> global.add(each);
        case USERS -> users.put(each.key(), Values.ofConnectionString(each));
        case APPLICATIONS ->
            applications.put(
                CrossSettingRules.applicationName(each), Values.ofConnectionString(each));
        case PEERS ->
            peers.put(CrossSettingRules.peerId(each, peerIds), CrossSettingRules.peer(each));
        case DATABASES -> databases.put(each.key(), CrossSettingRules.database(each));
      }
    }
    Config config = new Config(file, Values.of(global), databases, users, peers, applications);
    CrossSettingRules.check(config);
    return config;
  }

  /**
   * Converts the {@code PGFLEET_<NAME>} variables to assignments. Variables that name no setting
   * are ignored, since Kubernetes sets some with that prefix for any Service named pgfleet.
   */
  public static List<Assignment> overrides(Map<String, String> environment) {
    List<Assignment> found = new ArrayList<>();
    for (Setting<?> setting : Settings.global()) {
      String variable = ENVIRONMENT_PREFIX + setting.name().toUpperCase(Locale.ROOT);
      String value = environment.get(variable);
      if (value != null) {
        found.add(new Assignment(setting.section(), setting.name(), value.strip(), variable));
      }
    }
    return found;
  }

  public <T> T get(Setting<T> setting) {
    return global.get(setting);
  }

  /** The database's own value, or else the global one. */
  public <T> T get(Setting<T> setting, Database database) {
    return override(setting, database.values(), get(setting));
  }

  /** The user's own value, or else the global one. */
  public <T> T get(Setting<T> setting, String user) {
    return override(setting, user(user), get(setting));
  }

  /** The user's own value, or else the database's, or else the global one. */
  public <T> T get(Setting<T> setting, Database database, String user) {
    return override(setting, user(user), get(setting, database));
  }

  private static <T> T override(Setting<T> setting, Values scope, T inherited) {
    T own = scope.find(setting);
    if (own == null || (Settings.zeroInherits(setting) && own.equals(zero(setting)))) {
      return inherited;
    }
    return own;
  }

  private static <T> T zero(Setting<T> setting) {
    return setting.type().parser().apply("0");
  }

  /** Returns a warning, with place and fix, for each accepted value that is surely a mistake. */
  public List<String> warnings() {
    return Stream.concat(
            Stream.of(global),
            Stream.of(Section.values()).flatMap(section -> entries(section).values().stream()))
        .flatMap(values -> values.warnings().stream())
        .toList();
  }

  /** The value as text, masked if it is a secret. */
  public String show(Setting<?> setting) {
    return global.show(setting);
  }

  /** Whether a file, a variable or a command gave the setting a value. */
  public boolean isSet(Setting<?> setting) {
    return global.place(setting) != null;
  }

  /** Returns where the setting was assigned, or the main file's name if it has its default. */
  public String place(Setting<?> setting) {
    return Objects.requireNonNullElse(global.place(setting), file);
  }

  public ConfigException error(Setting<?> setting, String cause) {
    return new ConfigException(place(setting), cause);
  }

  /** Returns the entry of this name, or else the {@code *} entry renamed to this name. */
  public @Nullable Database database(String name) {
    Values own = name.equals("*") ? null : databases.get(name);
    Values values = own != null ? own : databases.get("*");
    return values == null || name.equals(Database.CONSOLE)
        ? null
        : new Database(name, values, own == null);
  }

  /** The lines of {@code [databases]}, {@code *} included. */
  public List<Database> databases() {
    return databases.entrySet().stream()
        .map(entry -> new Database(entry.getKey(), entry.getValue(), entry.getKey().equals("*")))
        .toList();
  }

  /**
   * Returns the role that the database's server must have. With standby reads and several hosts,
   * {@code any} becomes {@code primary}.
   */
  public Target target(Database database) {
    Target given = get(Settings.TARGET_SESSION_ATTRS, database);
    return given == Target.ANY
            && get(Settings.STANDBY_READS, database) != StandbyReads.OFF
            && database.values().get(Settings.HOST).size() > 1
        ? Target.PRIMARY
        : given;
  }

  public boolean readsFromStandbys(Database database) {
    return get(Settings.STANDBY_READS, database) != StandbyReads.OFF && target(database).writes();
  }

  /** Returns a copy with this {@code server_tls_sslmode}, for an entry that overrides the mode. */
  public Config withServerTls(TlsMode mode) {
    return mode == get(Settings.SERVER_TLS_SSLMODE)
        ? this
        : withGlobal(global.with(Settings.SERVER_TLS_SSLMODE, mode));
  }

  /** Returns a configuration that uses this folder if {@code state_dir} is empty. */
  public Config withDefaultStateDir(String folder) {
    return get(Settings.STATE_DIR).isEmpty()
        ? withGlobal(global.with(Settings.STATE_DIR, folder))
        : this;
  }

  /** Returns the strictest {@code sslmode} of the entries that use this port on any given host. */
  public TlsMode serverTlsFor(List<String> hosts, int port) {
    return databases().stream()
        .filter(
            database ->
                database.values().servers().stream()
                    .anyMatch(server -> server.port() == port && hosts.contains(server.host())))
        .map(database -> get(Settings.SERVER_TLS_SSLMODE, database))
        .max(Comparator.naturalOrder())
        .orElse(get(Settings.SERVER_TLS_SSLMODE));
  }

  /** Returns the user that health connections log in as; empty if there is none. */
  public String healthUser() {
    return Stream.concat(
            Stream.of(get(Settings.HEALTH_CHECK_USER), get(Settings.AUTH_USER)),
            databases().stream().map(database -> get(Settings.AUTH_USER, database)))
        .filter(user -> !user.isEmpty())
        .findFirst()
        .orElse("");
  }

  public Values user(String name) {
    return users.getOrDefault(name, Values.NONE);
  }

  public Map<String, Values> users() {
    return users;
  }

  /** The entry of this name, or else the {@code *} entry. */
  public Values application(String name) {
    return applications.getOrDefault(name, applications.getOrDefault("*", Values.NONE));
  }

  public Map<Integer, Values> peers() {
    return peers;
  }

  /** Returns a section's named entries, in order. The two global sections have none. */
  public Map<?, Values> entries(Section section) {
    return switch (section) {
      case PGBOUNCER, PGFLEET -> Map.of();
      case DATABASES -> databases;
      case USERS -> users;
      case PEERS -> peers;
      case APPLICATIONS -> applications;
    };
  }

  /** Returns a copy in which the settings that need a restart keep their running values. */
  public Config withRestartOnlySettingsOf(Config running) {
    return withGlobal(
        global.withSettingsFrom(setting -> setting.is(Setting.Trait.FIXED), running.global));
  }

  private Config withGlobal(Values changed) {
    return new Config(file, changed, databases, users, peers, applications);
  }
}
