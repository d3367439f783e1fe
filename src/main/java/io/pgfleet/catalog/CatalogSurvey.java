package io.pgfleet.catalog;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElseGet;

import io.pgfleet.sql.SqlFindings;
import io.pgfleet.sql.SqlNames;
import io.pgfleet.sql.StoredCode;
import io.pgfleet.sql.TransactionTime;
import java.util.HashMap;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Consumer;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.apache.commons.lang3.StringUtils;
import org.jspecify.annotations.Nullable;

/** Builds a {@link Catalog} from the rows of one survey as they arrive, on one event loop. */
public final class CatalogSurvey implements Consumer<List<@Nullable String>> {
  /** A database with more facts than this counts as unreadable. A table has about two. */
  private static final int MAX_ROWS = 1_000_000;

  /** The maximum number of names that lead to code. Each takes about 200 bytes. */
  private static final int MAX_NODES = 100_000;

  /** The operators that words such as IN, BETWEEN, LIKE and CASE use without naming them. */
  private static final Set<String> UNNAMED_OPERATORS =
      Set.of("=", "<>", "<", ">", "<=", ">=", "~", "!~", "~~", "!~~", "~~*", "!~~*");

  private static final int MAX_RELEASES = 16;

  /** The built-ins by {@code server_version}, so that all databases of a release share a copy. */
  private static final Map<String, BuiltIns> RELEASES = new ConcurrentHashMap<>();

  /** What a survey row says about the object that it names. */
  private enum Fact {
    /** The object exists, in the schema that the value names. */
    EXISTS,
    /** The function is compiled, and named as if it changes a setting, like {@code set_limit}. */
    SETS,
    /** The object may have any effect, as a volatile function or a foreign table may. */
    OPAQUE,
    /** The function's body is too long to scan. */
    UNREAD,
    SERVER_SPECIFIC,
    /** An expression has CURRENT_DATE or its like, or reads a time from text such as 'now'. */
    TRANSACTION_TIME,
    SQL_BODY,
    OTHER_BODY,
    CALLS,
    CALLS_BUILT_IN,
    READS,
    READS_BUILT_IN,
    WRITES,
    CONVERTS_TO,
    SET_CONFIG,
    CURRVAL
  }

  private final String release;
  private final BuiltIns builtIns;
  private final boolean asksForBuiltIns;
  private final LongStream.Builder known = LongStream.builder();
  private final Map<Long, Catalog.Code> nodes = new HashMap<>();
  private final Map<Catalog.Code, LongStream.Builder> edges = new HashMap<>();
  private String digest = "";
  private int rows;

  public CatalogSurvey(String release) {
    this.release = release;
    BuiltIns shared = RELEASES.get(release);
    asksForBuiltIns = shared == null;
    builtIns = requireNonNullElseGet(shared, BuiltIns::new);
  }

  /** Returns the survey as one query, so that all its statements share a snapshot. */
  public String sql() {
    return String.join(
        "; ",
        CatalogSql.PREAMBLE,
        CatalogSql.DIGEST,
        asksForBuiltIns ? BuiltIns.QUERY : "",
        CatalogSql.SURVEY);
  }

  /** The number of columns tells which of the statements a row is from. */
  @Override
  public void accept(List<@Nullable String> row) {
    String first = requireNonNull(row.get(0));
    if (row.size() == 1) {
      digest = first;
    } else if (row.size() == 2) {
      builtIns.add(first, requireNonNull(row.get(1)));
    } else if (++rows <= MAX_ROWS && nodes.size() <= MAX_NODES) {
      NameKind kind = NameKind.valueOf(first);
      Fact fact = Fact.valueOf(requireNonNull(row.get(2)));
      String value = decode(row.get(3));
      String name = decode(row.get(1));
      keysOf(kind, name).forEach(key -> note(key, fact, value));
      if (fact == Fact.EXISTS) {
        known.add(kind.key(SqlNames.hash(value, name)));
      }
    }
  }

  /** Builds the catalog, or returns null if it is too large to keep. */
  public @Nullable Catalog finish() {
    if (RELEASES.size() < MAX_RELEASES) {
      RELEASES.putIfAbsent(release, builtIns);
    }
    if (rows > MAX_ROWS || nodes.size() > MAX_NODES) {
      return null;
    }
    edges.forEach((node, keys) -> node.edges = keys.build().toArray());
    return new Catalog(digest, builtIns, known.build().sorted().toArray(), nodes);
  }

  private static String decode(@Nullable String hex) {
    return new String(HexFormat.of().parseHex(requireNonNull(hex)), ISO_8859_1);
  }

  private static LongStream keysOf(NameKind kind, String name) {
    return switch (kind) {
      case EVERY_STATEMENT, EVERY_CAST, EVERY_UTILITY -> LongStream.of(kind.key());
      case OPERATOR -> operatorKeys(name);
      default ->
          StringUtils.isAsciiPrintable(name)
              ? LongStream.of(kind.key(SqlNames.hash(name)))
              : LongStream.of(kind.key(SqlNames.hash(name)), kind.key(SqlNames.OTHER_ENCODING));
    };
  }

  /** Splits an operator's name at question marks, since in a shape those stand for literals. */
  private static LongStream operatorKeys(String name) {
    String[] pieces = StringUtils.split(name, '?');
    return pieces.length == 0 || UNNAMED_OPERATORS.contains(name)
        ? LongStream.of(NameKind.EVERY_STATEMENT.key())
        : Stream.of(pieces).mapToLong(piece -> NameKind.OPERATOR.key(SqlNames.hash(piece)));
  }

  private void note(long key, Fact fact, String value) {
    long other = SqlNames.hash(value);
    switch (fact) {
      case EXISTS -> known.add(key);
      case SETS -> add(key, SqlFindings.ofSettings(Set.of(), false));
      case OPAQUE -> add(key, Set.of(Effect.USER_CODE, Effect.SIDE_EFFECT));
      case UNREAD -> add(key, Set.of(Effect.USER_CODE, Effect.UNREAD));
      case SERVER_SPECIFIC -> add(key, Set.of(Effect.SERVER_SPECIFIC));
      case TRANSACTION_TIME -> add(key, Set.of(Effect.TRANSACTION_TIME));
      case SQL_BODY, OTHER_BODY -> {
        body(key, StoredCode.scan(value, fact == Fact.SQL_BODY));
        noteTime(key, value);
      }
      case CALLS -> link(key, NameKind.FUNCTION.key(other));
      case CALLS_BUILT_IN -> {
        add(key, builtIns.effectsOf(other | SqlNames.REQUIRED_FUNCTION));
        noteTime(key, value + "()");
        if (!value.equals("set_config") && !value.equals("currval")) {
          add(key, StoredCode.scan("select " + value + "()", true));
        }
      }
      case READS -> {
        link(key, NameKind.READ.key(other));
        if (NameKind.READ.isKindOf(key)) {
          // A write to a view or to a parent table goes on to the relations that it reads.
          link(NameKind.WRITE.key(key), NameKind.WRITE.key(other));
        }
      }
      case READS_BUILT_IN -> {
        add(key, Set.of(Effect.SERVER_SPECIFIC));
        add(key, StoredCode.scan("select from " + value, true));
      }
      case WRITES -> link(key, NameKind.WRITE.key(other));
      case CONVERTS_TO -> link(key, NameKind.TYPE.key(other));
      case SET_CONFIG -> add(key, StoredCode.scan(StoredCall.setConfig(value), true));
      case CURRVAL -> add(key, StoredCode.scan(StoredCall.currval(value), true));
    }
  }

  private void noteTime(long key, String code) {
    // A write is never lazy, and many tables have a default of now().
    if (!NameKind.WRITE.isKindOf(key) && TransactionTime.isMentionedIn(code.getBytes(ISO_8859_1))) {
      add(key, Set.of(Effect.TRANSACTION_TIME));
    }
  }

  private void body(long key, SqlFindings findings) {
    SqlNames names = requireNonNull(findings.names());
    add(key, findings);
    add(key, Set.of(Effect.USER_CODE));
    add(key, Effect.of(names));
    if (!Effect.of(names).isEmpty() || names.has(SqlNames.Trait.WRITES)) {
      add(key, Set.of(Effect.SIDE_EFFECT));
    }
    names.entries().forEach(entry -> add(key, builtIns.effectsOf(entry)));
    NameKind.keysOf(names).forEach(next -> link(key, next));
  }

  private void add(long key, Set<Effect> effects) {
    if (!effects.isEmpty()) {
      node(key).effects.addAll(effects);
    }
  }

  private void add(long key, SqlFindings findings) {
    if (!findings.suspects().isEmpty() || !findings.sequenceReads().isEmpty()) {
      Catalog.Code node = node(key);
      node.findings = node.findings.plus(findings);
      node.effects.add(Effect.SIDE_EFFECT);
    }
  }

  private void link(long from, long to) {
    edges.computeIfAbsent(node(from), node -> LongStream.builder()).add(to);
  }

  private Catalog.Code node(long key) {
    return nodes.computeIfAbsent(key, same -> new Catalog.Code());
  }
}
