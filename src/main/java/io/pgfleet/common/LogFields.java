package io.pgfleet.common;

import java.util.Map;

/**
 * A log argument that adds fields to a JSON log line. {@link #fields} is called on the thread that
 * logs, and only under {@code log_format = json}.
 */
public interface LogFields {
  Map<String, String> fields();

  /** Returns an argument that prints as {@code value} and also adds it as a JSON field. */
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
