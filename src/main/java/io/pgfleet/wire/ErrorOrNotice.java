package io.pgfleet.wire;

import io.netty.buffer.ByteBuf;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.commons.lang3.math.NumberUtils;

/** The fields of an ErrorResponse or a NoticeResponse, kept byte for byte. */
public final class ErrorOrNotice {
  /** The code that PgBouncer gives its own errors. */
  public static final String PROTOCOL_VIOLATION = "08P01";

  /** The code of a statement that a cancel or {@code statement_timeout} has stopped. */
  public static final String QUERY_CANCELED = "57014";

  /** The code of a write in a read-only transaction. */
  public static final String READ_ONLY = "25006";

  /** The code with which a backend ends, when its server stops or an operator terminates it. */
  public static final String ADMIN_SHUTDOWN = "57P01";

  private static final char SEVERITY = 'S';
  private static final char PLAIN_SEVERITY = 'V';
  private static final char CODE = 'C';
  private static final char MESSAGE = 'M';
  private static final char DETAIL = 'D';
  private static final char ROUTINE = 'R';
  private static final char POSITION = 'P';

  private final Map<Character, String> rawFields;

  private ErrorOrNotice(Map<Character, String> rawFields) {
    this.rawFields = rawFields;
  }

  /** Returns one of the pooler's own errors, of the severity that ends the connection. */
  public static ErrorOrNotice fatal(String message) {
    return of("FATAL", PROTOCOL_VIOLATION, message);
  }

  public static ErrorOrNotice error(String code, String message) {
    return of("ERROR", code, message);
  }

  public static ErrorOrNotice of(String severity, String code, String message) {
    return new ErrorOrNotice(Map.of())
        .withSeverity(severity)
        .with(CODE, code)
        .with(MESSAGE, message);
  }

  public static ErrorOrNotice read(ByteBuf body) {
    Map<Character, String> fields = new LinkedHashMap<>();
    while (body.isReadable() && body.getByte(body.readerIndex()) != 0) {
      fields.put((char) body.readUnsignedByte(), Frames.readRaw(body));
    }
    return new ErrorOrNotice(fields);
  }

  public String code() {
    return rawFields.getOrDefault(CODE, "");
  }

  public String message() {
    return Frames.text(rawFields.getOrDefault(MESSAGE, ""));
  }

  public String severity() {
    return rawFields.getOrDefault(PLAIN_SEVERITY, rawFields.getOrDefault(SEVERITY, ""));
  }

  /** Whether the error says that a prepared statement is missing, a duplicate or stale. */
  public boolean isAboutPlan() {
    return code().equals("26000")
        || code().equals("42P05")
        || (code().equals("0A000") && routine().equals("RevalidateCachedQuery"));
  }

  public boolean isFatal() {
    return severity().equals("FATAL") || severity().equals("PANIC");
  }

  /** Whether a server sends this error when it stops. An operator can cause one of them too. */
  public boolean isOfServerGoing() {
    return severity().equals("PANIC") || (isFatal() && code().equals(ADMIN_SHUTDOWN));
  }

  /** Returns the name of the server's source function that raised the error. */
  public String routine() {
    return rawFields.getOrDefault(ROUTINE, "");
  }

  public ErrorOrNotice withSeverity(String severity) {
    return with(SEVERITY, severity).with(PLAIN_SEVERITY, severity);
  }

  public ErrorOrNotice withDetail(String detail) {
    return with(DETAIL, detail);
  }

  /** Returns the error's character position in the query, counted from 1; 0 if there is none. */
  public int position() {
    return NumberUtils.toInt(rawFields.get(POSITION));
  }

  public ErrorOrNotice withPosition(int position) {
    return with(POSITION, Integer.toString(position));
  }

  /** Names the server's source function, by which drivers tell some errors apart. */
  public ErrorOrNotice withRoutine(String routine) {
    return with(ROUTINE, routine);
  }

  /** Returns a copy with every match of the pattern replaced, in all fields. */
  public ErrorOrNotice replacing(Pattern pattern, String rawReplacement) {
    Map<Character, String> fields = new LinkedHashMap<>(rawFields);
    String literal = Matcher.quoteReplacement(rawReplacement);
    fields.replaceAll((type, raw) -> pattern.matcher(raw).replaceAll(literal));
    return new ErrorOrNotice(fields);
  }

  private ErrorOrNotice with(char type, String text) {
    Map<Character, String> fields = new LinkedHashMap<>(rawFields);
    fields.put(type, Frames.raw(text.replace('\0', ' ')));
    return new ErrorOrNotice(fields);
  }

  /** Writes a NoticeResponse if the severity is NOTICE or WARNING, and else an ErrorResponse. */
  public void write(ByteBuf out) {
    boolean notice = severity().equals("NOTICE") || severity().equals("WARNING");
    int mark = Frames.begin(out, notice ? Backend.NOTICE : Backend.ERROR);
    rawFields.forEach((type, raw) -> Frames.writeRaw(out.writeByte(type), raw));
    Frames.end(out.writeByte(0), mark);
  }

  public boolean isSyntaxError() {
    return code().equals("42601");
  }
}
