package io.pgfleet.catalog;

/**
 * The queries by which the node reads a catalog. An ordinary role can run them, and they lock no
 * user's table. Objects with an OID below 16384 come with PostgreSQL.
 */
public final class CatalogSql {
  /** Overrides the client settings that could slow the queries or change their results. */
  public static final String PREAMBLE =
      """
      SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SET LOCAL statement_timeout = '10s'; \
      SET LOCAL lock_timeout = '1s'; SET LOCAL search_path = pg_catalog, pg_temp; \
      SET LOCAL jit = off""";

  /** Gives a digest of what ALTER DATABASE and ALTER ROLE have set. */
  public static final String DEFAULTS =
      """
      SELECT concat(count(*), ' ', sum(hashtext(concat(setdatabase, ' ', setrole, setconfig)))) \
      FROM pg_db_role_setting \
      WHERE setdatabase IN (0, (SELECT oid FROM pg_database WHERE datname = current_database()))""";

  /** Gives the server's start time, which does not change on recovery from a backend's crash. */
  public static final String SERVER_START =
      "SELECT pg_catalog.date_part('epoch', pg_catalog.pg_postmaster_start_time())::pg_catalog.int8";

  /**
   * Gives a digest that changes whenever the survey's result may have. Most rows are hashed by
   * {@code xmin}, which each update changes, but relations by content, as TRUNCATE updates theirs.
   */
  public static final String DIGEST =
      """
      WITH temporary AS (SELECT oid FROM pg_class WHERE relpersistence = 't'), \
      domains AS (SELECT oid, xmin AS version FROM pg_type WHERE oid >= 16384 AND typtype = 'd') \
      SELECT concat(count(*), ' ', sum(hashtext(version))) FROM (\
      SELECT concat(oid, relname, relnamespace, relkind) AS version FROM pg_class WHERE oid >= 16384 \
      AND relpersistence <> 't' AND relkind IN ('r', 'p', 'v', 'm', 'f', 'S', 'c') \
      UNION ALL SELECT xmin::text FROM pg_proc WHERE oid >= 16384 \
      UNION ALL SELECT xmin::text FROM pg_rewrite WHERE oid >= 16384 \
      UNION ALL SELECT xmin::text FROM pg_operator WHERE oid >= 16384 \
      UNION ALL SELECT xmin::text FROM pg_cast WHERE oid >= 16384 \
      UNION ALL SELECT concat(oid, nspname) FROM pg_namespace WHERE nspname !~ '^pg_' \
      UNION ALL SELECT xmin::text FROM pg_trigger \
      UNION ALL SELECT xmin::text FROM pg_policy \
      UNION ALL SELECT xmin::text FROM pg_inherits \
      UNION ALL SELECT xmin::text FROM pg_event_trigger \
      UNION ALL SELECT version::text FROM domains \
      UNION ALL SELECT xmin::text FROM pg_attrdef WHERE adrelid NOT IN (TABLE temporary) \
      UNION ALL SELECT xmin::text FROM pg_constraint WHERE oid >= 16384 AND contype IN ('c', 'f') \
      AND conrelid NOT IN (TABLE temporary) \
      UNION ALL SELECT xmin::text FROM pg_depend WHERE refclassid = 'pg_type'::regclass \
      AND refobjid = ANY (ARRAY(SELECT oid FROM domains))) versions""";

  /**
   * Gives the rows that {@link CatalogSurvey} takes: a {@link NameKind}, a name, a fact about that
   * name, and the fact's value. Names and values are in hexadecimal UTF-8.
   *
   * <p>Calls are read from the stored expression trees, since {@code pg_depend} omits built-in
   * functions and {@code pg_get_viewdef} waits for locks. The OIDs 2078 and 1575 are those of
   * {@code set_config} and {@code currval}, whose arguments matter. Those from 1082 to 1266 are the
   * types of dates and times.
   *
   * <p>A function that takes the type {@code internal} supports an index, an aggregate or the
   * planner. PostgreSQL ignores its volatility, and extensions such as PostGIS leave it undeclared.
   */
  static final String SURVEY =
      """
      WITH relations AS (SELECT oid, relname::text AS name, relkind, relpersistence, relnamespace FROM pg_class \
      WHERE oid >= 16384 AND relkind IN ('r', 'p', 'v', 'm', 'f', 'S', 'c')), \
      functions AS (SELECT p.oid, proname::text AS name, prosrc, pronamespace, \
      provolatile = 'v' AND 'internal'::regtype <> ALL (proargtypes) AS is_volatile, \
      lanname IN ('c', 'internal') AS is_compiled, lanname IN ('sql', 'plpgsql') AS is_sql, \
      pronargs > 0 AND pronargs - pronargdefaults <= 1 AS is_attribute, \
      concat(proargdefaults, CASE WHEN prosrc = '' THEN to_jsonb(p) ->> 'prosqlbody' END) AS tree \
      FROM pg_proc p JOIN pg_language l ON l.oid = prolang WHERE p.oid >= 16384), \
      trees (kind, name, tree, writes) AS (\
      SELECT CASE relkind WHEN 'v' THEN CASE ev_type WHEN '1' THEN 'READ' ELSE 'WRITE' END ELSE 'WRITE' END, \
      name, concat(ev_action, ev_qual), ev_type <> '1' FROM pg_rewrite JOIN relations r ON r.oid = ev_class \
      UNION ALL SELECT 'READ', name, concat(polqual, polwithcheck), false FROM pg_policy JOIN relations r ON r.oid = polrelid \
      UNION ALL SELECT 'WRITE', name, adbin::text, false FROM pg_attrdef JOIN relations r ON r.oid = adrelid \
      UNION ALL SELECT 'WRITE', name, conbin::text, false FROM pg_constraint JOIN relations r ON r.oid = conrelid WHERE contype = 'c' \
      UNION ALL SELECT 'WRITE', name, concat(':funcid ', tgfoid, ' ', tgqual), false FROM pg_trigger JOIN relations r ON r.oid = tgrelid WHERE NOT tgisinternal OR tgfoid >= 16384 \
      UNION ALL SELECT 'WRITE', name, concat(indexprs, indpred), false FROM pg_index JOIN relations r ON r.oid = indrelid WHERE indexprs IS NOT NULL OR indpred IS NOT NULL \
      UNION ALL SELECT 'TYPE', typname::text, concat(conbin, typdefaultbin), false FROM pg_type t LEFT JOIN pg_constraint ON contypid = t.oid WHERE t.oid >= 16384 AND typtype = 'd' \
      UNION ALL SELECT 'FUNCTION', name, tree, is_volatile FROM functions WHERE tree <> '' \
      UNION ALL SELECT 'OPERATOR', oprname::text, concat(':funcid ', oprcode::oid, ' '), false FROM pg_operator WHERE oid >= 16384 \
      UNION ALL SELECT CASE WHEN castcontext = 'i' THEN 'EVERY_STATEMENT' WHEN casttarget < 16384 THEN 'EVERY_CAST' ELSE 'TYPE' END, \
      typname::text, concat(':funcid ', castfunc, ' '), false FROM pg_cast c JOIN pg_type t ON t.oid = casttarget WHERE c.oid >= 16384 \
      UNION ALL SELECT 'EVERY_STATEMENT', '', concat(':funcid ', amproc::oid, ' '), false FROM pg_amproc WHERE amproc::oid >= 16384 \
      UNION ALL SELECT 'EVERY_UTILITY', '', concat(':funcid ', evtfoid, ' '), false FROM pg_event_trigger), \
      uses AS (SELECT DISTINCT kind, name, writes, field, split_part(left(piece, 11), ' ', 1) AS id \
      FROM trees, unnest(ARRAY['funcid ', 'fnoid ', ':relid ', ':resulttype ']) field, \
      unnest((string_to_array(tree, field))[2:]) piece), \
      facts (kind, name, fact, value) AS (\
      SELECT 'READ', name, 'EXISTS', nspname::text FROM relations JOIN pg_namespace n ON n.oid = relnamespace WHERE relpersistence <> 't' \
      UNION ALL SELECT 'READ', name, 'OPAQUE', '' FROM relations WHERE relkind = 'f' \
      UNION ALL SELECT 'READ', name, 'SERVER_SPECIFIC', '' FROM relations WHERE relkind = 'S' \
      UNION ALL SELECT 'FUNCTION', name, 'EXISTS', nspname::text FROM functions JOIN pg_namespace n ON n.oid = pronamespace \
      UNION ALL SELECT 'FUNCTION', name, 'SETS', '' FROM functions WHERE is_compiled AND is_volatile AND name ~ '(^|_)(re)?set(_|$)' \
      UNION ALL SELECT 'FUNCTION', name, 'OPAQUE', '' FROM functions WHERE is_volatile OR name ~ '^(crosstab|connectby)' \
      UNION ALL SELECT 'FUNCTION', name, CASE WHEN octet_length(prosrc) > 250000 THEN 'UNREAD' WHEN is_sql THEN 'SQL_BODY' ELSE 'OTHER_BODY' END, \
      CASE WHEN octet_length(prosrc) > 250000 THEN '' ELSE prosrc END FROM functions WHERE NOT is_compiled \
      UNION ALL SELECT 'ATTRIBUTE', name, 'CALLS', name FROM functions WHERE is_attribute AND (is_volatile OR NOT is_compiled) \
      UNION ALL SELECT 'FUNCTION', f.name, 'CALLS', g.name FROM pg_depend JOIN functions f ON f.oid = objid JOIN functions g ON g.oid = refobjid \
      WHERE classid = 'pg_proc'::regclass AND refclassid = 'pg_proc'::regclass \
      UNION ALL SELECT kind, name, CASE WHEN p.oid < 16384 THEN 'CALLS_BUILT_IN' ELSE 'CALLS' END, proname::text \
      FROM uses JOIN pg_proc p ON p.oid::text = id WHERE field IN ('funcid ', 'fnoid ') AND (p.oid >= 16384 OR provolatile <> 'i') \
      UNION ALL SELECT kind, name, CASE WHEN c.oid < 16384 THEN 'READS_BUILT_IN' WHEN writes THEN 'WRITES' ELSE 'READS' END, relname::text \
      FROM uses JOIN pg_class c ON c.oid::text = id WHERE field = ':relid ' \
      UNION ALL SELECT kind, name, 'CONVERTS_TO', typname::text FROM uses JOIN pg_type t ON t.oid::text = id WHERE field = ':resulttype ' AND t.oid >= 16384 \
      UNION ALL SELECT kind, name, fact, left(piece, 20000) FROM trees, (VALUES ('SET_CONFIG', ':funcid 2078 '), ('CURRVAL', ':funcid 1575 ')) calls (fact, field), \
      unnest((string_to_array(tree, field))[2:]) piece \
      UNION ALL SELECT kind, name, 'TRANSACTION_TIME', '' FROM trees WHERE kind <> 'WRITE' \
      AND tree ~ 'SQLVALUEFUNCTION :op [0-8] |:resulttype (1082|1083|1114|1184|1266) :resultcollid 0 :coerceformat' \
      UNION ALL SELECT 'READ', p.name, 'READS', c.name FROM pg_inherits JOIN relations p ON p.oid = inhparent JOIN relations c ON c.oid = inhrelid \
      UNION ALL SELECT 'WRITE', p.name, 'WRITES', c.name FROM pg_constraint JOIN relations p ON p.oid = confrelid JOIN relations c ON c.oid = conrelid \
      WHERE confupdtype IN ('c', 'n', 'd') OR confdeltype IN ('c', 'n', 'd') \
      UNION ALL SELECT 'TYPE', t.typname::text, 'CONVERTS_TO', base.typname::text FROM pg_range JOIN pg_type t ON t.oid = rngtypid JOIN pg_type base ON base.oid = rngsubtype WHERE base.oid >= 16384 \
      UNION ALL SELECT CASE relkind WHEN 'c' THEN 'TYPE' ELSE 'WRITE' END, name, 'CONVERTS_TO', typname::text FROM pg_depend JOIN relations r ON r.oid = objid JOIN pg_type t ON t.oid = refobjid \
      WHERE classid = 'pg_class'::regclass AND refclassid = 'pg_type'::regclass AND relkind IN ('r', 'p', 'f', 'c') \
      UNION ALL SELECT 'TYPE', t.typname::text, 'CONVERTS_TO', base.typname::text FROM pg_type t JOIN pg_type base ON base.oid = greatest(t.typbasetype, t.typelem) \
      LEFT JOIN pg_class c ON c.oid = base.typrelid WHERE base.oid >= 16384 AND (c.oid IS NULL OR relkind = 'c')) \
      SELECT kind, encode(convert_to(name, charset), 'hex'), fact, encode(convert_to(value, charset), 'hex') FROM facts, \
      (SELECT CASE getdatabaseencoding() WHEN 'SQL_ASCII' THEN 'SQL_ASCII' ELSE 'UTF8' END::name AS charset) target""";

  private CatalogSql() {}
}
