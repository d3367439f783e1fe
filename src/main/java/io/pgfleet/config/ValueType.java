package io.pgfleet.config;

import io.pgfleet.common.IpNetwork;
import java.math.BigDecimal;
import java.time.Duration;
import java.util.List;
import java.util.Locale;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.commons.lang3.StringUtils;

/**
 * How the text of a setting becomes a value, and back.
 *
 * @param expected what a valid text looks like, for errors and the reference page
 * @param parser throws {@link IllegalArgumentException} or {@link ArithmeticException} on bad text
 */
public record ValueType<T>(
    String expected, Function<String, T> parser, Function<T, String> printer) {
  /** The value of {@code connection_budget = auto}. */
  public static final int AUTO = -1;

  static final ValueType<String> TEXT = new ValueType<>("text", text -> text, text -> text);
  static final ValueType<Integer> COUNT = range(0, Integer.MAX_VALUE);
  static final ValueType<Integer> PORT = range(1, 65_535);
  static final ValueType<List<Integer>> PORTS =
      listOf("a port from 1 to 65535 for each host", PORT.parser);
  static final ValueType<Long> BYTES =
      new ValueType<>(
          "a number of bytes", text -> within(Long.decode(text), 1, 0xFFFFFFFFL), String::valueOf);
  static final ValueType<Boolean> FLAG =
      new ValueType<>("0 or 1", ValueType::flag, on -> on ? "1" : "0");
  static final ValueType<Boolean> SWITCH =
      new ValueType<>("on or off", ValueType::flag, on -> on ? "on" : "off");
  static final ValueType<Duration> SECONDS =
      new ValueType<>("seconds", ValueType::seconds, ValueType::printSeconds);
  static final ValueType<List<String>> LIST = listOf("a comma-separated list", item -> item);
  static final ValueType<List<String>> HOSTS =
      new ValueType<>(LIST.expected, ValueType::hosts, LIST.printer);
  static final ValueType<Integer> BUDGET =
      new ValueType<>(
          "a whole number or auto",
          text -> text.equalsIgnoreCase("auto") ? AUTO : range(0, 262_143).parser.apply(text),
          slots -> slots == AUTO ? "auto" : slots.toString());
  static final ValueType<List<HostPort>> ADDRESSES = listOf("host:port", HostPort::parse);

  static final ValueType<List<IpNetwork>> NETWORKS =
      listOf("a list of addresses or networks, such as 10.0.0.0/24", IpNetwork::parse);

  /** This exceeds any real timeout, yet can be added to a nanosecond time without overflow. */
  static final double MAX_SECONDS = 4e9;

  /** Returns a type for whole numbers, which as in C may be written in octal or hexadecimal. */
  static ValueType<Integer> range(int min, int max) {
    String expected =
        max == Integer.MAX_VALUE && min == 0
            ? "a whole number"
            : "a whole number from " + min + " to " + max;
    return new ValueType<>(
        expected, text -> (int) within(Long.decode(text), min, max), String::valueOf);
  }

  /** One of an enum's constants, each spelled in lower case with hyphens. */
  static <E extends Enum<E>> ValueType<E> choice(Class<E> type) {
    return new ValueType<>(
        Stream.of(type.getEnumConstants()).map(ValueType::spell).collect(Collectors.joining(", ")),
        text -> Enum.valueOf(type, text.toUpperCase(Locale.ROOT).replace('-', '_')),
        ValueType::spell);
  }

  /** An enum's constant as a configuration file spells it. */
  public static String spell(Enum<?> constant) {
    return constant.name().toLowerCase(Locale.ROOT).replace('_', '-');
  }

  private static <T> ValueType<List<T>> listOf(String expected, Function<String, T> item) {
    return new ValueType<>(
        expected,
        text -> list(text).stream().map(item).toList(),
        list -> StringUtils.join(list, ','));
  }

  private static long within(long value, long min, long max) {
    if (value < min || value > max) {
      throw new IllegalArgumentException();
    }
    return value;
  }

  private static boolean flag(String text) {
    return switch (text.toLowerCase(Locale.ROOT)) {
      case "on", "true", "yes" -> true;
      case "off", "false", "no" -> false;
      default -> Integer.decode(text) != 0;
    };
  }

  private static Duration seconds(String text) {
    double seconds = new BigDecimal(text).doubleValue();
    if (seconds < 0 || seconds > MAX_SECONDS) {
      throw new IllegalArgumentException();
    }
    return Duration.ofNanos(Math.round(seconds * 1e6) * 1000);
  }

  private static String printSeconds(Duration time) {
    return BigDecimal.valueOf(time.toNanos(), 9).stripTrailingZeros().toPlainString();
  }

  /** Splits a host list at commas and spaces, but keeps the spaces in a socket's folder. */
  private static List<String> hosts(String text) {
    return Stream.of(text.split(","))
        .map(String::strip)
        .flatMap(host -> host.matches("[/@].*") ? Stream.of(host) : list(host).stream())
        .toList();
  }

  private static List<String> list(String text) {
    return Stream.of(text.split("[,\\s]+")).filter(item -> !item.isEmpty()).toList();
  }
}
