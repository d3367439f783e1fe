package io.pgfleet.cli;

import static org.assertj.core.api.Assertions.assertThat;

import io.pgfleet.fixture.Pooler;
import io.pgfleet.fixture.Shell;
import io.vertx.core.json.JsonObject;
import org.junit.jupiter.api.Test;

class PlanIT {
  @Test
  void twoInstancesOfThreePoolsOfTwentyDoNotFitTheDefaults() {
    Shell.Result plan =
        Shell.run(
            Pooler.LAUNCHER,
            "plan",
            "--instances",
            2,
            "--pools",
            3,
            "--pool-size",
            20,
            "--demand",
            100);
    assertThat(plan.status()).isOne();
    assertThat(plan.output())
        .contains(
            "87 = 100 max_connections - 3 reserved - 10 direct",
            "120 = 2 instances x 3 pools x 20 pool_size",
            "33 too many",
            "87 are served and 13 wait",
            "pool_size = 14",
            "connection_budget = 85");
    assertThat(
            new JsonObject(
                    Shell.run(
                            Pooler.LAUNCHER,
                            "plan",
                            "--instances",
                            2,
                            "--pools",
                            3,
                            "--pool-size",
                            14,
                            "--json")
                        .ok())
                .getLong("peak"))
        .isEqualTo(84);
    assertThat(Shell.run(Pooler.LAUNCHER, "plan", "--pools", -1).status()).isEqualTo(2);
  }

  @Test
  void aFileGivesThePoolsAndTheServerItsLimits() {
    Pooler node =
        new Pooler(
            Pooler.app("postgres")
                + "reserve_pool_size = 2\n[users]\nbob = pool_size=5\n[pgfleet]\nhealth_check_user = health");
    assertThat(Shell.run(Pooler.LAUNCHER, "plan", node.ini(), "--instances", 3).ok())
        .contains(
            "287 = 300 max_connections",
            "135 = 3 instances x 1 pools x 5 pool_size + 3 instances x 2 pools x 20 pool_size",
            "Peak         153");
  }
}
