package io.pgfleet.config;

import java.util.List;
import java.util.Map;

/** Checks the rules that involve more than one value, and the lines of named entries. */
final class CrossSettingRules {

  private static final int MAX_WRITTEN_PEER_ID = 65_535;
  private static final int PEER_PORT = 6432;

  private CrossSettingRules() {}

  static Values database(Assignment line) {
    if (line.key().equals(Database.CONSOLE)) {
      throw line.error("database name \"pgbouncer\" is reserved");
    }
    Values entry = Values.ofConnectionString(line);
    int hosts = entry.get(Settings.HOST).size();
    if (entry.ports().size() != 1 && entry.ports().size() != hosts) {
      throw line.error(
          "%d ports do not match %d hosts: give one port, or one for each host"
              .formatted(entry.ports().size(), hosts));
    }
    return entry;
  }

  /** Returns a peer's effective id. {@code written} maps the ids seen so far to those typed. */
  static int peerId(Assignment line, Map<Integer, Integer> written) {
    int id = line.key().matches("\\d{1,5}") ? Integer.parseInt(line.key()) : 0;
    if (id < 1 || id > MAX_WRITTEN_PEER_ID) {
      throw line.error("a peer's id must be a number from 1 to " + Settings.MAX_PEER_ID);
    }
    int folded = PgBouncerValue.peerId(id);
    if (written.computeIfAbsent(folded, first -> id) != id) {
      throw line.error(
          "another line too counts as peer %d; number the peers from 1 to %d"
              .formatted(folded, Settings.MAX_PEER_ID));
    }
    return folded;
  }

  /** Refuses a name that PostgreSQL would truncate or rewrite, since no client could have it. */
  static String applicationName(Assignment line) {
    if (!line.key().matches("[ -~]{1,63}")) {
      throw line.error("an application's name has at most 63 characters, all of them ASCII");
    }
    return line.key();
  }

  static Values peer(Assignment line) {
    Values peer = Values.ofConnectionString(line);
    if (peer.get(Settings.HOST).isEmpty()) {
      throw line.error("peer " + line.key() + " has no host");
    }
    return peer.find(Settings.SERVER_PORT) != null
        ? peer
        : peer.with(Settings.SERVER_PORT, PEER_PORT);
  }

  static void check(Config config) {
    checkAuthType(config);
    checkCluster(config);
    if (config.get(Settings.HTTP_LISTEN).size() > 1) {
      throw config.error(Settings.HTTP_LISTEN, "http_listen takes one host:port");
    }
    if (config.get(Settings.AUTH_DBNAME).equals(Database.CONSOLE)) {
      throw config.error(
          Settings.AUTH_DBNAME, "cannot use the reserved \"pgbouncer\" database as an auth_dbname");
    }
    for (Database database : config.databases()) {

      if (config.get(Settings.TARGET_SESSION_ATTRS, database) != Target.ANY
          && config.healthUser().isEmpty()) {
        throw error(
            config,
            database,
            Settings.TARGET_SESSION_ATTRS,
            "target_session_attrs needs health_check_user, to ask servers for their role");
      }
      if (config.readsFromStandbys(database) && config.healthUser().isEmpty()) {
        throw error(
            config,
            database,
            Settings.STANDBY_READS,
            "standby_reads needs health_check_user, to ask servers how far they are");
      }
      if (config.get(Settings.CONNECTION_BUDGET, database) == ValueType.AUTO
          && (config.healthUser().isEmpty() || !config.get(Settings.BUDGET_FENCE))) {
        throw error(
            config,
            database,
            Settings.CONNECTION_BUDGET,
            "connection_budget = auto needs health_check_user and the fence, to read max_connections");
      }
    }
    if (config.get(Settings.HEALTH_CHECK_INTERVAL).toMillis() < 10) {
      throw config.error(
          Settings.HEALTH_CHECK_INTERVAL, "health_check_interval must be at least 0.01");
    }
  }

  private static void checkAuthType(Config config) {
    AuthType type = config.get(Settings.AUTH_TYPE);
    if (type == AuthType.PAM) {
      throw config.error(
          Settings.AUTH_TYPE, "auth_type = pam is not supported; use ldap, or auth_query");
    }
    if (type == AuthType.PEER || type == AuthType.REJECT) {
      throw config.error(
          Settings.AUTH_TYPE, ValueType.spell(type) + " stands only in an auth_hba_file");
    }
  }

  private static void checkCluster(Config config) {
    List<HostPort> listen = config.get(Settings.CLUSTER_LISTEN);
    if (listen.size() > 2 || listen.stream().anyMatch(place -> place.port() == 65_535)) {
      throw config.error(
          Settings.CLUSTER_LISTEN,
          "cluster_listen takes one host:port, or two for RESTART, and the next port of each too");
    }
    if (listen.size() == 2
        && listen.get(0).host().equals(listen.get(1).host())
        && Math.abs(listen.get(0).port() - listen.get(1).port()) < 2) {
      throw config.error(
          Settings.CLUSTER_LISTEN,
          "the ports in cluster_listen must be at least 2 apart, since each takes the next too");
    }
    if (listen.isEmpty() && !config.get(Settings.CLUSTER_MEMBERS).isEmpty()) {
      throw config.error(Settings.CLUSTER_MEMBERS, "cluster_members needs cluster_listen");
    }
    if (listen.isEmpty() && !config.get(Settings.CLUSTER_DNS).isEmpty()) {
      throw config.error(Settings.CLUSTER_DNS, "cluster_dns needs cluster_listen");
    }
  }

  private static ConfigException error(
      Config config, Database database, Setting<?> setting, String cause) {
    String own = database.values().place(setting);
    return own != null ? new ConfigException(own, cause) : config.error(setting, cause);
  }
}
