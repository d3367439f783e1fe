package io.pgfleet.fleet;

import static org.assertj.core.api.Assertions.assertThat;

import io.pgfleet.config.Line;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class BallotTest {
  private static int bytesSent(int generations) {
    List<Line> users =
        IntStream.range(0, 1000).mapToObj(n -> new Line("users:" + n, "user" + n)).toList();
    Generation.Content content =
        new Generation.Content(false, List.of(), Map.of("auth_file", users));
    History history = History.NONE;
    for (int number = 1; number <= generations; number++) {
      history =
          history.then(new Generation(number, history.hash(), "admin", 0, List.of(), content));
    }
    return new Ballot(history, 1, Map.of(), false).json(true).encode().length();
  }

  @Test
  void aPushSendsOnlyAHashForEachEarlierGeneration() {
    assertThat(bytesSent(History.KEPT) - bytesSent(1)).isLessThan(History.KEPT * 100);
  }
}
