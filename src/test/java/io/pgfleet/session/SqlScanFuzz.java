package io.pgfleet.session;

import static org.assertj.core.api.Assertions.assertThat;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import java.util.List;

/** The scan takes any text, and one scan leaves nothing behind for the next. */
public final class SqlScanFuzz {
  private static final SqlScan REUSED = new SqlScan();

  private SqlScanFuzz() {}

  public static void fuzzerTestOneInput(byte[] input) {
    for (boolean escapes : List.of(false, true)) {
      ByteBuf sql = Unpooled.wrappedBuffer(input);
      assertThat(REUSED.scan(sql, 0, input.length, escapes))
          .isEqualTo(new SqlScan().scan(sql, 0, input.length, escapes));
    }
    Plan.of(input, new byte[2], null, null).hasNoResult();
  }
}
