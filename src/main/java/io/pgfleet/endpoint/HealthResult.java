package io.pgfleet.endpoint;

/**
 * What a health check found at one address.
 *
 * @param timeline 0 for a standby, and where the server does not tell it
 * @param missing what the server withholds from the health role, in words
 */
public record HealthResult(
    State state, boolean standby, boolean readOnly, String system, long timeline, String missing) {
  static final HealthResult NONE = new HealthResult(State.UNASKED, false, false, "", 0);

  /** How the last check ended. */
  public enum State {
    UNASKED,
    UP,
    /** The server answered and refused our login, so what it said last still stands. */
    REFUSING,
    DOWN
  }

  public HealthResult(
      State state, boolean standby, boolean readOnly, String system, long timeline) {
    this(state, standby, readOnly, system, timeline, "");
  }

  HealthResult in(State other) {
    return new HealthResult(other, standby, readOnly, system, timeline, missing);
  }

  /** Whether it is running, and its role is known. */
  public boolean isHealthy() {
    return (state == State.UP || state == State.REFUSING) && !system.isEmpty();
  }

  public String role() {
    return system.isEmpty() ? "unknown" : standby ? "standby" : "primary";
  }
}
