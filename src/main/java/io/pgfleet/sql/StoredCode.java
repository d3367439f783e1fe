package io.pgfleet.sql;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import io.pgfleet.wire.Frames;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * Scans the body of a function or of a DO block, and the literals from which it may build dynamic
 * SQL.
 */
public final class StoredCode {
  /** How deep literals within literals are followed. */
  private static final int MAX_DEPTH = 3;

  /** Matches a SET whose name is filled in by {@code format} or continues in another literal. */
  private static final Pattern UNFINISHED_SET =
      Pattern.compile("(?i)(?:^|;)\\s*+set\\s++(?:session\\s++)?([\\w$.\"]*+)(?:%|\\z)");

  private static final Pattern FIRST_WORD = Pattern.compile("[\\s(]*+([A-Za-z]++)");
  private static final Set<String> WRITES = Set.of("insert", "update", "delete");

  private final NameScan names;
  private SqlFindings findings = SqlFindings.NONE;

  StoredCode(NameScan names) {
    this.names = names;
  }

  /**
   * Returns the state that a function's body may leave behind, and the names that it mentions.
   *
   * @param body the source code, as a raw string
   * @param sql false for a language such as PL/Python, in which all SQL is inside literals
   */
  public static SqlFindings scan(String body, boolean sql) {
    StoredCode code = new StoredCode(new NameScan());
    code.read(sql ? body : "execute ''; " + body.replace('"', '\''), 0);
    return code.findings.withNames(code.names.names());
  }

  SqlFindings findings() {
    return findings;
  }

  void read(String body, int depth) {
    byte[] text = body.getBytes(ISO_8859_1);
    findings = findings.plus(SqlScan.ofProcedure(text));
    names.read(text, text.length, false, true);
    SqlLexer lexer = new SqlLexer();
    lexer.reset(text, 0, text.length, false);
    List<String> literals = new ArrayList<>();
    boolean runsLiterals = false;
    boolean raises = false;
    boolean continues = false;
    while (lexer.token != SqlLexer.Token.END) {
      raises = lexer.is("raise") || (raises && !lexer.is(';'));
      if (lexer.token == SqlLexer.Token.STRING && !raises) {
        // Prefix a dummy word to a continuation, so that it is not read as a statement's start.
        literals.add((continues ? "_ " : "") + lexer.value());
      }
      continues =
          lexer.is('|')
              || lexer.is(',')
              || lexer.token == SqlLexer.Token.STRING
              || (continues && (lexer.is('(') || isFormatter(lexer)));
      runsLiterals |= lexer.is("do") && depth > 0;
      if (lexer.take("execute")) {
        runsLiterals |= dynamic(lexer);
      } else {
        lexer.next();
      }
    }
    if (runsLiterals && depth < MAX_DEPTH) {
      literals.forEach(literal -> readLiteral(literal, depth + 1));
    }
  }

  /** Records what an EXECUTE runs, and returns whether it is dynamic SQL. */
  private boolean dynamic(SqlLexer lexer) {
    if (lexer.is("function") || lexer.is("procedure") || lexer.is("on")) {
      return false;
    }
    if (isFormatter(lexer)) {
      lexer.next();
      lexer.next();
    }
    String start = lexer.token == SqlLexer.Token.STRING ? lexer.value() : "";
    Matcher word = FIRST_WORD.matcher(start);
    if (!word.lookingAt()) {
      // Not even the kind of statement is known.
      names.add(SqlNames.Trait.UNREAD);
    } else if (WRITES.contains(Frames.fold(word.group(1)))) {
      names.add(SqlNames.Trait.DYNAMIC_WRITE);
    } else {
      names.add(SqlNames.Trait.DYNAMIC);
    }
    hidesSettingIf(UNFINISHED_SET.matcher(start).find());
    return true;
  }

  private static boolean isFormatter(SqlLexer lexer) {
    return lexer.is("format") || lexer.is("concat");
  }

  private void readLiteral(String literal, int depth) {
    read(literal, depth);
    // Without a dot, the literal is more likely a piece of an UPDATE.
    hidesSettingIf(
        UNFINISHED_SET.matcher(literal).results().anyMatch(set -> set.group(1).contains(".")));
  }

  private void hidesSettingIf(boolean hides) {
    if (hides) {
      findings = findings.plus(SqlFindings.ofSettings(Set.of(), true));
    }
  }
}
