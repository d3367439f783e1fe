package io.pgfleet.cli;

import io.pgfleet.common.Causes;
import io.pgfleet.config.ConfigException;
import io.pgfleet.tls.LibpqHostnameVerifier;
import io.vertx.core.json.JsonObject;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.SQLWarning;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.Properties;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** A node's console, reached as libpq would reach it. */
final class Remote {
  /** The driver warns of the console's version, and the JDK forgets a logger that nothing holds. */
  private static final java.util.logging.Logger DRIVER_LOG =
      java.util.logging.Logger.getLogger("org.postgresql");

  /** What a command gave: its rows, and its notices and warnings. */
  record Answer(List<JsonObject> rows, List<String> notices, List<String> warnings) {}

  @Option(
      names = "--to",
      required = true,
      paramLabel = "URL",
      description =
          "Any node's console, such as postgresql://admin@host:6432/pgbouncer; add ?host=/tmp for a Unix socket.")
  private String url = "";

  private @Nullable Connection connection;

  Answer ask(String command) {
    try {
      if (connection == null) {
        connection = connect(properties());
      }
      try (Statement statement = connection.createStatement()) {
        statement.setEscapeProcessing(false);
        Answer answer =
            new Answer(rows(statement.executeQuery(command)), new ArrayList<>(), new ArrayList<>());
        for (SQLWarning note = statement.getWarnings();
            note != null;
            note = note.getNextWarning()) {
          ("00000".equals(note.getSQLState()) ? answer.notices : answer.warnings)
              .add(String.valueOf(note.getMessage()));
        }
        return answer;
      }
    } catch (SQLException e) {
      connection = null;
      throw new ConfigException(cause(e));
    }
  }

  /** The driver says only that a connection failed, and keeps the reason in the cause. */
  static String cause(SQLException failure) {
    String said = Causes.of(failure).replaceFirst("^ERROR: ", "");
    String root = Causes.root(failure);
    return failure.getCause() == null || said.contains(root) ? said : said + " (" + root + ")";
  }

  private static List<JsonObject> rows(ResultSet result) throws SQLException {
    List<JsonObject> rows = new ArrayList<>();
    while (result.next()) {
      JsonObject row = new JsonObject();
      for (int i = 1; i <= result.getMetaData().getColumnCount(); i++) {
        row.put(
            result.getMetaData().getColumnName(i),
            result.getObject(i) instanceof Number number
                ? (Object) number.longValue()
                : result.getString(i));
      }
      rows.add(row);
    }
    return rows;
  }

  /** Whether what is sent next would cross a network in the clear. It may connect to find out. */
  boolean isExposed() {
    return !ConsoleUrl.parse(url).isLocal() && !usesTls();
  }

  /** The driver does not say what {@code prefer} came to, so TLS is tried alone first. */
  boolean usesTls() {
    Properties properties = properties();
    String mode = properties.getProperty("sslmode", "prefer");
    if (!mode.equalsIgnoreCase("prefer")) {
      return mode.matches("(?i)require|verify-.*");
    }
    properties.put("sslmode", "require");
    try {
      connection = connect(properties);
      return true;
    } catch (SQLException withTls) {
      // A node that cannot be reached at all is an error, and no cause for a warning.
      ask("SHOW VERSION");
      return false;
    }
  }

  private Connection connect(Properties properties) throws SQLException {
    DRIVER_LOG.setLevel(java.util.logging.Level.OFF);
    ConsoleUrl place = ConsoleUrl.parse(url);
    Path socket = place.socket();
    if (socket != null) {
      if (!Files.exists(socket)) {
        throw new ConfigException(
            "there is no socket " + socket + "; see unix_socket_dir and listen_port");
      }
      properties.put("socketFactory", "org.newsclub.net.unix.AFUNIXSocketFactory$FactoryArg");
      properties.put("socketFactoryArg", socket.toString());
      properties.put("sslmode", "disable");
    }
    return DriverManager.getConnection(place.jdbc(), properties);
  }

  private Properties properties() {
    Properties properties = new Properties();
    properties.putAll(
        Map.of(
            "preferQueryMode",
            "simple",
            "ApplicationName",
            "pgfleet",
            "connectTimeout",
            "10",
            "loginTimeout",
            "20",
            "socketTimeout",
            "600"));
    for (String name : List.of("user", "password", "sslmode", "sslrootcert", "sslcert", "sslkey")) {
      Optional.ofNullable(System.getenv("PG" + name.toUpperCase(Locale.ROOT)))
          .ifPresent(value -> properties.put(name, value));
    }
    properties.putIfAbsent("user", System.getProperty("user.name"));
    properties.put("sslhostnameverifier", LibpqHostnameVerifier.class.getName());
    properties.putAll(ConsoleUrl.parse(url).options());
    return properties;
  }
}
