package io.pgfleet.session;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufUtil;
import io.pgfleet.wire.Frames;
import io.pgfleet.wire.Frontend;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.Objects;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * What makes two prepared statements interchangeable: the text, the parameter types, the columns of
 * the result, and the parameters under which the text was read.
 */
final class Plan {
  private static final Interner<Plan> SHARED = new Interner<>();

  /** Without its terminator. */
  final byte[] text;

  /** The count and the type OIDs, as both Parse and ParameterDescription carry them. */
  final byte[] types;

  /** Empty for no result; null if the server has not described it. */
  final byte @Nullable [] columns;

  /** Null for a plan that is one client's alone. */
  final @Nullable Parameters dialect;

  /** The one copy of the text, which clients' catalogs count. */
  final Text shared;

  private final int hash;

  private Plan(byte[] text, byte[] types, byte @Nullable [] columns, @Nullable Parameters dialect) {
    shared = Text.of(text);
    this.text = shared.bytes;
    this.types = types;
    this.columns = columns;
    this.dialect = dialect;
    hash =
        dialect == null
            ? System.identityHashCode(this)
            : Objects.hash(shared, Arrays.hashCode(types), Arrays.hashCode(columns), dialect);
  }

  static Plan of(
      byte[] text, byte[] types, byte @Nullable [] columns, @Nullable Parameters dialect) {
    Plan plan = new Plan(text, types, columns, dialect);
    return dialect == null ? plan : SHARED.intern(plan);
  }

  /** Reads what follows the name in a Parse message. */
  static Plan parsed(ByteBuf in, int from, int to) {
    int end = Frames.terminator(in, from, to);
    return of(
        ByteBufUtil.getBytes(in, from, end - from),
        ByteBufUtil.getBytes(in, end + 1, to - end - 1),
        null,
        null);
  }

  void writeParse(ByteBuf out, String rawName) {
    int mark = Frames.begin(out, Frontend.PARSE);
    Frames.writeRaw(out, rawName);
    Frames.end(out.writeBytes(text).writeByte(0).writeBytes(types), mark);
  }

  /** As the server counted them; if it has not described the plan, as the text suggests. */
  int parameterCount() {
    int count = Short.toUnsignedInt(ByteBuffer.wrap(types).getShort());
    SqlLexer lexer = new SqlLexer();
    for (lexer.reset(text, 0, text.length, false);
        columns == null && lexer.token != SqlLexer.Token.END;
        lexer.next()) {
      count = Math.max(count, lexer.parameter());
    }
    return count;
  }

  /** Without a description, true only where the text leaves no doubt and there is no parameter. */
  boolean hasNoResult() {
    if (columns != null) {
      return columns.length == 0;
    }
    SqlLexer lexer = new SqlLexer();
    lexer.reset(text, 0, text.length, false);
    while (lexer.is(';')) {
      lexer.next();
    }
    boolean rows =
        lexer.is('(')
            || Stream.of(
                    "select", "values", "table", "with", "show", "explain", "fetch", "execute",
                    "call")
                .anyMatch(lexer::is);
    for (; lexer.token != SqlLexer.Token.END; lexer.next()) {
      rows |= lexer.is("returning");
    }
    return !rows && parameterCount() == 0;
  }

  /**
   * PostgreSQL lets an EXECUTE gain or lose its result, as the statement that it names comes and
   * goes.
   */
  boolean toleratesResult(byte[] others) {
    SqlLexer lexer = new SqlLexer();
    lexer.reset(text, 0, text.length, false);
    return lexer.is("execute") && (hasNoResult() || others.length == 0);
  }

  /** An empty statement with the same parameters, which any server prepares in any state. */
  Plan hollow() {
    return of(new byte[0], types, columns, null);
  }

  @Override
  public boolean equals(@Nullable Object other) {
    return this == other
        || (other instanceof Plan that
            && dialect != null
            && hash == that.hash
            && dialect.equals(that.dialect)
            && Arrays.equals(text, that.text)
            && Arrays.equals(types, that.types)
            && Arrays.equals(columns, that.columns));
  }

  @Override
  public int hashCode() {
    return hash;
  }
}
