package io.pgfleet.config;

/** The values of {@code log_format}. */
public enum LogFormat {
  TEXT,
  JSON
}
