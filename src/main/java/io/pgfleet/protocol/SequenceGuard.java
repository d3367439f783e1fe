package io.pgfleet.protocol;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import io.netty.buffer.ByteBuf;
import io.pgfleet.sql.SequenceRead;
import io.pgfleet.sql.SqlFindings;
import io.pgfleet.wire.Frontend;
import java.util.HashMap;
import java.util.HashSet;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Consumer;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Keeps {@code currval} and {@code lastval} from reading what a backend remembers of other clients,
 * or of an earlier stay of this one.
 *
 * <p>Making it forget at every change of client would throw away each sequence's cache of values.
 * So that happens only before such a call, and not if the present transaction has drawn the value
 * itself, which shows in the lock that {@code nextval} keeps until the transaction ends.
 *
 * <p>Where the locks cannot settle that, the backend forgets all values, and the transaction may
 * lose some of its own. From then on each connection to the database is scrubbed when it changes
 * hands, so that this happens only once.
 */
final class SequenceGuard {
  private static final String FORGET = "DISCARD SEQUENCES";

  /**
   * Clears sequence values unless this transaction has drawn from the sequence. It hides its own
   * errors, such as an unknown name, which the client's statement will report.
   */
  private static final String FORGET_UNLESS_DRAWN =
      """
      DO $$ DECLARE own boolean := false; BEGIN BEGIN \
      SELECT %s INTO own FROM (SELECT pg_catalog.array_agg(c.oid) AS drawn FROM pg_catalog.pg_locks l \
      JOIN pg_catalog.pg_class c ON c.oid = l.relation AND c.relkind = 'S' \
      WHERE l.pid = pg_catalog.pg_backend_pid() AND l.mode = 'RowExclusiveLock') locks; \
      EXCEPTION WHEN OTHERS THEN NULL; END; \
      IF own IS NOT TRUE THEN DISCARD SEQUENCES; END IF; END $$""";

  /**
   * The check for a statement that draws from the sequence before it reads it. Clearing would
   * needlessly lose the transaction's other values.
   */
  private static final String ABOUT_TO_BE_DRAWN =
      """
      (%1$s = %2$s OR EXISTS (SELECT FROM pg_catalog.pg_depend JOIN pg_catalog.pg_attribute \
      ON attrelid = refobjid AND attnum = refobjsubid WHERE classid = 'pg_catalog.pg_class'::pg_catalog.regclass \
      AND objid = %1$s AND refobjid = %2$s AND attname <> ALL (ARRAY[%3$s]::pg_catalog.text[])))""";

  /** Stands for the group of a check that has succeeded. */
  private static final long CONFIRMED = -1;

  private final ProtocolState protocol;

  /** The reads that have been made safe, each with the Sync group of its check. */
  private final Map<SequenceRead, Long> safe = new HashMap<>();

  /** Whether each sequence value that the backend remembers is the present client's latest. */
  private boolean allSafe = true;

  private boolean blank = true;
  private long client;
  private long link;

  /** Whether a statement has run in the present transaction. */
  private boolean ran;

  /** Whether the present transaction may have locked a sequence without drawing from it. */
  private boolean locksMislead;

  SequenceGuard(ProtocolState protocol) {
    this.protocol = protocol;
  }

  void link(ClientSession session) {
    if (session.id != client || session.links != link) {
      allSafe = blank;
      safe.clear();
    }
    client = session.id;
    link = ++session.links;
    blank = false;
    ran(false);
  }

  void ran(boolean inTransaction) {
    ran = inTransaction;
    locksMislead &= inTransaction;
  }

  /** The server has discarded its sequence values. */
  void forgotten(boolean linked) {
    allSafe = true;
    blank = !linked;
  }

  /** Says whether a query can be sent; if not, it must wait for what has been sent before it. */
  boolean admitQuery(SqlFindings findings) {
    Set<SequenceRead> reads = unsafe(findings, null);
    if (!reads.isEmpty() && protocol.ledger().isEmpty()) {
      protocol.prelude().send(true, () -> check(reads, true));
    }
    return reads.isEmpty();
  }

  /** Sends any check that this Bind needs. If the check fails, the server skips the Bind. */
  void beforeBind(SqlFindings findings, ByteBuf bind) {
    Set<SequenceRead> reads = unsafe(findings, bind);
    if (!reads.isEmpty()) {
      check(reads, false);
    }
  }

  private Set<SequenceRead> unsafe(SqlFindings findings, @Nullable ByteBuf bind) {
    if (allSafe || !protocol.settings().followsSql() || !readsSequences(findings)) {
      return Set.of();
    }
    Set<SequenceRead> reads = new HashSet<>();
    findings.sequenceReads().forEach(read -> reads.add(bound(read, bind)));
    protocol
        .placer()
        .executed(findings)
        .forEach(
            statement ->
                statement.findings.sequenceReads().forEach(read -> reads.add(bound(read, null))));
    locksMislead |= reads.remove(SequenceRead.LOCK);
    reads.removeIf(
        read ->
            safe.containsKey(read)
                && (safe.get(read) == CONFIRMED || safe.get(read) == protocol.group()));
    return reads;
  }

  /**
   * Whether the findings read a sequence. This runs for every request on a shared connection, so it
   * allocates nothing.
   */
  private boolean readsSequences(SqlFindings findings) {
    List<SqlFindings.Command> commands = findings.commands();
    for (int i = 0; i < commands.size(); i++) {
      ClientStatement executed = protocol.session().statements.executedBy(commands.get(i));
      if (executed != null && !executed.findings.sequenceReads().isEmpty()) {
        return true;
      }
    }
    return !findings.sequenceReads().isEmpty();
  }

  private static SequenceRead bound(SequenceRead read, @Nullable ByteBuf bind) {
    if (read.parameter() == 0) {
      return read;
    }
    String name = bind == null ? null : Frontend.boundValue(bind, read.parameter());
    // A driver may send the sequence's OID, in binary.
    return name == null || name.indexOf('\0') >= 0
        ? SequenceRead.COMPUTED
        : SequenceRead.of(name, "").with(read.sources());
  }

  private void check(Set<SequenceRead> reads, boolean forQuery) {
    boolean unsettled = locksMislead || reads.contains(SequenceRead.COMPUTED);
    boolean forgets = !ran || unsettled;
    boolean named = reads.stream().anyMatch(read -> !read.relation().isEmpty());
    if (ran && (unsettled || (named && protocol.userCode().mayDraw()))) {
      protocol.catalog().clearSequencesFromNowOn();
    }
    if (safe.size() > SqlFindings.MAX_NAMES) {
      safe.clear();
    }
    reads.forEach(read -> safe.put(read, protocol.group()));
    Consumer<ReplyObserver.Outcome> record =
        outcome -> {
          boolean done = outcome == ReplyObserver.Outcome.DONE;
          allSafe |= forgets && done;
          reads.forEach(read -> safe.compute(read, (same, group) -> done ? CONFIRMED : null));
        };
    protocol.sendStatement(
        forgets
            ? FORGET
            : FORGET_UNLESS_DRAWN.formatted(
                reads.stream().map(SequenceGuard::isDrawn).collect(Collectors.joining(" AND "))),
        protocol.prelude().failsRequest(forQuery),
        forQuery
            ? protocol.prelude().barrier(true, record)
            : protocol.prelude().failsRequest(false, record));
  }

  private static String isDrawn(SequenceRead read) {
    if (read.relation().isEmpty()) {
      return "drawn IS NOT NULL";
    }
    String name =
        read.column().isEmpty()
            ? text(read.relation())
            : "pg_catalog.pg_get_serial_sequence("
                + text(read.relation())
                + ", "
                + text(read.column())
                + ")";
    String sequence = name + "::pg_catalog.regclass::pg_catalog.oid";
    return Stream.concat(
            Stream.of(sequence + " = ANY (drawn)"),
            read.sources().stream()
                .map(source -> "drawn IS NOT NULL AND " + drawsFrom(source, sequence)))
        .collect(Collectors.joining(" OR ", "(", ")"));
  }

  private static String drawsFrom(SequenceRead.Source source, String sequence) {
    return ABOUT_TO_BE_DRAWN.formatted(
        sequence,
        "pg_catalog.to_regclass(" + text(source.relation()) + ")::pg_catalog.oid",
        source.columns().stream().map(SequenceGuard::text).collect(Collectors.joining(", ")));
  }

  private static String text(String raw) {
    return "pg_catalog.convert_from(pg_catalog.decode('"
        + HexFormat.of().formatHex(raw.getBytes(ISO_8859_1))
        + "', 'hex'), pg_catalog.pg_client_encoding())";
  }
}
