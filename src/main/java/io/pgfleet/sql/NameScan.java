package io.pgfleet.sql;

import io.pgfleet.wire.Frames;
import java.util.ArrayDeque;
import java.util.EnumSet;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import org.apache.commons.lang3.StringUtils;

/**
 * Collects the {@link SqlNames} of one or more texts. It does not parse: every word counts as a
 * name, and the words before it decide whether it must be a function or a relation.
 */
final class NameScan {
  /** SQL with more distinct names than this is marked {@code UNREAD}. */
  private static final int MAX_NAMES = 2000;

  /** First words of the statements that run no code. */
  private static final Set<String> INERT =
      HarmlessNames.words(
          """
          abort begin checkpoint close commit deallocate discard end fetch listen load lock move
          notify release reset rollback savepoint set show start unlisten
          """);

  private static final Set<String> QUERIES =
      HarmlessNames.words(
          "( call copy declare delete execute explain insert merge prepare select table update values with");

  /** Reserved words that are in most statements, and that can name nothing unless quoted. */
  private static final Set<String> RESERVED =
      HarmlessNames.words("and as false from in limit not null or select true where");

  private static final Set<String> WRITING =
      HarmlessNames.words("copy delete insert merge refresh truncate update");

  /** The words that end a FROM list. */
  private static final Set<String> AFTER_FROM =
      HarmlessNames.words(
          """
          ; do except fetch for group having intersect limit offset order returning select set union
          values when where window
          """);

  /** Keywords that can appear where a relation name is expected. */
  private static final Set<String> NOT_RELATIONS =
      HarmlessNames.words(
          "select values with table rows xmltable json_table temp temporary unlogged local global");

  /** Keywords that can come before a parenthesis, besides those in {@link HarmlessNames}. */
  private static final Set<String> BEFORE_BRACKET =
      HarmlessNames.words(
          """
          conflict copy explain force_not_null force_null force_quote insert returning set stdin
          stdout json json_scalar json_serialize xmlattributes xmlconcat xmlelement xmlforest
          xmlparse xmlpi xmlroot xmlserialize xmltable operator with
          """);

  /** After these words, a name with a parenthesis is an alias, a type or a prepared statement. */
  private static final Set<String> NAMING =
      Set.of("as", "with", "recursive", "::", "execute", "prepare");

  private static final Set<String> OPERAND_ENDS = Set.of(")", "]", "?");
  private static final String OPERATOR_CHARACTERS = "+-*/<>=~!@#%^&|`";

  /** The scanner's state at one nesting level of brackets. */
  private static final class Level {
    boolean inQuery;
    boolean inFromList;
    boolean inWithList;
  }

  private final SqlLexer lexer = new SqlLexer();
  private final Map<Long, Integer> flags = new HashMap<>();
  private final Set<Long> commonTables = new HashSet<>();
  private final Set<SqlNames.Trait> traits = EnumSet.noneOf(SqlNames.Trait.class);
  private final ArrayDeque<Level> levels = new ArrayDeque<>();

  /** The two previous tokens, latest first. A literal is recorded as a question mark. */
  private String last = "";

  private String second = "";
  private boolean expectsRelation;

  /** Whether the present statement is a SELECT, whose INTO would create a table. */
  private boolean selects;

  /** Whether the present statement fails if a function or relation that it names is missing. */
  private boolean requires;

  /** Collects a text's names. {@code procedural} means the body of a function or a DO block. */
  void read(byte[] sql, int length, boolean backslashEscapes, boolean procedural) {
    lexer.reset(sql, 0, length, backslashEscapes);
    for (; lexer.token != SqlLexer.Token.END; lexer.next()) {
      String first = lexer.token == SqlLexer.Token.STRING ? "?" : lexer.value();
      boolean inert = !procedural && (INERT.contains(first) || first.equals(";"));
      requires = !procedural && QUERIES.contains(first);
      selects = first.equals("select") && !procedural;
      if (!inert && traits.contains(SqlNames.Trait.QUERY)) {
        traits.add(SqlNames.Trait.SEVERAL);
      }
      if (!inert) {
        traits.add(
            requires || procedural || first.equals("do")
                ? SqlNames.Trait.QUERY
                : SqlNames.Trait.UTILITY);
      }
      levels.clear();
      levels.push(new Level());
      last = "";
      second = "";
      expectsRelation = false;
      while (!lexer.endsStatement()) {
        if (inert) {
          lexer.next();
        } else {
          token(procedural);
        }
      }
    }
  }

  void add(SqlNames.Trait trait) {
    traits.add(trait);
  }

  SqlNames names() {
    if (flags.size() > MAX_NAMES) {
      traits.add(SqlNames.Trait.UNREAD);
      flags.clear();
    }
    commonTables.forEach(
        name -> flags.computeIfPresent(name, (same, all) -> all & ~SqlNames.REQUIRED_RELATION));
    return new SqlNames(
        flags.entrySet().stream().mapToLong(entry -> entry.getKey() | entry.getValue()).toArray(),
        traits);
  }

  private void token(boolean procedural) {
    String token;
    if (lexer.isName() && !lexer.isNumber()) {
      token = name(procedural);
    } else if (isOperator()) {
      token = operator();
    } else {
      token = lexer.token == SqlLexer.Token.SYMBOL ? lexer.value() : "?";
      token = token.equals(":") && last.equals(":") && !lexer.spaced ? "::" : token;
      symbol(token);
      lexer.next();
    }
    second = last;
    last = token;
  }

  private boolean isOperator() {
    return lexer.token == SqlLexer.Token.SYMBOL && OPERATOR_CHARACTERS.contains(lexer.value());
  }

  /** Reads an operator. PostgreSQL may split off trailing signs, so every split is recorded. */
  private String operator() {
    StringBuilder run = new StringBuilder();
    do {
      run.append(lexer.value());
      lexer.next();
    } while (isOperator() && !lexer.spaced && run.length() < Long.SIZE);
    String operator = run.toString();
    if (!operator.equals("*") || !(last.equals("select") || last.equals("("))) {
      note(operator, SqlNames.OPERATOR);
    }
    for (int end = operator.length() - 1; end > 0 && "+-".indexOf(run.charAt(end)) >= 0; end--) {
      note(operator.substring(0, end), SqlNames.OPERATOR);
      note(operator.substring(end, end + 1), SqlNames.OPERATOR);
    }
    expectsRelation = false;
    return operator;
  }

  private void symbol(String token) {
    Level level = levels.element();
    switch (token) {
      case "(", "[" -> {
        // A bracket in a FROM list holds a join or a subquery. After USING it may hold columns.
        expectsRelation &= !last.equals("using") && !last.equals("copy");
        levels.push(new Level());
        levels.element().inFromList = expectsRelation;
      }
      case ")", "]" -> {
        if (levels.size() > 1) {
          levels.pop();
        }
        expectsRelation = false;
      }
      case "," -> expectsRelation = level.inFromList;
      case "." -> {}
      default -> {
        boolean typedLiteral = token.equals("?") && isName(last) && !isKeyword(last);
        if (token.equals("::") || typedLiteral) {
          traits.add(SqlNames.Trait.CASTS);
        }
        expectsRelation = false;
      }
    }
  }

  /** Reads a word or a quoted name. A quoted name is returned with its opening quote. */
  private String name(boolean procedural) {
    String name = lexer.value();
    String token = lexer.token == SqlLexer.Token.QUOTED_WORD ? '"' + name : name;
    lexer.next();
    boolean dotted = last.equals(".");
    int position = (dotted ? SqlNames.ATTRIBUTE : 0) | (lexer.is('(') ? SqlNames.CALL : 0);
    Level level = levels.element();
    if (level.inWithList && Set.of("with", "recursive", ",").contains(last)) {
      commonTables.add(SqlNames.hash(name));
    } else if (expectsRelation && isRelation(token)) {
      position |= SqlNames.REQUIRED_RELATION;
    } else if (lexer.is('(') && !isHarmlessBracket(token, name)) {
      position |= SqlNames.REQUIRED_FUNCTION;
    }
    if (dotted || !RESERVED.contains(token)) {
      // Names in a function's body keep their REQUIRED flags, which show the catalog what the body
      // calls. The catalog ignores those that do not exist.
      note(
          name,
          requires || procedural ? position : position & (SqlNames.CALL | SqlNames.ATTRIBUTE));
    }
    if (dotted && requires) {
      noteSchema(StringUtils.removeStart(second, '"'), name, position);
    }
    expectsRelation &= lexer.is('.') || token.equals("only") || token.equals("lateral");
    if (!dotted) {
      keyword(token, level, procedural);
    }
    return token;
  }

  /**
   * Records a required name together with its schema, so that a new table counts as unknown even if
   * another schema has a table of the same name.
   */
  private void noteSchema(String schema, String name, int position) {
    int required = position & (SqlNames.REQUIRED_FUNCTION | SqlNames.REQUIRED_RELATION);
    if (required != 0
        && flags.size() <= MAX_NAMES
        && !schema.startsWith("pg_")
        && !schema.equals("information_schema")
        && StringUtils.isAsciiPrintable(schema + name)) {
      flags.merge(SqlNames.hash(schema, name), required, (some, more) -> some | more);
    }
  }

  private boolean isRelation(String token) {
    if (lexer.is('.') || token.equals("only") || token.equals("lateral")) {
      return false;
    }
    // A parenthesis after a name means a function in a FROM list, but columns after INTO or COPY.
    return (last.equals(".") || !NOT_RELATIONS.contains(token))
        && !(lexer.is('(') && levels.element().inFromList);
  }

  private void keyword(String word, Level level, boolean procedural) {
    boolean locking = last.equals("for") || last.equals("key");
    if (WRITING.contains(word) && !locking) {
      traits.add(SqlNames.Trait.WRITES);
    }
    level.inFromList &= !AFTER_FROM.contains(word);
    switch (word) {
      case "with" -> {
        level.inWithList = !lexer.is("ordinality") && !lexer.is("time") && !lexer.is("ties");
        level.inFromList &= !level.inWithList;
      }
      case "select", "delete", "update", "insert", "merge" -> {
        level.inQuery = true;
        level.inWithList = false;
        expectsRelation = word.equals("update") && !locking && !lexer.is("set");
      }
      case "from", "using" -> {
        boolean clause = level.inQuery && !(last.equals("distinct") && !second.equals("select"));
        level.inFromList |= clause;
        expectsRelation = clause;
      }
      case "join", "table" -> expectsRelation = true;
      case "into" -> {
        expectsRelation = !level.inFromList;
        noteCreation(selects);
      }
      case "copy" -> expectsRelation = last.isEmpty();
      case "cast" -> traits.add(SqlNames.Trait.CASTS);
      case "create", "alter", "import" -> noteCreation(procedural || last.isEmpty());
      default -> {}
    }
  }

  private void noteCreation(boolean creates) {
    if (creates && !lexer.is("temp") && !lexer.is("temporary")) {
      traits.add(SqlNames.Trait.CHANGES_CATALOG);
    }
  }

  /** Whether the name before a bracket is a keyword, an alias or a listed built-in function. */
  private boolean isHarmlessBracket(String token, String name) {
    if (last.equals(".")) {
      return StringUtils.removeStart(second, '"').equals("pg_catalog")
          && SqlNames.isHarmlessBuiltIn(name);
    }
    boolean alias =
        levels.element().inFromList
            && !expectsRelation
            && (last.equals(")") || (isName(last) && !isKeyword(last)));
    return alias
        || NAMING.contains(last)
        || HarmlessNames.KEYWORDS.contains(token)
        || BEFORE_BRACKET.contains(token)
        || SqlNames.isHarmlessBuiltIn(name)
        || (HarmlessNames.UNRESERVED.contains(token)
            && (!mayPrecedeExpression(last) || HarmlessNames.PHRASES.contains(last + " " + token)));
  }

  private static boolean mayPrecedeExpression(String token) {
    return isName(token) ? isKeyword(token) : !OPERAND_ENDS.contains(token);
  }

  private static boolean isKeyword(String token) {
    return HarmlessNames.KEYWORDS.contains(token) || HarmlessNames.UNRESERVED.contains(token);
  }

  private static boolean isName(String token) {
    return !token.isEmpty()
        && (token.charAt(0) == '"'
            || token.charAt(0) == '_'
            || token.charAt(0) >= 0x80
            || Character.isLetter(token.charAt(0)));
  }

  private void note(String rawName, int position) {
    if (flags.size() <= MAX_NAMES) {
      boolean utf8 = Frames.raw(Frames.text(rawName)).equals(rawName);
      flags.merge(
          utf8 ? SqlNames.hash(rawName) : SqlNames.OTHER_ENCODING,
          position,
          (some, more) -> some | more);
    }
  }
}
