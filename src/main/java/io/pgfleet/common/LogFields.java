package io.pgfleet.common;

import java.util.Map;

/**
 * An argument of a log line that has fields to add to a JSON log. They are asked for on the thread
 * that logs, and only under {@code log_format = json}.
 */
public interface LogFields {
  Map<String, String> fields();

  /** A value that stands in the line's text as it is, and is a field too. */
  static LogFields of(String name, String value) {
    return new LogFields() {
      @Override
      public Map<String, String> fields() {
        return Map.of(name, value);
      }

      @Override
      public String toString() {
        return value;
      }
    };
  }
}
