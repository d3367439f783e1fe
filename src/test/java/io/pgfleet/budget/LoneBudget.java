package io.pgfleet.budget;

import io.pgfleet.endpoint.Health;
import io.vertx.core.Future;
import java.util.List;

/** The budget of a node that has no fleet, and that reviews only when its pools plan. */
public final class LoneBudget implements ClaimExchange {
  private LoneBudget() {}

  public static Budget of(Budget.Clock clock, Health health) {
    return new Budget(1, clock, new LoneBudget(), health::lease);
  }

  @Override
  public void post(List<Claim> own) {}

  @Override
  public Future<List<Claim>> postThenRead(List<Claim> own) {
    return Future.succeededFuture(List.of());
  }

  @Override
  public List<Claim> others() {
    return List.of();
  }

  @Override
  public int missing() {
    return 0;
  }
}
