package io.pgfleet.sql;

import java.util.Arrays;

/**
 * Writes a statement's shape as the lexer reads it. Comments are dropped, each literal and
 * parameter becomes {@code ?}, and repeated list items collapse to one. No value may leak into a
 * shape, so a text that could be read in two ways gets none.
 */
public final class ShapeWriter {
  private static final int REUSED_BYTES = 8192;
  private static final int MAX_DEPTH = 32;

  /** The kind of statement. In CREATE, ALTER and SET, a bare or quoted word can be a value. */
  private enum Kind {
    UNKNOWN,
    OTHER,
    CREATE,
    ALTER,
    SET,
    /** The rest of a SET statement, after its equals sign, TO or TIME ZONE. */
    SETTING_VALUES
  }

  /** For each open bracket, where its last comma was written; 0 if it has none. */
  private final int[] commas = new int[MAX_DEPTH];

  private byte[] out = new byte[128];
  private int length;
  private int depth;
  private Kind kind = Kind.UNKNOWN;
  private boolean doubtful;

  /** Where the last {@code ?} was written. */
  private int literalAt;

  /** Where the latest number ends. The lexer splits a number at its point and exponent sign. */
  private int numberEnd;

  void begin(int textLength) {
    if (out.length < textLength || (out.length > REUSED_BYTES && textLength <= REUSED_BYTES)) {
      out = new byte[Math.max(textLength, Math.min(REUSED_BYTES, 2 * textLength))];
    }
    length = 0;
    depth = 0;
    commas[0] = 0;
    kind = Kind.UNKNOWN;
    doubtful = false;
    literalAt = -1;
    numberEnd = 0;
  }

  /** Returns a buffer whose first {@link #length} bytes are the shape, never more than the text. */
  public byte[] bytes() {
    return out;
  }

  /** Returns the length of the shape, or 0 if the text has none. */
  public int length() {
    return doubtful ? 0 : length;
  }

  /** Whether the text had no statement at all. */
  public boolean isEmpty() {
    return length == 0 && !doubtful;
  }

  /** Frees the buffer if a long text has enlarged it. */
  public void release() {
    if (out.length > REUSED_BYTES) {
      out = new byte[128];
      length = 0;
    }
  }

  void take(SqlLexer lexer) {
    doubtful |= lexer.ambiguous;
    if (lexer.start < numberEnd) {
      doubtful |= lexer.end > numberEnd;
      return;
    }
    switch (lexer.token) {
      case STRING, PARAMETER -> literal(lexer);
      case WORD, QUOTED_WORD -> word(lexer);
      case SYMBOL -> symbol(lexer);
      case END -> end();
    }
  }

  private void word(SqlLexer lexer) {
    if (kind == Kind.UNKNOWN) {
      kind =
          lexer.is("set")
              ? Kind.SET
              : lexer.is("alter") ? Kind.ALTER : lexer.is("create") ? Kind.CREATE : Kind.OTHER;
    }
    if (lexer.isNumber()) {
      number(lexer);
    } else if (isConstant(lexer) || (kind != Kind.OTHER && isValue())) {
      literal(lexer);
    } else {
      copy(lexer);
      if (kind == Kind.ALTER && lexer.is("set")) {
        kind = Kind.SET;
      } else if (kind == Kind.SET && (lexer.is("to") || lexer.is("zone"))) {
        kind = Kind.SETTING_VALUES;
      }
    }
  }

  private boolean isConstant(SqlLexer lexer) {
    return (lexer.is("null") || lexer.is("true") || lexer.is("false"))
        && !endsIn("is")
        && !endsIn("not")
        && !endsIn("set");
  }

  private boolean isValue() {
    return kind == Kind.SETTING_VALUES || endsIn("password");
  }

  private boolean endsIn(String word) {
    int from = length - word.length();
    for (int i = 0; i < word.length(); i++) {
      if (from < 0 || (out[from + i] | 0x20) != word.charAt(i)) {
        return false;
      }
    }
    return from == 0 || out[from - 1] == ' ' || out[from - 1] == '(';
  }

  private void number(SqlLexer lexer) {
    numberEnd = lexer.endOfNumber();
    doubtful |= lexer.end > numberEnd;
    if (!lexer.spaced && length > 1 && out[length - 1] == '-') {
      int before = out[length - 2] == ' ' ? length - 3 : length - 2;
      length -= before >= 0 && "([,=<>".indexOf(out[before]) >= 0 ? 1 : 0;
    }
    literal(lexer);
  }

  private void literal(SqlLexer lexer) {
    space(lexer);
    literalAt = length;
    out[length++] = '?';
  }

  private void symbol(SqlLexer lexer) {
    if (lexer.isNumber()) {
      number(lexer);
    } else if (lexer.is(',')) {
      dropRepeat();
      space(lexer);
      markComma(length);
      out[length++] = ',';
    } else if (lexer.is('(') || lexer.is('[')) {
      copy(lexer);
      depth++;
      markComma(0);
    } else if (lexer.is(')') || lexer.is(']')) {
      dropRepeat();
      copy(lexer);
      depth = Math.max(0, depth - 1);
      dropRepeat();
    } else if (lexer.is(';')) {
      dropRepeat();
      copy(lexer);
      depth = 0;
      markComma(0);
      kind = Kind.UNKNOWN;
    } else {
      copy(lexer);
      kind = kind == Kind.SET && lexer.is('=') ? Kind.SETTING_VALUES : kind;
    }
  }

  private void markComma(int at) {
    if (depth < MAX_DEPTH) {
      commas[depth] = at;
    }
  }

  /** Removes the list's last item, if it holds a literal and equals the item before it. */
  private void dropRepeat() {
    int comma = depth < MAX_DEPTH ? commas[depth] : 0;
    if (comma == 0 || literalAt < comma) {
      return;
    }
    int from = out[comma + 1] == ' ' ? comma + 2 : comma + 1;
    int earlier = comma - (length - from);
    if (earlier > 0
        && beginsItem(earlier)
        && Arrays.equals(out, earlier, comma, out, from, length)) {
      literalAt -= length - comma;
      length = comma;
      markComma(0);
    }
  }

  private boolean beginsItem(int at) {
    int before = out[at - 1] == ' ' && at > 1 ? out[at - 2] : out[at - 1];
    return before == '('
        || before == '['
        || before == ','
        || ((out[at - 1] == ' ' || out[at] == '(') && Character.isLetter(before));
  }

  private void end() {
    dropRepeat();
    while (length > 0 && (out[length - 1] == ';' || out[length - 1] == ' ')) {
      length--;
    }
    markComma(0);
  }

  private void copy(SqlLexer lexer) {
    space(lexer);
    length += lexer.copyTo(out, length);
  }

  private void space(SqlLexer lexer) {
    if (lexer.spaced && length > 0) {
      out[length++] = ' ';
    }
  }
}
