package io.pgfleet.cli;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNullElse;

import io.pgfleet.config.Database;
import java.net.InetAddress;
import java.net.URLDecoder;
import java.net.URLEncoder;
import java.net.UnknownHostException;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.apache.commons.lang3.StringUtils;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine;

/**
 * A URL in libpq's form. A host that starts with a slash is the folder of a Unix socket.
 *
 * @param options the URL's remaining parameters, including the user and the password
 */
record ConsoleUrl(String host, String port, String database, Map<String, String> options) {
  private static final Pattern FORM =
      Pattern.compile(
          "postgres(?:ql)?://(?:([^:@/]*)(?::([^@/]*))?@)?([^/?]*?)(?::(\\d+))?(?:/([^?]*))?(?:\\?(.*))?");

  static ConsoleUrl parse(String url) {
    Matcher parts = FORM.matcher(url);
    if (!parts.matches()) {
      throw usage("--to takes a URL such as postgresql://admin@host:6432/pgbouncer");
    }
    Map<String, String> given = new HashMap<>();
    List<String> names = List.of("user", "password", "host", "port", "dbname");
    for (int i = 0; i < names.size(); i++) {
      put(given, names.get(i), parts.group(i + 1));
    }
    for (String option : StringUtils.split(requireNonNullElse(parts.group(6), ""), '&')) {
      put(given, StringUtils.substringBefore(option, '='), StringUtils.substringAfter(option, '='));
    }
    return new ConsoleUrl(
        requireNonNullElse(given.remove("host"), "localhost"),
        requireNonNullElse(given.remove("port"), "6432"),
        requireNonNullElse(given.remove("dbname"), Database.CONSOLE),
        given);
  }

  private static void put(Map<String, String> given, String name, @Nullable String escaped) {
    try {
      if (escaped != null && !escaped.isEmpty()) {
        given.put(name, URLDecoder.decode(escaped.replace("+", "%2B"), UTF_8));
      }
    } catch (IllegalArgumentException e) {
      // The exception's message is left out, since it could quote the password.
      throw usage("--to: write a % in a user or a password as %25");
    }
  }

  private static CommandLine.ParameterException usage(String message) {
    return new CommandLine.ParameterException(new CommandLine(new Push()), message);
  }

  /** Returns the path of the Unix socket, or null for a TCP host. */
  @Nullable Path socket() {
    return host.startsWith("/") ? Path.of(host, ".s.PGSQL." + port) : null;
  }

  /** Returns the JDBC URL. A socket's host is localhost, as libpq matches it in {@code .pgpass}. */
  String jdbc() {
    return "jdbc:postgresql://%s:%s/%s"
        .formatted(socket() == null ? host : "localhost", port, URLEncoder.encode(database, UTF_8));
  }

  /** Whether the URL names a Unix socket or only loopback addresses. */
  boolean isLocal() {
    try {
      return socket() != null
          || Stream.of(InetAddress.getAllByName(host)).allMatch(InetAddress::isLoopbackAddress);
    } catch (UnknownHostException e) {
      return false;
    }
  }

  @Override
  public String toString() {
    Path socket = socket();
    return socket == null ? host + ":" + port : socket.toString();
  }
}
