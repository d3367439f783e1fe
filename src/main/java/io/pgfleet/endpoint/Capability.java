package io.pgfleet.endpoint;

import java.util.Locale;
import java.util.Set;

/**
 * A server feature that health sessions use, and that a managed, hardened or old server may
 * withhold. Each is probed separately when a session opens. A condition within a statement would
 * not work, since PostgreSQL checks the statement's privileges before it runs any branch.
 */
public enum Capability {
  RECOVERY_STATE(
      "pg_is_in_recovery()",
      "coalesce(current_setting('in_hot_standby', true), current_setting('transaction_read_only'))::bool",
      "before PostgreSQL 14, a primary on which the health role is read-only is taken for a standby"),
  /** Read from the WAL file's name, since the control file changes only after a checkpoint. */
  TIMELINE(
      "CASE WHEN %s THEN '0' ELSE left(pg_walfile_name(pg_current_wal_lsn()), 8) END",
      "'0'",
      "an old primary is known only by the promotions that the fleet has seen, and standbys serve no consistent reads"),
  SYSTEM_IDENTIFIER(
      "(SELECT system_identifier::text FROM pg_control_system())",
      "'unknown'",
      "another cluster that takes its name is held to the timeline that is remembered for this one"),
  START_TIME(
      "extract(epoch FROM pg_postmaster_start_time())",
      "NULL::text",
      "the fence holds, but entries that reach it by different addresses do not share the smallest of their budgets"),
  READ_ONLY_DEFAULT(
      "current_setting('transaction_read_only')::bool",
      "false",
      "a primary counts as writable, even if default_transaction_read_only is on for the whole server"),
  ACTIVITY(
      "ARRAY(SELECT pid FROM pg_stat_get_activity(NULL))",
      "ARRAY(SELECT pg_stat_get_backend_pid(id) FROM pg_stat_get_backend_idset() id)",
      "the fence lists backends with pg_stat_get_backend_pid() instead"),
  RESERVED_SLOTS(
      "coalesce(current_setting('rds.rds_reserved_connections', true)::int, 0) + coalesce(current_setting('rds.rds_superuser_reserved_connections', true)::int, 0)",
      "0",
      "connection_budget = auto does not allow for the slots that RDS keeps; add them to direct_connections"),
  LOCKS(
      "(SELECT pg_try_advisory_lock_shared(0, 0) AND pg_advisory_unlock_shared(0, 0) FROM pg_locks LIMIT 0)",
      "NULL",
      "a budget there has no fence");

  private final String expression;
  private final String substitute;
  private final String loss;

  Capability(String expression, String substitute, String loss) {
    this.expression = expression;
    this.substitute = substitute;
    this.loss = loss;
  }

  /** Returns this capability's SQL expression, or its substitute if it is in {@code missing}. */
  public String sql(Set<Capability> missing) {
    if (missing.contains(this)) {
      return substitute;
    }
    return this == TIMELINE ? expression.formatted(RECOVERY_STATE.sql(missing)) : expression;
  }

  /** Returns a query that fails, or gives a row with the reason, if the capability is missing. */
  public String probe(Set<Capability> missing) {
    return this == READ_ONLY_DEFAULT
        // A role's or database's default hides the server's, and may not apply to applications.
        ? "SELECT 'the health role or its database has its own default_transaction_read_only' FROM pg_settings WHERE name = 'default_transaction_read_only' AND source IN ('user', 'database', 'database user')"
        : "SELECT '' WHERE length((%s)::text) < 0".formatted(sql(missing));
  }

  /** Describes, for an operator, the effect of lacking this capability. */
  public String loss() {
    return loss;
  }

  @Override
  public String toString() {
    return name().toLowerCase(Locale.ROOT);
  }
}
