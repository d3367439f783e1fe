package io.pgfleet.pool;

import io.pgfleet.wire.ErrorOrNotice;
import java.util.EnumSet;

/**
 * Why a client or a server connection ends. The texts are PgBouncer's where it has one, since
 * operators search their logs for them. Several reasons may share a label in the metrics.
 */
public enum CloseReason {
  CLIENT_CLOSE_REQUEST("client close request", Label.SAME),
  CLIENT_GAVE_UP("client close request, while its query was still waiting", "client close request"),
  CLIENT_EOF("client unexpected eof", Label.SAME),
  CLIENT_LEFT_MID_REQUEST("client disconnect while server was not ready", Label.SAME),
  REPLICATION_CLIENT_LEFT("replication client was closed"),

  CLIENT_LOGIN_TIMEOUT("client_login_timeout", Label.SAME),
  CLIENT_LOGIN_TIMEOUT_SERVER_DOWN("client_login_timeout (server down)", "client_login_timeout"),
  CLIENT_IDLE_TIMEOUT("client_idle_timeout", Label.SAME),
  QUERY_WAIT_TIMEOUT("query_wait_timeout", Label.SAME),
  QUERY_TIMEOUT_IN_QUEUE("query_timeout", Label.SAME),
  QUERY_TIMEOUT("query timeout", Label.SAME),
  IDLE_TRANSACTION_TIMEOUT("idle transaction timeout", Label.SAME),
  TRANSACTION_TIMEOUT("transaction timeout", Label.SAME),
  CONNECT_TIMEOUT("connect timeout", Label.SAME),
  INTERNAL_QUERY_TIMEOUT("server_connect_timeout passed in a query of the pooler's own"),
  CANCEL_WAIT_TIMEOUT("cancel_wait_timeout"),

  AUTHENTICATION_FAILED("authentication failed", Label.SAME),
  LOGIN_REFUSED("login rejected"),
  NO_SUCH_DATABASE("no such database", Label.SAME),
  CONFIGURATION_ERROR("bouncer config error"),
  MAX_CLIENT_CONN("no more connections allowed (max_client_conn)", "max_client_conn"),
  MAX_DB_CLIENT_CONNECTIONS(
      "client connections exceeded (max_db_client_connections)", "client connections exceeded"),
  MAX_USER_CLIENT_CONNECTIONS(
      "client connections exceeded (max_user_client_connections)", "client connections exceeded"),
  OUT_OF_DESCRIPTORS("no more connections allowed (out of file descriptors)"),
  OUT_OF_MEMORY("out of memory", "53200", Label.SAME),
  LIMIT_REACHED("a limit of the pooler's was reached"),
  TLS_ERROR("TLS error", "TLS"),
  PROXY_HEADER("bad PROXY header", "PROXY header"),
  PROTOCOL_VIOLATION("bad packet"),
  INTERNAL_ERROR("internal error in the pooler"),

  CONNECT_FAILED("connect failed", Label.SAME),
  SERVER_CRASHED("server conn crashed?", "server conn crashed"),
  OUTCOME_UNKNOWN(
      "the server was lost, and it is unknown whether the transaction has committed",
      "08007",
      "outcome unknown"),
  SERVER_REFUSED("login failed"),
  SERVER_LOGIN_FAILING("server login has been failing", Label.SAME),
  SERVER_READ_ONLY("the server is read-only"),
  SERVER_ROLE_CHANGED("the server has another role now"),
  INTERNAL_QUERY_FAILED("a query of the pooler's own failed"),
  SETTINGS_REFUSED("the server refused the client's settings"),
  UNCLEAN("it has state that cannot be undone"),
  LISTENER_LOST(
      "the connection that listened for notifications was lost; connect and LISTEN again",
      "08006",
      Label.OTHER),

  SERVER_IDLE_TIMEOUT("server idle timeout", Label.SAME),
  SERVER_LIFETIME_OVER("server lifetime over", Label.SAME),
  TOO_MANY_SERVERS("too many servers in the pool"),
  BUDGET_WANTED_ELSEWHERE("connection budget wanted elsewhere", "connection budget"),
  DATABASE_WANTED("a client is dropping, copying or altering the database", "database command"),
  EVICTED("evicted", Label.SAME),
  PAUSED("pause mode", Label.SAME),
  DATABASE_CHANGED("database configuration changed", Label.SAME),
  DATABASE_REMOVED("database removed", Label.SAME),
  DATABASE_MOVED(
      "terminating connection because the database has moved to another server",
      "57P01",
      "another server"),
  PRIMARY_CHANGED("another server is the primary now", "57P01", "another server"),
  KILLED("admin forced disconnect"),
  SHUTTING_DOWN("server shutting down"),

  /** In PostgreSQL's own words, which drivers and their pools know to mean "connect again". */
  ADMINISTRATOR_COMMAND(
      "terminating connection due to administrator command", "57P01", "administrator command");

  /** The label of every reason that has none of its own. */
  public static final String OTHER_LABEL = Label.OTHER;

  /** The labels have their own class, since an enum's constants cannot use its static fields. */
  private static final class Label {
    static final String SAME = "";
    static final String OTHER = "other";
  }

  private final String text;
  private final String sqlState;
  private final String label;

  CloseReason(String text) {
    this(text, Label.OTHER);
  }

  CloseReason(String text, String label) {
    this(text, ErrorOrNotice.PROTOCOL_VIOLATION, label);
  }

  CloseReason(String text, String sqlState, String label) {
    this.text = text;
    this.sqlState = sqlState;
    this.label = label.equals(Label.SAME) ? text : label;
  }

  /** What a server meant by refusing a login. */
  public static CloseReason ofRefusal(ErrorOrNotice report) {
    return report.code().equals("28P01") ? AUTHENTICATION_FAILED : SERVER_REFUSED;
  }

  /** Whether a timeout closed a client's connection or a new server connection. */
  public boolean isTimeout() {
    return EnumSet.range(CLIENT_LOGIN_TIMEOUT, CONNECT_TIMEOUT).contains(this);
  }

  public String text() {
    return text;
  }

  public String label() {
    return label;
  }

  /** Returns a cause with this reason's own text. */
  public CloseCause closeCause() {
    return saying(text);
  }

  /** Returns a cause with this reason's text, followed by an explanation. */
  public CloseCause because(String cause) {
    return saying(text + ": " + cause);
  }

  /** Returns a cause with a more exact text than this reason's. */
  public CloseCause saying(String message) {
    return new CloseCause(this, message, ErrorOrNotice.of("FATAL", sqlState, message));
  }

  /** Returns a cause that carries the server's own error. */
  public CloseCause reporting(ErrorOrNotice report) {
    return new CloseCause(this, report.message(), report);
  }
}
