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
import org.postgresql.util.PSQLWarning;
import org.postgresql.util.ServerErrorMessage;
import picocli.CommandLine.Option;

/** A connection to a node's console, configured by a URL and environment variables as in libpq. */
final class Remote {
  /** Silences the driver's version warning. It is a field, as the JDK holds loggers only weakly. */
  private static final java.util.logging.Logger DRIVER_LOG =
      java.util.logging.Logger.getLogger("org.postgresql");

  /** What a command returned. A command that returns no table has no columns. */
  record Answer(
      List<String> columns, List<JsonObject> rows, List<String> notices, List<String> warnings) {}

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
        ResultSet table = statement.execute(command) ? statement.getResultSet() : null;
        List<String> columns = table == null ? List.of() : columns(table);
        Answer answer =
            new Answer(
                columns,
                table == null ? List.of() : rows(table, columns),
                new ArrayList<>(),
                new ArrayList<>());
        for (SQLWarning note = statement.getWarnings();
            note != null;
            note = note.getNextWarning()) {
          ("00000".equals(note.getSQLState()) ? answer.notices : answer.warnings).add(text(note));
        }
        return answer;
      }
    } catch (SQLException e) {
      disconnect();
      throw new ConfigException(cause(e));
    }
  }

  /** Closes the connection, so that the next command opens a new one. */
  void disconnect() {
    try {
      if (connection != null) {
        connection.close();
      }
    } catch (SQLException ignored) {
      // The caller reports the failure that came first.
    }
    connection = null;
  }

  /** Describes a failure. It adds the root cause, which the driver's own message may leave out. */
  static String cause(SQLException failure) {
    String said = Causes.of(failure).replaceFirst("^ERROR: ", "");
    String root = Causes.root(failure);
    return failure.getCause() == null || said.contains(root) ? said : said + " (" + root + ")";
  }

  /** Returns a notice with its detail, which is where SHOW HELP has its text. */
  private static String text(SQLWarning note) {
    ServerErrorMessage fields =
        note instanceof PSQLWarning sent ? sent.getServerErrorMessage() : null;
    return note.getMessage()
        + (fields == null || fields.getDetail() == null ? "" : "\n" + fields.getDetail());
  }

  private static List<String> columns(ResultSet result) throws SQLException {
    List<String> names = new ArrayList<>();
    for (int i = 1; i <= result.getMetaData().getColumnCount(); i++) {
      names.add(result.getMetaData().getColumnName(i));
    }
    return names;
  }

  private static List<JsonObject> rows(ResultSet result, List<String> columns) throws SQLException {
    List<JsonObject> rows = new ArrayList<>();
    while (result.next()) {
      JsonObject row = new JsonObject();
      for (int i = 1; i <= columns.size(); i++) {
        row.put(
            columns.get(i - 1),
            result.getObject(i) instanceof Number number
                ? (Object) number.longValue()
                : result.getString(i));
      }
      rows.add(row);
    }
    return rows;
  }

  /** Whether the next command would cross a network unencrypted. This may open the connection. */
  boolean isExposed() {
    return !ConsoleUrl.parse(url).isLocal() && !usesTls();
  }

  /** Whether TLS is used. The driver hides {@code prefer}'s outcome, so this tries TLS first. */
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
      // This throws if the node is unreachable, so that the user sees an error and no TLS warning.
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
