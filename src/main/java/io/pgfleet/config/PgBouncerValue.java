package io.pgfleet.config;

import java.math.BigInteger;
import java.util.List;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * Rewrites the value of a PgBouncer setting so that our parser reads it as PgBouncer would.
 * PgBouncer checks no ranges and parses numbers with C's functions, so odd values have a meaning.
 *
 * @param text the rewritten value; null if it means "not set here"
 * @param warning why the value is surely a mistake, and how to fix it
 */
record PgBouncerValue(@Nullable String text, @Nullable String warning) {
  private static final Pattern C_INTEGER =
      Pattern.compile("([+-]?)(?:0[xX](\\p{XDigit}{1,40})|(0[0-7]{0,40})|([1-9]\\d{0,40}))");
  private static final Pattern LEADING_DIGITS = Pattern.compile("\\s*([+-]?\\d{1,40})");
  private static final String NEVER = String.valueOf(ValueType.MAX_SECONDS);
  private static final String UNBOUNDED = String.valueOf(Integer.MAX_VALUE);

  /** PgBouncer or the kernel reads these as unsigned, so a negative value means no limit. */
  private static final Set<Setting<?>> NEGATIVE_IS_UNBOUNDED =
      Set.of(Settings.MAX_PREPARED_STATEMENTS, Settings.LISTEN_BACKLOG, Settings.TCP_SOCKET_BUFFER);

  private static final Set<Setting<?>> KERNEL_REFUSES_NEGATIVE =
      Set.of(
          Settings.TCP_KEEPCNT,
          Settings.TCP_KEEPIDLE,
          Settings.TCP_KEEPINTVL,
          Settings.TCP_USER_TIMEOUT);

  /**
   * Common modes whose decimal form, as SHOW CONFIG prints it, happens to look octal: 511, 504 and
   * 432. They get no warning about a missing leading zero.
   */
  private static final Set<Integer> DECIMAL_MODES = Set.of(0777, 0770, 0660);

  private static final List<String> FACILITIES =
      List.of(
          ("auth authpriv cron daemon ftp kern lpr mail news security syslog user uucp"
                  + " local0 local1 local2 local3 local4 local5 local6 local7")
              .split(" "));

  static PgBouncerValue of(Setting<?> setting, Assignment given) {
    String text = given.value();
    Object kind = setting.defaultValue();
    boolean whole = kind instanceof Number || kind instanceof Boolean;
    boolean time = setting.type().equals(ValueType.SECONDS);
    if (setting.section() == Section.PGFLEET || setting.section() == Section.APPLICATIONS) {
      return plain(text);
    } else if (!given.isGlobal() && text.matches("(?s).*\u00A0\\w+=.*")) {
      return new PgBouncerValue(
          whole || time ? inConnectionString(given, time).text : text,
          "a no-break space makes what follows it part of "
              + given.key()
              + "; write a plain space");
    } else if (!given.isGlobal()) {
      return whole || time ? inConnectionString(given, time) : plain(text);
    } else if (whole || setting.equals(Settings.QUERY_WAIT_NOTIFY)) {
      return integer(setting, text);
    } else if (time) {
      return seconds(text);
    } else if (setting.equals(Settings.SYSLOG_FACILITY)
        && FACILITIES.stream().noneMatch(text::equalsIgnoreCase)) {
      return new PgBouncerValue(
          "daemon",
          "syslog_facility counts as daemon; write daemon, auth, authpriv, user, or local0 to local7");
    }
    return plain(text);
  }

  /** Wraps a peer's number into the range that fits in a cancel key. */
  static int peerId(int given) {
    return (given - 1) % Settings.MAX_PEER_ID + 1;
  }

  private static PgBouncerValue plain(Object value) {
    return new PgBouncerValue(value.toString(), null);
  }

  /**
   * Parses like {@code atoi}: decimal, up to the first other character. Text without digits stays
   * an error, since PgBouncer would read it as 0, which lifts a limit.
   */
  private static PgBouncerValue inConnectionString(Assignment given, boolean time) {
    Matcher digits = LEADING_DIGITS.matcher(given.value());
    boolean fraction = time && given.value().matches("\\.\\d+");
    if (!fraction && !digits.lookingAt()) {
      return plain(given.value());
    }
    BigInteger written = fraction ? BigInteger.ZERO : new BigInteger(digits.group(1));
    int value = narrow(written);
    // The warning omits the rest of the value, which after a stray comma can be a password.
    String warning =
        fraction || digits.end() < given.value().length() || written.bitLength() > 31
            ? "%1$s takes a decimal whole number here, and counts as %2$d; write %1$s=%2$d, or the number that is meant"
                .formatted(given.key(), value)
            : null;
    return new PgBouncerValue(value >= 0 ? String.valueOf(value) : time ? NEVER : null, warning);
  }

  /** Parses like {@code strtol}, and then truncates the result to 32 bits as PgBouncer does. */
  private static PgBouncerValue integer(Setting<?> setting, String text) {
    Matcher number = C_INTEGER.matcher(text);
    if (!number.matches()) {
      return plain(text);
    }
    int radix = number.group(2) != null ? 16 : number.group(3) != null ? 8 : 10;
    String digits = number.group(1) + number.group(radix == 16 ? 2 : radix == 8 ? 3 : 4);
    BigInteger written = new BigInteger(digits, radix);
    int value = narrow(written);
    if (setting.equals(Settings.UNIX_SOCKET_MODE)) {
      return mode(text, value);
    }
    PgBouncerValue meant = meaning(setting, value);
    if (written.bitLength() > (setting.equals(Settings.MAX_PACKET_SIZE) ? 32 : 31)) {
      return new PgBouncerValue(
          meant.text,
          "%s = %s does not fit in 32 bits, and counts as %s; write at most %s"
              .formatted(setting, text, meant.text, UNBOUNDED));
    } else if (radix == 8 && value > 7) {
      return new PgBouncerValue(
          meant.text,
          "%s = %s is octal, and counts as %d; write %s"
              .formatted(setting, text, value, new BigInteger(digits)));
    }
    return meant;
  }

  private static int narrow(BigInteger written) {
    return written.bitLength() < 64 ? written.intValue() : written.signum() > 0 ? -1 : 0;
  }

  private static PgBouncerValue meaning(Setting<?> setting, int value) {
    if (setting.equals(Settings.MAX_PACKET_SIZE)) {
      return plain(Integer.toUnsignedLong(value));
    } else if (setting.equals(Settings.MAX_CLIENT_CONN) && value <= 0) {
      return new PgBouncerValue(
          "0", "max_client_conn = " + value + " lets no client in; write a positive number");
    } else if (setting.equals(Settings.STATS_PERIOD)) {
      return value > 0
          ? plain(Math.min(value, Settings.MAX_STATS_PERIOD))
          : new PgBouncerValue(
              String.valueOf(Settings.MAX_STATS_PERIOD),
              "stats_period = "
                  + value
                  + " stops the averages; for a quiet log write log_stats = 0");
    } else if (setting.equals(Settings.SCRAM_ITERATIONS)
        && (value < 1 || value > Settings.MAX_SCRAM_ITERATIONS)) {
      Object used = value < 1 ? setting.defaultValue() : Settings.MAX_SCRAM_ITERATIONS;
      return new PgBouncerValue(
          used.toString(), setting + " counts as " + used + "; write " + setting.type().expected());
    } else if (setting.equals(Settings.PEER_ID) && value > Settings.MAX_PEER_ID) {
      return new PgBouncerValue(
          String.valueOf(peerId(value)),
          "peer_id counts as %d; number the peers from 1 to %d"
              .formatted(peerId(value), Settings.MAX_PEER_ID));
    } else if (value >= 0 || setting.defaultValue() instanceof Boolean) {
      return plain(value);
    } else if (KERNEL_REFUSES_NEGATIVE.contains(setting)) {
      return new PgBouncerValue(
          "0", setting + " cannot be negative; for the system's default write 0");
    }
    return plain(NEGATIVE_IS_UNBOUNDED.contains(setting) ? UNBOUNDED : "0");
  }

  private static PgBouncerValue mode(String text, int value) {
    int mode = value & Settings.MAX_SOCKET_MODE;
    return new PgBouncerValue(
        String.valueOf(mode),
        text.matches("[1-7][0-7]{2,3}") && !DECIMAL_MODES.contains(value)
            ? "unix_socket_mode = %1$s is decimal, and gives mode 0%2$o; write 0%1$s"
                .formatted(text, mode)
            : null);
  }

  /** Parses like {@code strtod}. An infinite or huge time is capped at one that never expires. */
  private static PgBouncerValue seconds(String text) {
    double seconds;
    if (text.matches("(?i)\\+?(inf|infinity|nan)")) {
      return plain(NEVER);
    } else if (text.matches("(?i)\\+?0x(\\p{XDigit}+\\.?\\p{XDigit}*)(p[+-]?\\d+)?")) {
      seconds = Double.parseDouble(text.matches("(?i).*p.*") ? text : text + "p0");
    } else if (text.matches("\\+?(\\d++\\.?\\d*+|\\.\\d++)([eE][+-]?\\d+)?")) {
      seconds = Double.parseDouble(text);
    } else {
      return plain(text);
    }
    return plain(Math.min(seconds, ValueType.MAX_SECONDS));
  }
}
