package io.pgfleet.endpoint;

/**
 * What a health check found at one address.
 *
 * @param timeline the primary's timeline, or 0 for a standby or if the server withholds it
 * @param missing the names of the capabilities that the server withholds, separated by commas
 */
public record HealthResult(
    State state, boolean standby, boolean readOnly, String system, long timeline, String missing) {
  static final HealthResult NONE = new HealthResult(State.UNASKED, false, false, "", 0, "");

  /** How the last check ended. */
  public enum State {
    UNASKED,
    UP,
    /** The server is running but refused the login or the check, so its last role still stands. */
    REFUSING,
    DOWN
  }

  HealthResult withState(State other) {
    return new HealthResult(other, standby, readOnly, system, timeline, missing);
  }

  /** Whether the server is running and its role is known. */
  public boolean isHealthy() {
    return (state == State.UP || state == State.REFUSING) && !system.isEmpty();
  }

  public String role() {
    return system.isEmpty() ? "unknown" : standby ? "standby" : "primary";
  }
}
