package io.pgfleet.node;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import io.pgfleet.fixture.Pooler;
import io.pgfleet.fixture.Script;
import io.pgfleet.fixture.Wire;
import java.net.ConnectException;
import java.time.Duration;
import org.junit.jupiter.api.Test;

/** A drain that waits for applications' pools to retire their connections. */
class PatientDrainIT {
  @Test
  void aClientGoesOnlyAtItsPoolsTestAndTheNodeExitsWithTheLast() {
    try (Pooler node =
            Pooler.serving("postgres", "[pgfleet]\ndrain_patience = 3600\ndrain_timeout = 0.2");
        Wire tested = Wire.open(node, "app");
        Wire untested = Wire.open(node, "app")) {
      node.console("DRAIN");
      await().during(Duration.ofSeconds(1)).until(() -> tested.value("select 1").equals("1"));
      assertThatThrownBy(() -> Wire.open(node, "app")).isInstanceOf(ConnectException.class);
      assertThat(tested.query("")).containsExactly("E 57P01", "closed");
      assertThat(untested.value("select 2")).isEqualTo("2");
      untested.send(new Script().message('X'));
      assertThat(node.exitStatus()).isZero();
    }
  }

  @Test
  void theUsualDrainFollowsThePatience() {
    try (Pooler node =
            Pooler.serving("postgres", "[pgfleet]\ndrain_patience = 0.5\ndrain_timeout = 1");
        Wire idle = Wire.open(node, "app")) {
      node.console("DRAIN");
      assertThat(idle.untilClosed()).containsExactly("E 57P01", "closed");
      assertThat(node.exitStatus()).isZero();
    }
  }
}
