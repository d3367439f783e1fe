package io.pgfleet.sql;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.pgfleet.parameters.LiteralSettings;
import io.pgfleet.parameters.Parameters;
import io.pgfleet.parameters.SettingsSql;
import io.pgfleet.wire.Frames;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Collection;
import java.util.EnumSet;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.apache.commons.lang3.StringUtils;
import org.jspecify.annotations.Nullable;

/**
 * Scans SQL for state that may outlive its transaction. The findings are only suspicions, so false
 * positives are acceptable. Ordinary SQL costs one pass and no allocation.
 */
public final class SqlScan {
  private static final int REUSED_BYTES = 4096;
  private static final Pattern SETTING_NAME = Pattern.compile("[\\w$.\\x80-\\xff]*+(?<!\\.)");
  private static final Set<String> TRUE = Set.of("true", "t", "on", "yes", "y", "1");

  private final SqlLexer lexer = new SqlLexer();
  private final ArrayList<SqlFindings.Command> commands = new ArrayList<>();
  private final Set<SessionStateKind> suspects = EnumSet.noneOf(SessionStateKind.class);
  private final Set<String> settings = new HashSet<>();
  private final Set<String> resets = new HashSet<>();
  private final Set<Integer> settingParameters = new HashSet<>();
  private final List<LiteralSettings.Change> literalSettingChanges = new ArrayList<>();
  private final Set<String> channels = new HashSet<>();
  private final Set<SequenceRead> sequenceReads = new HashSet<>();
  private final List<SqlFindings.Reset> resetStatements = new ArrayList<>();
  private final List<String> blocks = new ArrayList<>();
  private final SqlLexer lookahead = new SqlLexer();

  /** Whether the text is a function's body, in which words such as THEN also end a statement. */
  private final boolean procedural;

  /**
   * The number of statements that have ended, and the index in {@link #resetStatements} at which
   * the current statement's resets begin.
   */
  private int statements;

  private int firstReset;

  /** Whether a statement may contain semicolons, which makes the statement count unreliable. */
  private boolean nested;

  private byte[] reused = {};
  private boolean dropsAll;
  private boolean hidesSettings;

  /** The open calls of set_config, innermost first. */
  private final ArrayDeque<Call> calls = new ArrayDeque<>(1);

  private int parentheses;

  /** Whether the current statement is a SELECT, whose calls are likely to run immediately. */
  private boolean selects;

  /** Whether the current statement is a SELECT with no clause that could skip its calls. */
  private boolean unconditional;

  /** A call of set_config, as far as it has been read. */
  private static final class Call {
    int level;
    int argument;
    int tokens;
    @Nullable String name;
    @Nullable String value;
    boolean resets;
    int parameter;
    boolean local;
  }

  public SqlScan() {
    this(false);
  }

  private SqlScan(boolean procedural) {
    this.procedural = procedural;
  }

  static SqlFindings ofProcedure(byte[] body) {
    return new SqlScan(true).scan(Unpooled.wrappedBuffer(body), 0, body.length, false);
  }

  /**
   * Scans a client's text, and writes its shape in the same pass.
   *
   * @param sure whether the server is certain to have these parameters when it reads the text
   */
  public SqlFindings scan(
      ByteBuf in, int index, int length, Parameters parameters, boolean sure, ShapeWriter shape) {
    shape.begin(length);
    lexer.shape = shape;
    lexer.escapesKnown = sure;
    lexer.ambiguousBytes = !sure || parameters.hasAmbiguousBytes();
    return scan(in, index, length, parameters.backslashEscapes());
  }

  public SqlFindings scan(ByteBuf in, int index, int length, boolean escapes) {
    byte[] sql = length <= reused.length ? reused : new byte[Math.max(length, 256)];
    reused = sql.length <= REUSED_BYTES ? sql : reused;
    in.getBytes(index, sql, 0, length);
    statements = 0;
    nested = false;
    for (lexer.reset(sql, 0, length, escapes); lexer.token != SqlLexer.Token.END; lexer.next()) {
      statement();
    }
    lexer.shape = null;
    boolean doubtful = lexer.ambiguous && !procedural;
    if (!sequenceReads.isEmpty() && !procedural) {
      lexer.reset(sql, 0, length, escapes);
      List<SequenceRead.Source> sources = SequenceRead.sources(lexer);
      List<SequenceRead> reads =
          sequenceReads.stream()
              .map(
                  read ->
                      read.relation().isEmpty() && read.parameter() == 0
                          ? read
                          : read.with(sources))
              .toList();
      sequenceReads.clear();
      sequenceReads.addAll(reads);
    }
    lexer.reset(reused, 0, 0, escapes);
    lookahead.copy(lexer);
    if (doubtful || nested) {
      resetStatements.clear();
    }
    SqlFindings findings = withBlocks(takeFindings(), sql, length, escapes);
    return doubtful
        ? findings
            .plus(SqlFindings.ANYTHING)
            .plus(SqlFindings.ofSequenceRead(SequenceRead.ANY))
            .plus(new SettingSearch().take(new String(sql, 0, length, ISO_8859_1), true))
            .withNames(SqlNames.ANY)
        : findings;
  }

  private SqlFindings takeFindings() {
    if (commands.isEmpty()
        && suspects.isEmpty()
        && literalSettingChanges.isEmpty()
        && resetStatements.isEmpty()
        && sequenceReads.isEmpty()
        && !dropsAll) {
      return SqlFindings.NONE;
    }
    SqlFindings findings =
        new SqlFindings(
            List.copyOf(commands),
            dropsAll,
            Set.copyOf(suspects),
            Set.copyOf(settings),
            Set.copyOf(resets),
            List.copyOf(resetStatements),
            Set.copyOf(settingParameters),
            hidesSettings,
            List.copyOf(literalSettingChanges),
            Set.copyOf(channels),
            Set.copyOf(sequenceReads),
            null);
    Stream.of(
            suspects,
            settings,
            resets,
            resetStatements,
            settingParameters,
            literalSettingChanges,
            channels,
            sequenceReads)
        .forEach(Collection::clear);
    commands.clear();
    commands.trimToSize();
    dropsAll = false;
    hidesSettings = false;
    return findings;
  }

  /** Adds the findings and names of DO blocks, whose bodies are literals that a shape omits. */
  private SqlFindings withBlocks(SqlFindings outer, byte[] sql, int length, boolean escapes) {
    if (blocks.isEmpty()) {
      return outer;
    }
    NameScan names = new NameScan();
    names.read(sql, length, escapes, false);
    names.add(SqlNames.Trait.BLOCK);
    StoredCode code = new StoredCode(names);
    blocks.forEach(body -> code.read(body, 0));
    blocks.clear();
    return outer.plus(code.findings()).withNames(names.names());
  }

  /** Whether any statement in the text is a BEGIN or a START TRANSACTION. */
  public static boolean beginsTransaction(byte[] sql) {

    SqlLexer words = new SqlLexer();
    words.reset(sql, 0, sql.length, false);
    for (boolean first = true; words.token != SqlLexer.Token.END; words.next()) {
      if (first && (words.is("begin") || words.is("start"))) {
        return true;
      }
      first = words.is(';');
    }
    return false;
  }

  private void statement() {
    if (lexer.is(';')) {
      return;
    }
    int from = lexer.start;
    firstReset = resetStatements.size();
    StatementName prepared = null;
    boolean block = false;
    selects = lexer.is("select");
    unconditional = selects;
    if (lexer.take("prepare")) {
      prepared = prepare();
    } else if (lexer.take("deallocate")) {
      deallocate();
    } else if (lexer.take("discard")) {
      discard();
    } else if (lexer.take("set")) {
      set(false);
    } else if (lexer.take("reset")) {
      set(true);
    } else if (lexer.take("listen")) {
      suspects.add(SessionStateKind.LISTEN);
      if (lexer.isName() && channels.size() < SqlFindings.MAX_NAMES) {
        channels.add(StringUtils.left(lexer.value(), SqlFindings.MAX_NAME_BYTES));
      }
    } else if (lexer.take("unlisten")) {
      suspects.add(SessionStateKind.LISTEN);
    } else if (lexer.take("load")) {
      suspectIf(lexer.token == SqlLexer.Token.STRING, SessionStateKind.LIBRARY);
    } else {
      block = !procedural && lexer.take("do");
    }
    for (parentheses = 0; !endsStatement(); ) {
      if (block && lexer.token == SqlLexer.Token.STRING) {
        blocks.add(lexer.value());
      }
      anywhere();
    }
    endStatement();
    if (prepared != null) {
      commands.add(
          new SqlFindings.Command(
              SqlFindings.Verb.PREPARE,
              prepared,
              lexer.text(from, lexer.start),
              List.copyOf(literalSettingChanges)));
      suspects.add(SessionStateKind.PREPARE);
    }
  }

  private boolean endsStatement() {
    return lexer.endsStatement()
        || (procedural
            && parentheses == 0
            && (lexer.is("begin") || lexer.is("then") || lexer.is("else") || lexer.is("loop")));
  }

  private void endStatement() {
    // In dynamic SQL, a call may go on in another literal.
    while (procedural && !calls.isEmpty()) {
      called(calls.pop());
    }
    calls.clear();
    nested |= parentheses != 0;
    for (int i = firstReset; i < resetStatements.size(); i++) {
      SqlFindings.Reset reset = resetStatements.get(i);
      resetStatements.set(
          i, new SqlFindings.Reset(reset.name(), reset.local(), statements, lexer.lastEnd));
    }
    statements++;
  }

  private void discard() {
    dropsAll = true;
    if (lexer.is("all")) {
      Stream.of(SqlFindings.ALL, SettingsSql.AUTHORIZATION).forEach(name -> noteReset(name, false));
    }
    SessionStateKind.DETECTABLE.stream()
        .filter(kind -> kind != SessionStateKind.PREPARE)
        .forEach(suspects::add);
  }

  private @Nullable StatementName prepare() {
    StatementName name = lexer.isName() ? new StatementName(lexer.value()) : null;
    if (name != null) {
      lexer.next();
    }
    // PREPARE TRANSACTION is followed by a string.
    return lexer.token == SqlLexer.Token.STRING ? null : name;
  }

  private void deallocate() {
    boolean keyword = lexer.take("prepare");
    if (lexer.is("all")) {
      dropsAll = true;
    } else if (lexer.isName() || keyword) {
      commands.add(
          new SqlFindings.Command(
              SqlFindings.Verb.DEALLOCATE,
              new StatementName(lexer.isName() ? lexer.value() : "prepare")));
    }
  }

  private void set(boolean reset) {
    StringBuilder name = new StringBuilder();
    boolean local = lexer.is("local") || lexer.is("transaction") || lexer.is("constraints");
    if (local || lexer.is("session")) {
      name.append(lexer.value());
      lexer.next();
      local &= !lexer.is('.');
      name.setLength(lexer.is('.') ? name.length() : 0);
    }
    lexer.takeDottedName(name, SqlLexer::value);
    String setting = settingName(Frames.fold(name.toString()));
    if (lexer.is("to") || lexer.is('=')) {
      lexer.next();
    }
    suspectIf(setting.equals("seed"), SessionStateKind.RANDOM_SEED);
    if (!local) {
      suspects.add(SessionStateKind.SET);
      noteSetting(setting);
    }
    if (reset || lexer.is("default") || (setting.equals("timezone") && lexer.is("local"))) {
      noteReset(setting, local);
      noteResetStatement(setting, local);
    } else if (LiteralSettings.PARSE_ANALYSIS_SETTINGS.contains(setting)
        && !lexer.is("interval")
        && !lexer.is("from")) {
      noteChange(setting, value(), local);
    }
  }

  /** Returns the setting's real name for special forms such as SET TIME ZONE. */
  private String settingName(String word) {
    return switch (word) {
      case "time" -> lexer.take("zone") ? "timezone" : word;
      case "xml" -> lexer.take("option") ? "xmloption" : word;
      case "names" -> "client_encoding";
      case "session" -> lexer.take("authorization") ? SettingsSql.AUTHORIZATION : word;
      case "authorization" -> SettingsSql.AUTHORIZATION;
      default -> word;
    };
  }

  /** Reads the rest of a SET statement, as the value that {@code set_config} would take. */
  private String value() {
    StringBuilder value = new StringBuilder();
    for (; !lexer.endsStatement(); lexer.next()) {
      value.append(lexer.value());
    }
    return value.toString();
  }

  /** Records a custom setting or the role. The server can list all other changed settings. */
  private void noteSetting(String name) {
    if (name.indexOf('.') >= 0 || SettingsSql.isIdentity(name)) {
      hidesSettings |=
          name.length() > SqlFindings.MAX_NAME_BYTES || !addIfRoom(settings, Frames.fold(name));
    }
  }

  private void noteReset(String name, boolean local) {
    if (!local && name.length() <= SqlFindings.MAX_NAME_BYTES) {
      addIfRoom(resets, name);
    }
    if (!local && name.equals(SettingsSql.AUTHORIZATION)) {
      resets.add(SettingsSql.ROLE);
    }
    for (String changed :
        name.equals(SqlFindings.ALL) ? LiteralSettings.PARSE_ANALYSIS_SETTINGS : List.of(name)) {
      noteChange(changed, null, local);
    }
  }

  private void noteResetStatement(String name, boolean local) {
    if (name.length() <= SqlFindings.MAX_NAME_BYTES
        && resetStatements.size() < SqlFindings.MAX_NAMES) {
      resetStatements.add(new SqlFindings.Reset(name, local, 0, 0));
    }
  }

  private void noteChange(String name, @Nullable String value, boolean local) {
    if (LiteralSettings.PARSE_ANALYSIS_SETTINGS.contains(name)
        && (value == null || value.length() <= LiteralSettings.Change.MAX_LENGTH)) {
      if (literalSettingChanges.size() == LiteralSettings.MAX_CHANGES) {
        literalSettingChanges.remove(0);
      }
      literalSettingChanges.add(new LiteralSettings.Change(name, value, local));
    }
  }

  private static <T> boolean addIfRoom(Set<T> set, T item) {
    return (set.size() < SqlFindings.MAX_NAMES && set.add(item)) || set.contains(item);
  }

  /** Consumes at least one token, looking for constructs that matter anywhere in a statement. */
  private void anywhere() {
    Call call = calls.peek();
    if (call != null && parentheses == call.level) {
      argument(call);
    }
    parentheses += (lexer.is('(') ? 1 : 0) - (lexer.is(')') ? 1 : 0);
    if (!lexer.isName()) {
      lexer.next();
    } else if (lexer.take("execute")) {
      if (lexer.isName()) {
        commands.add(
            new SqlFindings.Command(SqlFindings.Verb.EXECUTE, new StatementName(lexer.value())));
      }
    } else if (lexer.take("create") || lexer.take("into")) {
      temporary();
    } else if (lexer.take("with")) {
      suspectIf(lexer.is("hold"), SessionStateKind.HELD_CURSOR);
    } else if (lexer.take("update")) {
      updatesSettings();
    } else {
      nested |= lexer.is("atomic");
      if (unconditional && isCondition()) {
        unconditional = false;
        resetStatements.subList(firstReset, resetStatements.size()).clear();
      }
      name();
    }
  }

  /** Whether the token begins a clause that may keep the calls of a SELECT from running. */
  private boolean isCondition() {
    return lexer.is("from")
        || lexer.is("where")
        || lexer.is("having")
        || lexer.is("limit")
        || lexer.is("case");
  }

  private void temporary() {
    while (lexer.is("or") || lexer.is("replace") || lexer.is("local") || lexer.is("global")) {
      lexer.next();
    }
    suspectIf(lexer.is("temp") || lexer.is("temporary"), SessionStateKind.TEMP_TABLE);
  }

  private void updatesSettings() {
    lexer.take("only");
    while (lexer.isNamed("pg_catalog") || lexer.is('.')) {
      lexer.next();
    }
    suspectIf(lexer.isNamed("pg_settings"), SessionStateKind.SET);
  }

  private void name() {
    boolean setConfig = lexer.startsWith("set_config");
    boolean lastval = lexer.isNamed("lastval");
    boolean currval = lexer.isNamed("currval");
    boolean setseed = lexer.isNamed("setseed");
    if (lexer.isNamed("setval") || lexer.startsWith("pg_sequence")) {
      addIfRoom(sequenceReads, SequenceRead.LOCK);
    }
    if (lexer.startsWith("pg_")) {
      suspectIf(lexer.startsWith("pg_temp"), SessionStateKind.TEMP_TABLE);
      suspectIf(
          lexer.startsWith("pg_advisory_lock")
              || lexer.startsWith("pg_try_advisory_lock")
              || lexer.startsWith("pg_advisory_unlock"),
          SessionStateKind.ADVISORY_LOCK);
    }
    lexer.next();
    suspectIf(setseed && lexer.is('('), SessionStateKind.RANDOM_SEED);
    if ((lastval || currval) && lexer.is('(')) {
      noteSequenceRead(lastval ? SequenceRead.ANY : SequenceRead.read(lookahead.copy(lexer)));
    } else if (setConfig && lexer.is('(')) {
      Call call = new Call();
      call.level = ++parentheses;
      calls.push(call);
      lexer.next();
    }
  }

  private void noteSequenceRead(SequenceRead read) {
    suspects.add(SessionStateKind.SEQUENCE_VALUE);
    addIfRoom(sequenceReads, read);
  }

  /** Reads a token of a set_config argument. Only a single token, perhaps cast, is understood. */
  private void argument(Call call) {
    if (lexer.is(')')) {
      called(calls.pop());
    } else if (lexer.is(',')) {
      call.argument++;
      call.tokens = 0;
    } else if (call.tokens++ > 0) {
      boolean cast = lexer.is(':') || (call.tokens > 3 && lexer.isName());
      call.name = cast || call.argument != 0 ? call.name : null;
      call.parameter = cast || call.argument != 0 ? call.parameter : 0;
      call.value = cast || call.argument != 1 ? call.value : null;
      call.local &= cast;
    } else if (call.argument == 0) {
      call.name = plainString();
      call.parameter = lexer.parameter();
    } else if (call.argument == 1) {
      call.value = plainString();
      call.resets = lexer.is("null");
    } else {
      call.local =
          call.argument == 2
              && (lexer.is("true")
                  || (lexer.token == SqlLexer.Token.STRING
                      && TRUE.contains(Frames.fold(lexer.value()))));
    }
  }

  private @Nullable String plainString() {
    return lexer.token == SqlLexer.Token.STRING
            && !(procedural && lexer.ambiguous)
            && StringUtils.containsNone(lexer.value(), '\\', '\n', '\r')
        ? lexer.value()
        : null;
  }

  private void called(Call call) {
    if (procedural && call.name != null && !SETTING_NAME.matcher(call.name).matches()) {
      // The name is a pattern for format, or goes on in another literal.
      call.name = null;
    }
    suspectIf("seed".equalsIgnoreCase(call.name), SessionStateKind.RANDOM_SEED);
    if (call.name != null && call.resets) {
      noteReset(Frames.fold(call.name), call.local);
      if (unconditional) {
        noteResetStatement(Frames.fold(call.name), call.local);
      }
    } else if (call.name != null && call.value != null && selects) {
      noteChange(Frames.fold(call.name), call.value, call.local);
    }
    if (call.local) {
      return;
    }
    suspects.add(SessionStateKind.SET);
    if (call.name != null) {
      noteSetting(call.name);
    } else if (call.parameter > 0) {
      hidesSettings |= !addIfRoom(settingParameters, call.parameter);
    } else {
      hidesSettings = true;
    }
  }

  private void suspectIf(boolean found, SessionStateKind kind) {
    if (found) {
      suspects.add(kind);
    }
  }
}
