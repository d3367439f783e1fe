package io.pgfleet.config;

import java.util.Objects;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** A {@code host:port} as typed. An IPv6 address is written in brackets. */
public record HostPort(String host, int port) {
  private static final Pattern FORM = Pattern.compile("(?:\\[([^]]+)]|([^:\\[\\]]+)):(\\d{1,5})");

  public static HostPort parse(String text) {
    Matcher match = FORM.matcher(text);
    if (!match.matches()) {
      throw new IllegalArgumentException();
    }
    return new HostPort(
        Objects.requireNonNullElse(match.group(1), match.group(2)),
        ValueType.PORT.parser().apply(match.group(3)));
  }

  @Override
  public String toString() {
    return (host.contains(":") ? "[" + host + "]" : host) + ":" + port;
  }
}
