package io.pgfleet.console;

import static org.assertj.core.api.Assertions.assertThat;

import io.pgfleet.config.Target;
import io.pgfleet.endpoint.HealthResult;
import io.pgfleet.pool.DatabaseServers;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class ServerProblemsTest {
  private static final HealthResult PRIMARY =
      new HealthResult(HealthResult.State.UP, false, false, "1", 1, "");
  private static final HealthResult STANDBY =
      new HealthResult(HealthResult.State.UP, true, true, "1", 0, "");
  private static final HealthResult DOWN =
      new HealthResult(HealthResult.State.DOWN, false, false, "1", 1, "");

  private final ServerProblems problems = new ServerProblems();

  private List<String> find(HealthResult a, HealthResult b, Duration lagOfB, String... used) {
    List<DatabaseServers.Server> servers =
        List.of(
            new DatabaseServers.Server("a", a, false, null, null),
            new DatabaseServers.Server("b", b, false, lagOfB, null));
    return problems
        .find(
            Stream.of("app", "other")
                .map(
                    name ->
                        new DatabaseServers(
                            name, Target.PRIMARY, servers, used.length == 0, List.of(used)))
                .toList(),
            Map.of("a", a, "b", b),
            server -> "refused",
            0)
        .stream()
        .map(problem -> problem.severity() + " " + problem.kind() + " " + problem.subject())
        .toList();
  }

  @Test
  void aFailoverIsAnErrorUntilItHasSucceededAndAWarningUntilTheOldPrimaryFollows() {
    assertThat(find(PRIMARY, STANDBY, null, "a")).isEmpty();
    assertThat(find(DOWN, STANDBY, null))
        .containsExactly("ERROR NO_PRIMARY a,b", "ERROR SERVER_DOWN a");
    assertThat(find(DOWN, PRIMARY, null, "b")).containsExactly("WARNING FAILED_OVER a");
    assertThat(find(STANDBY, PRIMARY, null, "b")).isEmpty();
    assertThat(find(DOWN, PRIMARY, null, "b")).containsExactly("WARNING SERVER_DOWN a");
  }

  @Test
  void aStandbyThatIsMinutesBehindIsAWarning() {
    assertThat(find(PRIMARY, STANDBY, Duration.ofSeconds(1), "a")).isEmpty();
    assertThat(find(PRIMARY, STANDBY, Duration.ofMinutes(2), "a"))
        .containsExactly("WARNING STANDBY b");
  }
}
