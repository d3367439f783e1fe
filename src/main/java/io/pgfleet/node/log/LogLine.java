package io.pgfleet.node.log;

import static java.nio.charset.StandardCharsets.UTF_8;

import ch.qos.logback.classic.Level;
import ch.qos.logback.classic.spi.ILoggingEvent;
import ch.qos.logback.classic.spi.ThrowableProxyUtil;
import io.pgfleet.common.LogFields;
import io.vertx.core.json.JsonObject;
import java.time.Instant;
import java.time.ZoneId;
import java.time.ZoneOffset;
import java.time.format.DateTimeFormatter;
import java.util.HexFormat;
import java.util.Locale;
import java.util.TreeMap;
import java.util.regex.Pattern;
import org.apache.commons.lang3.ArrayUtils;

/** One line of the log, in PgBouncer's form, in syslog's, or as JSON. */
record LogLine(Instant time, Level level, String text) {
  private static final DateTimeFormatter TIME =
      DateTimeFormatter.ofPattern("yyyy-MM-dd HH:mm:ss.SSS zzz", Locale.US)
          .withZone(ZoneId.systemDefault());
  private static final DateTimeFormatter JSON_TIME =
      DateTimeFormatter.ofPattern("yyyy-MM-dd'T'HH:mm:ss.SSSX", Locale.US).withZone(ZoneOffset.UTC);
  private static final Pattern CONTROL = Pattern.compile("[\\p{Cc}\\p{Zl}\\p{Zp}]");
  private static final int MAX_CHARACTERS = 8192;
  private static final int MAX_FIELD_CHARACTERS = 1024;
  private static final long PID = ProcessHandle.current().pid();

  static LogLine of(ILoggingEvent event) {
    String message =
        event.getFormattedMessage()
            + (event.getThrowableProxy() == null
                ? ""
                : ": " + ThrowableProxyUtil.asString(event.getThrowableProxy()));
    return new LogLine(event.getInstant(), event.getLevel(), printable(message, MAX_CHARACTERS));
  }

  /** Truncates and escapes text, so that a client cannot forge a line or control a terminal. */
  private static String printable(String text, int most) {
    return CONTROL
        .matcher(text.substring(0, Math.min(text.length(), most)))
        .replaceAll(found -> "\\\\x" + hex(found.group().charAt(0)));
  }

  private static String hex(char code) {
    return code < 256 ? HexFormat.of().toHexDigits((byte) code) : HexFormat.of().toHexDigits(code);
  }

  byte[] plain() {
    String word =
        level.equals(Level.INFO) ? "LOG" : level.equals(Level.WARN) ? "WARNING" : level.toString();
    return (TIME.format(time) + " [" + PID + "] " + word + " " + text + "\n").getBytes(UTF_8);
  }

  /**
   * Encodes an event as one flat JSON object and a newline. Logback's own JSON encoder nests the
   * fields in a list, and does not limit their length.
   */
  static byte[] json(ILoggingEvent event) {
    LogLine line = of(event);
    JsonObject object =
        new JsonObject()
            .put("time", JSON_TIME.format(line.time))
            .put("level", line.level.toString())
            .put("pid", PID)
            .put("message", line.text);
    for (Object argument : ArrayUtils.nullToEmpty(event.getArgumentArray())) {
      if (argument instanceof LogFields some) {
        new TreeMap<>(some.fields())
            .forEach((name, value) -> object.put(name, printable(value, MAX_FIELD_CHARACTERS)));
      }
    }
    return (object.encode() + "\n").getBytes(UTF_8);
  }

  byte[] syslog() {
    return syslog(level, (text + "\n").getBytes(UTF_8));
  }

  /** Prefixes a line with its severity, in the form that {@code logger --prio-prefix} reads. */
  static byte[] syslog(Level level, byte[] line) {
    int severity =
        switch (level.toInt()) {
          case Level.ERROR_INT -> 3;
          case Level.WARN_INT -> 4;
          case Level.INFO_INT -> 6;
          default -> 7;
        };
    return ArrayUtils.addAll(("<" + severity + ">").getBytes(UTF_8), line);
  }
}
