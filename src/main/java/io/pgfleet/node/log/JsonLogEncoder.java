package io.pgfleet.node.log;

import static java.nio.charset.StandardCharsets.UTF_8;

import ch.qos.logback.classic.spi.ILoggingEvent;
import ch.qos.logback.core.encoder.EncoderBase;
import io.pgfleet.common.LogFields;
import io.vertx.core.json.JsonObject;
import java.time.ZoneOffset;
import java.time.format.DateTimeFormatter;
import java.util.Locale;
import java.util.Objects;
import java.util.TreeMap;

/**
 * Encodes an event as one flat JSON object and a newline. Logback's own JSON encoder nests the
 * fields in a list, and does not limit their length.
 */
final class JsonLogEncoder extends EncoderBase<ILoggingEvent> {
  private static final int MAX_FIELD_CHARACTERS = 1024;
  private static final long PID = ProcessHandle.current().pid();
  private static final DateTimeFormatter TIME =
      DateTimeFormatter.ofPattern("yyyy-MM-dd'T'HH:mm:ss.SSSX", Locale.US).withZone(ZoneOffset.UTC);

  @Override
  public byte[] encode(ILoggingEvent event) {
    LogLine line = LogLine.of(event);
    JsonObject object =
        new JsonObject()
            .put("time", TIME.format(line.time()))
            .put("level", line.level().toString())
            .put("pid", PID)
            .put("message", line.text());
    for (Object argument : Objects.requireNonNullElse(event.getArgumentArray(), new Object[0])) {
      if (argument instanceof LogFields some) {
        new TreeMap<>(some.fields())
            .forEach(
                (name, value) -> object.put(name, LogLine.printable(value, MAX_FIELD_CHARACTERS)));
      }
    }
    return (object.encode() + "\n").getBytes(UTF_8);
  }

  @Override
  public byte[] headerBytes() {
    return new byte[0];
  }

  @Override
  public byte[] footerBytes() {
    return new byte[0];
  }
}
