package io.pgfleet.session;

import org.jspecify.annotations.Nullable;

/** A statement that a client has prepared under a name, with Parse or with SQL's PREPARE. */
final class Statement {
  final Findings findings;

  /** Whether the plan's text is a whole PREPARE command. */
  final boolean fromSql;

  Plan plan;

  /** Its name on the linked server, while the reply to its Parse is still to come. */
  @Nullable String pendingName;

  Statement(Plan plan, Findings findings, boolean fromSql) {
    this.plan = plan;
    this.findings = findings;
    this.fromSql = fromSql;
  }
}
