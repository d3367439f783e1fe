package io.pgfleet.endpoint;

import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.api.Test;

class ReplayLagTest {
  private final ReplayLag lag = new ReplayLag();

  private long at(long time, long written, long replayed, long commitAge) {
    return lag.measure(written, replayed, commitAge, time, time);
  }

  @Test
  void aQuietPrimaryLeavesNoLagNorDoesTheFirstWriteAfterIt() {
    assertThat(at(0, 100, 100, 5000)).isZero();
    assertThat(at(10, 200, 100, 5010)).isZero();
    assertThat(at(20, 200, 200, 0)).isZero();
  }

  @Test
  void itIsTheAgeOfTheOldestPositionThatIsLacked() {
    at(0, 100, 100, 0);
    at(10, 200, 100, 0);
    assertThat(at(20, 300, 100, 0)).isEqualTo(10);
    assertThat(at(50, 300, 200, 0)).isEqualTo(30);
  }

  @Test
  void oneThatWasBehindFromTheStartIsAsOldAsItsLastCommit() {
    assertThat(at(0, 900, 100, 5000)).isEqualTo(5000);
  }

  @Test
  void oneThatHasMadeUpHalfOfALongStallIsStillFarBehind() {
    for (long time = 0; time < 10_000; time++) {
      at(time, 2 * time + 1, 1, 0);
    }
    assertThat(at(10_000, 20_001, 10_000, 0)).isBetween(5000L, 10_000L);
  }

  @Test
  void aRecordThatIsHalfFlushedIsNotLacked() {
    at(0, 8192 * 100, 8192 * 100 - 48, 0);
    assertThat(at(50, 8192 * 100, 8192 * 100 - 48, 0)).isZero();
  }
}
