package io.pgfleet.budget;

import java.time.Duration;

/**
 * The budget settings of one server, merged from all of the databases that use it.
 *
 * @param fixed the smallest budget that is given as a number, or 0 if there is none
 * @param auto whether any of the databases sets its budget to {@code auto}
 * @param fenced whether the fence is on and a health login is configured
 * @param paused whether all of the databases are paused
 */
public record BudgetSettings(
    int fixed, boolean auto, int direct, boolean fenced, Duration interval, boolean paused) {
  public static final BudgetSettings NONE =
      new BudgetSettings(0, false, 0, false, Duration.ofSeconds(1), false);

  public boolean limited() {
    return fixed > 0 || auto;
  }
}
