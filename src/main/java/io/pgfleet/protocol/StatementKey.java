package io.pgfleet.protocol;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufUtil;
import io.pgfleet.common.Interner;
import io.pgfleet.memory.SharedBytes;
import io.pgfleet.parameters.Parameters;
import io.pgfleet.sql.SqlLexer;
import io.pgfleet.sql.SqlScan;
import io.pgfleet.sql.TransactionTime;
import io.pgfleet.wire.Frames;
import io.pgfleet.wire.Frontend;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * What makes two prepared statements interchangeable: the text, the parameter types, the columns of
 * the result, and the parameters under which the text was read.
 */
final class StatementKey {
  private static final Interner<StatementKey> SHARED = new Interner<>();
  private static final int OWN_BYTES = 300;

  /** The commands whose literals PostgreSQL reads when they are prepared. */
  private static final List<String> ANALYSED =
      List.of(
          "select", "values", "table", "with", "insert", "update", "delete", "merge", "prepare",
          "explain", "declare", "call");

  private static final List<String> WITH_ROWS =
      List.of("select", "values", "table", "with", "show", "explain", "fetch", "execute", "call");

  /** The statement's text, without its terminating zero byte. */
  final byte[] text;

  /** The count and the type OIDs, as both Parse and ParameterDescription carry them. */
  final byte[] types;

  /** The result's columns. They are empty without a result, and null until described. */
  final byte @Nullable [] columns;

  /** The parameters under which clients share the statement, or null if it is not shared. */
  final @Nullable Parameters sharedUnder;

  /** The one copy of the text, which clients' catalogs count. */
  final StatementText sharedText;

  /**
   * The memory that the key takes beside its text. This object also identifies the statement in a
   * server's cache.
   */
  final SharedBytes memory;

  private final int hash;

  /** What the text says, worked out at most once however often a client asks. */
  private @Nullable Traits traits;

  private record Traits(
      int parameters,
      boolean givesRows,
      boolean executes,
      boolean begins,
      boolean dependsOnLiteralSettings,
      boolean mentionsTime) {}

  private StatementKey(
      StatementText text,
      byte[] types,
      byte @Nullable [] columns,
      @Nullable Parameters sharedUnder) {
    sharedText = text;
    memory = new SharedBytes(OWN_BYTES + types.length + (columns == null ? 0 : columns.length));
    this.text = sharedText.bytes;
    this.types = types;
    this.columns = columns;
    this.sharedUnder = sharedUnder;
    hash =
        sharedUnder == null
            ? System.identityHashCode(this)
            : Objects.hash(
                sharedText, Arrays.hashCode(types), Arrays.hashCode(columns), sharedUnder);
  }

  static StatementKey of(
      byte[] text, byte[] types, byte @Nullable [] columns, @Nullable Parameters sharedUnder) {
    return of(StatementText.of(text), types, columns, sharedUnder);
  }

  private static StatementKey of(
      StatementText text,
      byte[] types,
      byte @Nullable [] columns,
      @Nullable Parameters sharedUnder) {
    StatementKey key = new StatementKey(text, types, columns, sharedUnder);
    return sharedUnder == null ? key : SHARED.intern(key);
  }

  /** Returns a key for the same text, with the server's description. */
  StatementKey described(byte[] foundTypes, byte[] foundColumns, @Nullable Parameters under) {
    return of(sharedText, foundTypes, foundColumns, under);
  }

  /** Returns a key for the same statement that is not shared with any other client. */
  StatementKey unshared() {
    return of(sharedText, types, columns, null);
  }

  /** Reads what follows the name in a Parse message. */
  static StatementKey parsed(ByteBuf in, int from, int to) {
    int end = Frames.terminator(in, from, to);
    Frames.atLeast(in.slice(end + 1, to - end - 1), 2);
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

  /**
   * Returns the number of parameters as the server counted them, or as the text suggests if it has
   * not been described.
   */
  int parameterCount() {
    int count = Short.toUnsignedInt(ByteBuffer.wrap(types).getShort());
    return columns == null ? Math.max(count, traits().parameters) : count;
  }

  /**
   * Whether the statement returns no rows. Without a description, that is true only if the text
   * leaves no doubt and has no parameter.
   */
  boolean hasNoResult() {
    return columns != null ? columns.length == 0 : !traits().givesRows && parameterCount() == 0;
  }

  /** Whether it might mean something else if it were prepared under other settings. */
  boolean dependsOnLiteralSettings() {
    return traits().dependsOnLiteralSettings;
  }

  boolean mentionsTransactionTime() {
    return traits().mentionsTime;
  }

  boolean beginsTransaction() {
    return traits().begins;
  }

  private Traits traits() {
    Traits known = traits;
    if (known == null) {
      known = readTraits();
      traits = known;
    }
    return known;
  }

  private Traits readTraits() {
    SqlLexer lexer = new SqlLexer();
    lexer.reset(text, 0, text.length, false);
    while (lexer.is(';')) {
      lexer.next();
    }
    boolean executes = lexer.is("execute");
    boolean analysed = lexer.is('(') || ANALYSED.stream().anyMatch(lexer::is);
    boolean rows = lexer.is('(') || WITH_ROWS.stream().anyMatch(lexer::is);
    boolean literals = IntStream.range(0, text.length).anyMatch(i -> text[i] < 0);
    int parameters = 0;
    for (; lexer.token != SqlLexer.Token.END; lexer.next()) {
      rows |= lexer.is("returning");
      literals |= lexer.token == SqlLexer.Token.STRING || lexer.is("null");
      parameters = Math.max(parameters, lexer.parameter());
    }
    return new Traits(
        parameters,
        rows,
        executes,
        SqlScan.beginsTransaction(text),
        analysed && literals,
        TransactionTime.isMentionedIn(text));
  }

  /**
   * Whether the statement's result may come and go. PostgreSQL allows that for an EXECUTE, whose
   * target may be deallocated and prepared again.
   */
  boolean toleratesResult(byte[] others) {
    return traits().executes && (hasNoResult() || others.length == 0);
  }

  /** An empty statement with the same parameters, which any server prepares in any state. */
  StatementKey hollow() {
    return of(new byte[0], types, columns, null);
  }

  @Override
  public boolean equals(@Nullable Object other) {
    return this == other
        || (other instanceof StatementKey that
            && sharedUnder != null
            && hash == that.hash
            && sharedUnder.equals(that.sharedUnder)
            && Arrays.equals(text, that.text)
            && Arrays.equals(types, that.types)
            && Arrays.equals(columns, that.columns));
  }

  @Override
  public int hashCode() {
    return hash;
  }
}
