package io.pgfleet.config;

/** One {@code key = value}, and the place that it came from: a file and line, or a variable. */
public record Assignment(Section section, String key, String value, String place) {
  boolean isGlobal() {
    return section.isGlobal();
  }

  /** Whether a push sends this assignment. Unknown keys are sent, so that the push is refused. */
  public boolean isShared() {
    return !isGlobal()
        || Settings.global(key).filter(setting -> setting.is(Setting.Trait.NODE)).isEmpty();
  }

  public boolean sameKey(Assignment other) {
    return Entry.keyOf(this).equals(Entry.keyOf(other));
  }

  ConfigException error(String cause) {
    return new ConfigException(place, cause);
  }

  @Override
  public String toString() {
    return place + ": " + key;
  }
}
