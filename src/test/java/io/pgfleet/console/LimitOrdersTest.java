package io.pgfleet.console;

import static org.assertj.core.api.Assertions.assertThat;

import io.pgfleet.stats.QueryId;
import io.pgfleet.stats.QueryLimit;
import io.vertx.core.json.JsonObject;
import java.util.Map;
import org.junit.jupiter.api.Test;

class LimitOrdersTest {
  private static final QueryId ID = new QueryId(-7);
  private static final QueryLimit.Terms BLOCK = new QueryLimit.Terms(0, 0, "admin@a");

  private final LimitOrders one = new LimitOrders();
  private final LimitOrders other = new LimitOrders();

  private void exchange() {
    one.merge(new JsonObject(other.json().encode()));
    other.merge(new JsonObject(one.json().encode()));
  }

  @Test
  void anEndFromANodeWithASlowClockOutlivesASplit() {
    one.give(ID, BLOCK, 9000);
    exchange();
    assertThat(other.inForce(1000)).isEqualTo(Map.of(ID, BLOCK));
    other.end(ID, "admin@b", 1000);
    exchange();
    assertThat(one.inForce(9000)).isEmpty();
    assertThat(other.inForce(1000)).isEmpty();
  }

  @Test
  void twoOrdersOfOneMomentEndAsOne() {
    one.give(ID, BLOCK, 1000);
    other.give(ID, new QueryLimit.Terms(5, 0, "admin@b"), 1000);
    exchange();
    assertThat(one.inForce(1000)).hasSize(1).isEqualTo(other.inForce(1000));
  }
}
