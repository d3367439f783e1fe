package io.pgfleet.proxy.client;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static org.assertj.core.api.Assertions.assertThat;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.pgfleet.pool.CloseReason;
import java.util.List;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class GracefulCloseTest {
  private static final long PATIENCE = MILLISECONDS.toNanos(3000);
  private final GracefulClose gracefulClose =
      new GracefulClose(CloseReason.ADMINISTRATOR_COMMAND.closeCause());

  @BeforeEach
  void choose() {
    gracefulClose.consider(0, PATIENCE, 0);
  }

  private static ByteBuf sent(char type, String body) {
    return Unpooled.buffer()
        .writeByte(type)
        .writeInt(body.length() + 4)
        .writeBytes(body.getBytes(UTF_8));
  }

  @ParameterizedTest
  @CsvSource({
    "1000, 599, true, false",
    "1000, 600, false, true",
    "2400, 19, true, false",
    "2400, 20, true, true",
    "2400, 20, false, false",
    "3000, 0, true, false"
  })
  void itSettlesForAShorterSilenceAsTimeRunsOut(
      long at, long silence, boolean ranCommand, boolean due) {
    gracefulClose.replied(ranCommand);
    gracefulClose.consider(MILLISECONDS.toNanos(at - silence), PATIENCE, MILLISECONDS.toNanos(at));
    assertThat(gracefulClose.isDue(Unpooled.EMPTY_BUFFER)).isEqualTo(due);
  }

  @Test
  void atLastAReplyWillDoUnlessMoreIsComing() {
    gracefulClose.consider(PATIENCE, PATIENCE, PATIENCE);
    gracefulClose.replied(false);
    assertThat(gracefulClose.isDue(Unpooled.EMPTY_BUFFER)).isFalse();
    gracefulClose.replied(true);
    assertThat(gracefulClose.isDue(Unpooled.EMPTY_BUFFER)).isTrue();
    assertThat(gracefulClose.isDue(sent('Q', "begin\0"))).isFalse();
    gracefulClose.closeAtNextGap();
    assertThat(gracefulClose.isDue(sent('Q', "begin\0"))).isTrue();
  }

  @Test
  void onlyAWholeEmptyQueryIsAPing() {
    assertThat(
            List.of(
                sent('Q', "\0"), sent('Q', ";\0"), sent('Q', "-- ping\0"), sent('P', "\0\0\0\0")))
        .allMatch(GracefulClose::isPing);
    assertThat(
            List.of(
                sent('Q', ""),
                sent('Q', ";"),
                sent('Q', "; select 1\0"),
                sent('P', "\0"),
                sent('P', "a\0\0\0\0"),
                sent('B', "\0\0")))
        .noneMatch(GracefulClose::isPing);
  }
}
