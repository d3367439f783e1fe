package io.pgfleet.console;

import static org.assertj.core.api.Assertions.assertThat;

import io.pgfleet.console.Problem.Kind;
import java.time.Duration;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class ProblemLogTest {
  private final ProblemLog log = new ProblemLog();

  private List<Long> since(long now, Problem... problems) {
    log.see(List.of(problems), now);
    return log.rows().stream().map(row -> row.getLong("since_ms")).toList();
  }

  @Test
  void aProblemMustLastThroughItsGraceAndThenOutlivesAShortCalm() {
    Problem waiting = Problem.warning(Kind.WAITING, "app/alice", "").after(Duration.ofSeconds(3));
    assertThat(since(0, waiting)).isEmpty();
    assertThat(since(1000)).isEmpty();
    assertThat(since(3000, waiting)).isEmpty();
    assertThat(since(6000, waiting)).containsExactly(3000L);
    assertThat(since(8000)).containsExactly(3000L);
    assertThat(since(9001)).isEmpty();
  }

  @Test
  void thosePastTheLimitAreCounted() {
    log.see(
        IntStream.range(0, ProblemLog.MAX_OF_A_KIND + 7)
            .mapToObj(i -> Problem.error(Kind.LOGIN_FAILING, "db" + i, ""))
            .toList(),
        0);
    assertThat(log.rows())
        .hasSize(ProblemLog.MAX_OF_A_KIND + 1)
        .last()
        .asString()
        .contains("7 more of the kind login_failing");
  }
}
