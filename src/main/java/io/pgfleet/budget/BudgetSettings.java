package io.pgfleet.budget;

import java.time.Duration;

/**
 * What the settings say about one server.
 *
 * @param fixed the smallest budget given as a number; 0 for none
 * @param auto whether one of its databases says {@code auto}
 * @param fenced whether there is a health login and the fence is on
 * @param paused whether all of its databases are paused
 */
public record BudgetSettings(
    int fixed, boolean auto, int direct, boolean fenced, Duration interval, boolean paused) {
  public static final BudgetSettings NONE =
      new BudgetSettings(0, false, 0, false, Duration.ofSeconds(1), false);

  public boolean limited() {
    return fixed > 0 || auto;
  }
}
