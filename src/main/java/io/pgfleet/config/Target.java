package io.pgfleet.config;

/** The values of {@code target_session_attrs}, which are libpq's. */
public enum Target {
  ANY,
  READ_WRITE,
  READ_ONLY,
  PRIMARY,
  STANDBY,
  PREFER_STANDBY;

  /** Whether a server in this state matches the target. For prefer-standby, only a standby does. */
  public boolean fits(boolean standby, boolean readOnly) {
    return switch (this) {
      case ANY -> true;
      case READ_WRITE -> !standby && !readOnly;
      case READ_ONLY -> standby || readOnly;
      case PRIMARY -> !standby;
      case STANDBY, PREFER_STANDBY -> standby;
    };
  }

  public boolean writes() {
    return this == READ_WRITE || this == PRIMARY;
  }
}
