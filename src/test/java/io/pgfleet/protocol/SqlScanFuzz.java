package io.pgfleet.protocol;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;

import io.netty.buffer.Unpooled;
import io.pgfleet.sql.SessionStateKind;
import io.pgfleet.sql.ShapeWriterTest;
import io.pgfleet.sql.SqlFindings;
import io.pgfleet.sql.SqlScan;
import java.util.List;

/**
 * The scan takes any text. Its oracle is SQL made here around the input: quoted or commented out in
 * each way that PostgreSQL has, the input hides nothing that follows it, and shows nothing itself,
 * in the shape either.
 */
public final class SqlScanFuzz {
  private static final SqlScan REUSED = new SqlScan();

  private SqlScanFuzz() {}

  public static void fuzzerTestOneInput(byte[] input) {
    String text = new String(input, ISO_8859_1);
    for (boolean escapes : List.of(false, true)) {
      assertThat(scan(REUSED, text, escapes)).isEqualTo(scan(new SqlScan(), text, escapes));
      assertThat(ShapeWriterTest.shape(text, escapes, true).length())
          .isLessThanOrEqualTo(text.length());
      for (String inert : quotings(text, escapes)) {
        assertThat(scan(REUSED, "select " + inert, escapes)).isEqualTo(SqlFindings.NONE);
        SqlFindings after = scan(REUSED, "select " + inert + "; listen bell", escapes);
        assertThat(after.suspects()).containsExactly(SessionStateKind.LISTEN);
        assertThat(after.channels()).containsExactly("bell");
        if (!inert.startsWith("\"")) {
          assertThat(ShapeWriterTest.shape("select " + inert + " as a", escapes, true))
              .isIn("select ? as a", "select as a", "");
        }
      }
    }
    StatementKey.of(input, new byte[2], null, null).hasNoResult();
  }

  private static SqlFindings scan(SqlScan scanner, String sql, boolean escapes) {
    return scanner.scan(Unpooled.wrappedBuffer(sql.getBytes(ISO_8859_1)), 0, sql.length(), escapes);
  }

  private static List<String> quotings(String text, boolean escapes) {
    String escaped = text.replace("\\", "\\\\");
    String tag = "$" + "t".repeat(text.length() + 1) + "$";
    return List.of(
        "'" + (escapes ? escaped : text).replace("'", "''") + "'",
        "E'" + escaped.replace("'", "\\'") + "'",
        "\"x" + text.replace("\"", "\"\"") + "\"",
        tag + text + tag,
        "/* /* " + text.replace("*", "* ").replace("/", "/ ") + " */ */",
        "-- " + text.replaceAll("[\r\n]", " ") + "\n");
  }
}
