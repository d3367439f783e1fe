package io.pgfleet.budget;

import static org.assertj.core.api.Assertions.assertThat;

import io.pgfleet.cli.InProcess;
import io.vertx.core.json.JsonObject;
import java.util.List;
import java.util.Random;
import org.junit.jupiter.api.Test;

class SizingTest {
  @Test
  void everySuggestionFits() {
    Random random = new Random(1);
    for (int round = 0; round < 5000; round++) {
      int nodes = 1 + random.nextInt(5);
      int pools = 1 + random.nextInt(3);
      int limit = 10 + random.nextInt(200);
      int budget = random.nextBoolean() ? 0 : random.nextInt(200);
      List<Sizing.Size> asked =
          List.of(new Sizing.Size(pools, 1 + random.nextInt(60), random.nextInt(3)));
      JsonObject report = new Sizing(nodes, asked, limit, 3, 10, budget, 0).report();
      int size = report.getInteger("fitting_pool_size");
      int smaller = report.getInteger("fitting_budget");
      assertThat(
              size == 0
                  || new Sizing(
                          nodes, List.of(new Sizing.Size(pools, size, 0)), limit, 3, 10, budget, 0)
                      .report()
                      .getBoolean("fits"))
          .as(report.encode())
          .isTrue();
      assertThat(
              smaller == 0
                  || new Sizing(nodes, asked, limit, 3, 10, smaller, 0).report().getBoolean("fits"))
          .as(report.encode())
          .isTrue();
    }
  }

  @Test
  void theCommandTakesABudget() {
    assertThat(
            InProcess.run(
                    "plan", "--instances", "3", "--pool-size", "40", "--connection-budget", "100")
                .output())
        .contains("This would fit: pool_size = 28");
  }
}
