package io.pgfleet.config;

/** A setting or file that cannot be used. The message says where and why, and holds no secret. */
public final class ConfigException extends RuntimeException {
  private static final long serialVersionUID = 1;

  public ConfigException(String message) {
    super(message);
  }

  public ConfigException(String place, String cause) {
    super(place + ": " + cause);
  }
}
