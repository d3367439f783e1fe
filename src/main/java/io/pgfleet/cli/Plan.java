package io.pgfleet.cli;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNullElse;

import io.pgfleet.auth.AuthRules;
import io.pgfleet.auth.PasswordCommand;
import io.pgfleet.auth.PlainSecret;
import io.pgfleet.auth.Secret;
import io.pgfleet.budget.ServerLimits;
import io.pgfleet.budget.Sizing;
import io.pgfleet.config.Config;
import io.pgfleet.config.ConfigException;
import io.pgfleet.config.Database;
import io.pgfleet.config.HostPort;
import io.pgfleet.config.Settings;
import io.pgfleet.config.ValueType;
import io.pgfleet.endpoint.Address;
import io.pgfleet.fleet.JsonViews;
import io.pgfleet.node.ConfigLayers;
import io.pgfleet.node.StartupConfig;
import io.pgfleet.proxy.server.LoadedConfig;
import io.pgfleet.tls.LibpqHostnameVerifier;
import io.vertx.core.json.JsonObject;
import java.net.URLEncoder;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Properties;
import java.util.TreeMap;
import java.util.concurrent.Callable;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.apache.commons.lang3.StringUtils;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/** Works out whether pools fit their server, from flags or from a file and its live servers. */
@Command(
    name = "plan",
    sortOptions = false,
    description = "Works out whether the pools fit the server. Exits 1 if not.")
final class Plan implements Callable<Integer> {
  private static final int USUAL_RESERVED = 3;
  private static final String LIMITS =
      "SELECT current_setting('max_connections')::int, sum(current_setting(name, true)::int) FROM unnest(ARRAY['superuser_reserved_connections', 'reserved_connections', 'rds.rds_reserved_connections', 'rds.rds_superuser_reserved_connections']) name";

  @Parameters(
      paramLabel = "FILE.ini",
      arity = "0..1",
      description = "Gives the pools, and the servers to ask for their limits. Flags come first.")
  private String file = "";

  @Option(
      names = "--instances",
      converter = Count.class,
      description = "Nodes (1, or the file's cluster_members).")
  private @Nullable Integer instances;

  @Option(
      names = "--pools",
      converter = Count.class,
      description = "Pairs of database and user on each node (1).")
  private @Nullable Integer pools;

  @Option(names = "--pool-size", converter = Count.class, description = "(20)")
  private @Nullable Integer poolSize;

  @Option(names = "--reserve-pool-size", converter = Count.class, description = "(0)")
  private @Nullable Integer reserve;

  @Option(names = "--max-connections", converter = Count.class, description = "The server's (100).")
  private @Nullable Integer maxConnections;

  @Option(
      names = "--reserved",
      converter = Count.class,
      description = "The server's reserved slots (3).")
  private @Nullable Integer reserved;

  @Option(
      names = "--direct",
      converter = Count.class,
      description = "Left for people and tools (10).")
  private @Nullable Integer direct;

  @Option(
      names = {"--connection-budget", "--budget"},
      converter = Count.class,
      description = "The fleet's, or 0 for none (0, or the file's).")
  private @Nullable Integer connectionBudget;

  @Option(
      names = "--demand",
      converter = Count.class,
      description = "Clients that want a connection at once.")
  private int demand;

  @Option(names = "--json", description = "Print JSON.")
  private boolean json;

  static final class Count implements CommandLine.ITypeConverter<Integer> {
    @Override
    public Integer convert(String text) {
      if (!text.matches("\\d{1,6}")) {
        throw new CommandLine.TypeConversionException("expected a whole number below a million");
      }
      return Integer.valueOf(text);
    }
  }

  @Override
  public Integer call() {
    Map<String, JsonObject> reports = new TreeMap<>();
    if (file.isEmpty()) {
      reports.put(
          "",
          new Sizing(
                  requireNonNullElse(instances, 1),
                  List.of(size(1, 20, 0)),
                  requireNonNullElse(maxConnections, 100),
                  requireNonNullElse(reserved, USUAL_RESERVED),
                  requireNonNullElse(direct, 10),
                  requireNonNullElse(connectionBudget, 0),
                  demand)
              .report());
    } else {
      LoadedConfig loaded =
          StartupConfig.of(ConfigLayers.read(file, Config.overrides(System.getenv()))).loaded();
      loaded.config().databases().stream()
          .collect(Collectors.groupingBy(Plan::server))
          .forEach(
              (server, databases) ->
                  reports.put(server, ofServer(loaded, server, databases).report()));
    }
    if (json) {
      System.out.println(
          (file.isEmpty()
                  ? reports.values().iterator().next()
                  : new JsonObject(new TreeMap<>(reports)))
              .encodePrettily());
    } else {
      reports.forEach(
          (server, report) ->
              System.out.println(
                  (server.isEmpty() ? "" : "Server " + server + "\n")
                      + String.join("\n", JsonViews.strings(report.getJsonArray("lines")))));
    }
    return reports.values().stream().allMatch(report -> report.getBoolean("fits")) ? 0 : 1;
  }

  private Sizing.Size size(int count, int usualSize, int usualReserve) {
    return new Sizing.Size(
        requireNonNullElse(pools, count),
        requireNonNullElse(poolSize, usualSize),
        requireNonNullElse(reserve, usualReserve));
  }

  /** Lists a database's hosts and ports. The driver lacks Unix sockets, so those use localhost. */
  private static String server(Database database) {
    List<String> hosts = database.values().get(Settings.HOST);
    return IntStream.range(0, Math.max(1, hosts.size()))
        .mapToObj(
            i ->
                new HostPort(
                        hosts.isEmpty() || Address.isSocket(hosts.get(i))
                            ? "localhost"
                            : hosts.get(i),
                        database.values().portOf(i))
                    .toString())
        .collect(Collectors.joining(","));
  }

  private Sizing ofServer(LoadedConfig loaded, String server, List<Database> databases) {
    Config config = loaded.config();
    List<String> users =
        loaded.access().users().stream()
            .filter(
                user ->
                    !user.equals(config.healthUser())
                        && !config.get(Settings.ADMIN_USERS).contains(user)
                        && !config.get(Settings.STATS_USERS).contains(user))
            .toList();
    if (pools == null
        && databases.stream()
            .anyMatch(
                database ->
                    database.automatic()
                        || (database.forcedUser() == null
                            && !config.get(Settings.AUTH_USER, database).isEmpty()))) {
      System.err.println(
          "warning: a * entry counts as one database, and users of auth_query are not counted; give --pools");
    }
    List<Sizing.Size> sizes =
        databases.stream()
            .flatMap(
                database ->
                    Optional.ofNullable(database.forcedUser())
                        .map(List::of)
                        .orElse(users.isEmpty() ? List.of("") : users)
                        .stream()
                        .map(
                            user -> {
                              int own = config.get(Settings.DEFAULT_POOL_SIZE, database, user);
                              return size(
                                  1,
                                  own == 0 ? config.get(Settings.MAX_CLIENT_CONN) : own,
                                  config.get(Settings.RESERVE_POOL_SIZE, database, user));
                            }))
            .limit(pools == null ? Long.MAX_VALUE : 1)
            .toList();
    ServerLimits limits =
        maxConnections == null
            ? ask(loaded, server, databases.get(0), users)
            : new ServerLimits(maxConnections, USUAL_RESERVED);
    int nodes =
        requireNonNullElse(instances, Math.max(1, config.get(Settings.CLUSTER_MEMBERS).size()));
    int kept = requireNonNullElse(reserved, limits.reserved());
    int spare = requireNonNullElse(direct, config.get(Settings.DIRECT_CONNECTIONS));
    int budget =
        databases.stream()
            .mapToInt(database -> config.get(Settings.CONNECTION_BUDGET, database))
            .map(
                each ->
                    each == ValueType.AUTO
                        ? Math.max(1, limits.maxConnections() - kept - spare - nodes)
                        : each)
            .filter(each -> each > 0)
            .min()
            .orElse(0);
    return new Sizing(
        nodes,
        sizes,
        limits.maxConnections(),
        kept,
        spare,
        requireNonNullElse(connectionBudget, budget),
        demand);
  }

  private static ServerLimits ask(
      LoadedConfig loaded, String server, Database database, List<String> users) {
    Config config = loaded.config();
    boolean health = !config.healthUser().isEmpty();
    String user =
        health
            ? config.healthUser()
            : requireNonNullElse(
                database.forcedUser(), users.stream().sorted().findFirst().orElse("postgres"));
    String name =
        health || database.automatic()
            ? config.get(Settings.HEALTH_CHECK_DBNAME)
            : database.serverName();
    Properties login = new Properties();
    login.put("sslhostnameverifier", LibpqHostnameVerifier.class.getName());
    login.put("user", user);
    login.put("loginTimeout", "10");
    login.put("sslmode", ValueType.spell(config.get(Settings.SERVER_TLS_SSLMODE, database)));
    Secret secret = AuthRules.inEntry(database, user);
    HostPort first = HostPort.parse(StringUtils.substringBefore(server, ','));
    PasswordCommand command = PasswordCommand.of(config, first.host(), first.port(), user, name);
    if (secret == null && command != null) {
      secret = command.run();
    }
    if ((secret != null ? secret : loaded.access().secret(user)) instanceof PlainSecret plain) {
      login.put("password", plain.password());
    }
    Map.of(
            "sslrootcert",
            Settings.SERVER_TLS_CA_FILE,
            "sslcert",
            Settings.SERVER_TLS_CERT_FILE,
            "sslkey",
            Settings.SERVER_TLS_KEY_FILE)
        .forEach(
            (option, setting) ->
                login.compute(
                    option, (key, none) -> config.isSet(setting) ? config.get(setting) : null));
    try (Connection connection =
            DriverManager.getConnection(
                "jdbc:postgresql://" + server + "/" + URLEncoder.encode(name, UTF_8), login);
        Statement statement = connection.createStatement();
        ResultSet row = statement.executeQuery(LIMITS)) {
      row.next();
      return new ServerLimits(row.getInt(1), row.getInt(2));
    } catch (SQLException e) {
      throw new ConfigException(
          server,
          "cannot ask for max_connections as "
              + user
              + ": "
              + Remote.cause(e)
              + "; give --max-connections instead");
    }
  }
}
