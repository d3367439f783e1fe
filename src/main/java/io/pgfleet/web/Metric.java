package io.pgfleet.web;

import static java.util.Objects.requireNonNullElse;

import io.vertx.core.json.JsonObject;
import java.util.ArrayList;
import java.util.List;
import java.util.function.ToDoubleFunction;

/**
 * One metric, as read from a column of a console table. A name that ends in {@code _total} is a
 * counter.
 *
 * @param labels the columns that label the metric; rows with equal labels are summed
 */
record Metric(
    String name,
    String table,
    List<String> labels,
    ToDoubleFunction<JsonObject> value,
    String help) {
  static final List<Metric> ALL =
      new Catalogue().exportedTraffic().exportedState().ours().ourWorkload().metrics;

  private static final class Catalogue {
    private final List<Metric> metrics = new ArrayList<>();
    private String prefix = "";
    private String table = "";
    private List<String> labels = List.of();

    Catalogue from(String names, String rows, String... columns) {
      prefix = names;
      table = rows;
      labels = List.of(columns);
      return this;
    }

    Catalogue add(String name, ToDoubleFunction<JsonObject> value, String help) {
      metrics.add(new Metric(prefix + name, table, labels, value, help));
      return this;
    }

    /** Adds a column's metric. A time column is in microseconds, unless its name ends in _ms. */
    Catalogue add(String name, String column, String help) {
      return add(
          name,
          row ->
              requireNonNullElse(row.getDouble(column), Double.NaN)
                  / (!name.contains("_seconds") ? 1 : column.endsWith("_ms") ? 1e3 : 1e6),
          help);
    }

    /** Adds metrics under the names of pgbouncer_exporter, which existing dashboards use. */
    Catalogue exportedTraffic() {
      from("pgbouncer_", "NODES").add("up", row -> 1, "Whether the node answered.");
      from("pgbouncer_", "VERSION", "version")
          .add("version_info", row -> 1, "The version, as a label.");
      from("pgbouncer_pools_", "POOLS", "database", "user")
          .add("client_active_connections", "cl_active", "Clients that are not waiting.")
          .add("client_waiting_connections", "cl_waiting", "Clients that wait for a server.")
          .add(
              "client_active_cancel_connections",
              "cl_active_cancel_req",
              "Cancel requests on their way.")
          .add(
              "client_waiting_cancel_connections",
              "cl_waiting_cancel_req",
              "Cancel requests that wait.")
          .add("server_active_connections", "sv_active", "Servers that a client has.")
          .add(
              "server_active_cancel_connections",
              "sv_active_cancel",
              "Connections that carry a cancel request.")
          .add(
              "server_being_canceled_connections",
              "sv_being_canceled",
              "Servers kept until a cancel request lands.")
          .add("server_idle_connections", "sv_idle", "Servers ready for use.")
          .add("server_used_connections", "sv_used", "Idle servers that are due for a check.")
          .add("server_testing_connections", "sv_tested", "Servers being checked or reset.")
          .add("server_login_connections", "sv_login", "Servers being opened.")
          .add(
              "client_maxwait_seconds",
              row -> row.getLong("maxwait") + row.getLong("maxwait_us") / 1e6,
              "The wait of the first in line.");
      return from("pgbouncer_stats_totals_", "STATS_TOTALS", "database")
          .add("queries_pooled_total", "query_count", "Queries.")
          .add("sql_transactions_pooled_total", "xact_count", "Transactions.")
          .add(
              "server_assignments_total",
              "server_assignment_count",
              "Times that a client was given a server.")
          .add("queries_duration_seconds_total", "query_time", "Time in queries.")
          .add("server_in_transaction_seconds_total", "xact_time", "Time in transactions.")
          .add("client_wait_seconds_total", "wait_time", "Time spent waiting for a server.")
          .add("received_bytes_total", "bytes_received", "Bytes from clients.")
          .add("sent_bytes_total", "bytes_sent", "Bytes to clients.")
          .add(
              "client_parses_total",
              "client_parse_count",
              "Named statements that clients prepared.")
          .add("server_parses_total", "server_parse_count", "Named statements prepared on servers.")
          .add("binds_total", "bind_count", "Uses of named statements.");
    }

    Catalogue exportedState() {
      from(
              "pgbouncer_databases_",
              "DATABASES",
              "name",
              "host",
              "port",
              "database",
              "force_user",
              "pool_mode")
          .add("pool_size", "pool_size", "The pool_size.")
          .add("reserve_pool", "reserve_pool_size", "The reserve_pool_size.")
          .add("max_connections", "max_connections", "The max_db_connections.")
          .add("current_connections", "current_connections", "Server connections.")
          .add("paused", "paused", "Whether it is paused.")
          .add("disabled", "disabled", "Whether it is disabled.");
      from("pgbouncer_", ClientCountRows.TABLE, ClientCountRows.LABELS.toArray(String[]::new))
          .add("client_connections", ClientCountRows.COUNT, "Clients, as in SHOW CLIENTS.");
      from("pgbouncer_", "LISTS");
      for (String list :
          List.of(
              "databases",
              "users",
              "pools",
              "free_clients",
              "used_clients",
              "login_clients",
              "free_servers",
              "used_servers",
              "cached_dns_names",
              "cached_dns_zones",
              "in_flight_dns_queries")) {
        add(
            list,
            row ->
                list.replaceFirst("cached_|in_flight_", "").equals(row.getString("list"))
                    ? row.getLong("items")
                    : 0,
            "The count in SHOW LISTS.");
      }
      return from("pgbouncer_config_", "CONFIG")
          .add(
              "max_client_connections",
              row -> setting(row, "max_client_conn"),
              "The max_client_conn.")
          .add(
              "max_user_connections",
              row -> setting(row, "max_user_connections"),
              "The max_user_connections.");
    }

    private static double setting(JsonObject row, String key) {
      return key.equals(row.getString("key")) ? Double.parseDouble(row.getString("value")) : 0;
    }

    Catalogue ours() {
      from("pgfleet_", "NODES")
          .add("generation", "generation", "The pushed generation in effect.")
          .add("members", "members", "Nodes that this one hears, itself included.")
          .add("members_unreachable", "unreachable", "Nodes that it knows of and does not hear.")
          .add("members_down", "down", "Those of them that the fence has shown to be dead.")
          .add("members_missing", "missing", "Configured addresses at which no node runs.")
          .add(
              "drifting_auth_files",
              "drifting_auth_files",
              "User, HBA and ident files whose content differs on another node.")
          .add(
              "drifting_certificates",
              "drifting_certificates",
              "Certificate files whose content differs on another node.")
          .add(
              "watch_failures", "watch_failures", "Changed files that watch_files could not apply.")
          .add("log_dropped_lines_total", "dropped_log_lines", "Log lines that were not written.")
          .add(
              "draining",
              row -> row.getString("state").equals("up") ? 0 : 1,
              "Whether it is stopping.");
      from("pgfleet_", "PROBLEMS", "kind", "severity")
          .add("problems", row -> 1, "The rows of SHOW PROBLEMS.");
      from("pgfleet_budget_", "BUDGET", "server")
          .add("connections", "budget", "The fleet's budget on a server.")
          .add("demand_connections", "demand", "What this node's clients ask for.")
          .add("granted_connections", "granted", "This node's share.")
          .add("used_connections", "used", "This node's backends.")
          .add("fenced", "fenced", "Whether PostgreSQL's locks enforce the budget.");
      from("pgfleet_endpoint_", "ENDPOINTS", "database", "addr", "role")
          .add("healthy", "healthy", "Whether the last health check worked.")
          .add("stale_connections", "stale_connections", "Connections that have yet to move.");
      from("pgfleet_standby_", "ENDPOINTS", "database", "addr")
          .add("lag_seconds", "lag_ms", "How far a standby's replay is behind.")
          .add("reads_total", "reads", "The plain reads that it has served.");
      from("pgfleet_certificate_", "CERTIFICATES", "setting", "subject", "serial")
          .add(
              "expiry_timestamp_seconds",
              row -> row.getLong("epoch"),
              "When a certificate in use expires.");
      // The table counts in KiB.
      from("pgfleet_memory_", "MEM", "name")
          .add("used_bytes", row -> 1024.0 * row.getLong("used"), "Memory in use, as in SHOW MEM.")
          .add("free_bytes", row -> 1024.0 * row.getLong("free"), "Memory left, as in SHOW MEM.");
      from("pgfleet_", "DISCONNECTS", "side", "reason")
          .add("disconnects_total", "count", "Closed connections.");
      from("pgfleet_", "DISCONNECTS")
          .add("timeouts_total", "timeouts", "Connections that a timeout closed.")
          .add("login_failures_total", "login_failures", "Clients turned away at login.");
      return this;
    }

    Catalogue ourWorkload() {
      from("pgfleet_", "VITALS", "database", "user")
          .add(
              "prepared_plan_errors_total",
              "plan_errors",
              "Errors about prepared statements that clients got.")
          .add("logins_total", "logins", "Clients that have logged in.");
      from("pgfleet_application_", ApplicationRows.TABLE, "database", "user", "application_name")
          .add("clients", "clients", "Its clients.")
          .add("held_connections", "held", "The server connections that it holds.")
          .add("waiting_clients", "waiting", "Its clients that wait for one.")
          .add("transactions_total", "xact_count", "Its transactions.")
          .add(
              "held_seconds_total", "held_ms", "The time for which it has held server connections.")
          .add(
              "idle_in_transaction_seconds_total",
              "idle_in_xact_ms",
              "The part of that spent idle in transactions.")
          .add("wait_seconds_total", "wait_ms", "The time that its clients have waited.");
      from("pgfleet_reads_", ReadRows.TABLE, "database")
          .add("plain_total", "plain", "Reads that were answered as plain reads.")
          .add("pipelined_total", "pipelined", "Those that were written behind another client's.")
          .add("taken_back_total", "taken_back", "Those that returned to the queue.")
          .add("retried_total", "retried", "Those that ran again because their connection died.");
      from("pgfleet_transactions_", ReadRows.TABLE, "database")
          .add(
              "lazy_begun_total",
              "lazy_begun",
              "Transactions that began without a server connection.")
          .add("lazy_ended_total", "lazy_ended", "Those that also ended without one.")
          .add(
              "lazy_possible_total",
              "lazy_possible",
              "Transactions that would gain from lazy_transactions.");
      from("pgfleet_reads_", ReadRows.TABLE, "database", ReadRows.REASON)
          .add("not_plain_total", "count", "Reads that were not plain.")
          .add(
              "on_primary_total",
              "stayed",
              "Plain reads that were meant for a standby and ran on the primary.");
      from("pgfleet_", "SERVER_LOSSES", "database", "outcome")
          .add(
              "server_losses_total",
              "count",
              "Clients that lost their server, by what became of them.");
      return from("pgfleet_", "HAZARDS", "database", "kind")
          .add("hazards_total", "count", "Transactions that left session state.")
          .add("pinned_clients", "pinned", "Clients that keep their server.");
    }
  }
}
