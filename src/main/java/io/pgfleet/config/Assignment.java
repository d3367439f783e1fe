package io.pgfleet.config;

/** One {@code key = value}, and the place that it came from: a file and line, or a variable. */
public record Assignment(Section section, String key, String value, String place) {
  ConfigException error(String cause) {
    return new ConfigException(place, cause);
  }

  @Override
  public String toString() {
    return place + ": " + key;
  }
}
