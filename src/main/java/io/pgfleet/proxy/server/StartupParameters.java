package io.pgfleet.proxy.server;

import static java.util.Objects.requireNonNullElse;

import io.pgfleet.config.Config;
import io.pgfleet.config.Database;
import io.pgfleet.config.SessionState;
import io.pgfleet.config.Settings;
import io.pgfleet.parameters.ServerParameters;
import io.pgfleet.wire.Frames;
import io.pgfleet.wire.ProtocolException;
import io.pgfleet.wire.StartupPacket;
import java.util.Collection;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.function.BiConsumer;
import java.util.function.Predicate;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/**
 * What a client asked for in its startup message.
 *
 * @param parameters raw values by lower-case name
 * @param options for a replication client, its {@code options} as they came
 * @param extensions the protocol options that it named, none of which we know
 */
public record StartupParameters(
    String user,
    String database,
    Replication replication,
    Map<String, String> parameters,
    String options,
    List<String> extensions,
    boolean longKey) {
  private static final int MAX_NAME_BYTES = 127;

  /** PostgreSQL keeps this many bytes of a name. */
  private static final int SIGNIFICANT_NAME_BYTES = 63;

  /**
   * The startup keys that are not settings. In any other spelling, PostgreSQL takes them for
   * unknown settings.
   */
  private static final Pattern RESERVED =
      Pattern.compile("(?s)user|database|replication|options|_pq_\\..*");

  private static final Pattern OPTION =
      Pattern.compile(
          "(?s)\\G\\s*(?:-c\\s*|--)((?:\\\\[^=]|[^\\s\\\\=])++)\\\\?=((?:\\\\.?|[^\\s\\\\])*+)\\s*");

  /**
   * The one reading of the message, by which the client is both authenticated and routed.
   *
   * @param listed whether a user is in {@code auth_file}
   */
  public static StartupParameters read(
      StartupPacket.Startup startup, Config config, Predicate<String> listed, String address) {
    Map<String, String> given = new LinkedHashMap<>(startup.parameters());
    String rawUser = requireNonNullElse(given.remove("user"), "");
    String user = name(rawUser, "username", listed);
    if (user.isEmpty()) {
      throw new ProtocolException("no username supplied");
    }
    String rawDatabase = requireNonNullElse(given.remove("database"), "");
    String database =
        name(
            rawDatabase.isEmpty() ? rawUser : rawDatabase,
            "database name",
            name -> hasOwnEntry(config, name));
    Replication asked = Replication.of(requireNonNullElse(given.remove("replication"), "off"));
    // The console is what it is, whatever else the client says of itself.
    Replication replication = database.equals(Database.CONSOLE) ? Replication.NONE : asked;
    String options = requireNonNullElse(given.remove("options"), "");
    List<String> extensions =
        given.keySet().stream().filter(name -> name.startsWith("_pq_.")).toList();
    extensions.forEach(given::remove);
    Map<String, String> parameters = new HashMap<>();
    Database entry = config.database(database);
    boolean any = entry == null || config.get(Settings.SESSION_STATE, entry) != SessionState.OFF;
    if (replication == Replication.NONE) {
      readOptions(options, (name, value) -> take(name, value, true, any, config, parameters));
    }
    given.forEach((name, value) -> take(name, value, false, any, config, parameters));
    if (config.get(Settings.APPLICATION_NAME_ADD_HOST)) {
      parameters.put(
          "application_name", parameters.getOrDefault("application_name", "app") + " - " + address);
    }
    return new StartupParameters(
        user,
        database,
        replication,
        parameters,
        options,
        extensions,
        startup.version() >= StartupPacket.PROTOCOL_3_2);
  }

  public String application() {
    return Frames.text(parameters.getOrDefault("application_name", ""));
  }

  public boolean replicates() {
    return replication != Replication.NONE;
  }

  /** Returns about how much heap the parameters take. */
  public long bytes() {
    return options.length()
        + Stream.of(parameters.keySet(), parameters.values(), extensions)
            .flatMap(Collection::stream)
            .mapToLong(text -> 60 + text.length())
            .sum();
  }

  private static boolean hasOwnEntry(Config config, String name) {
    Database entry = config.database(name);
    return entry != null && !entry.automatic();
  }

  /**
   * A name that the configuration does not have is cut as PostgreSQL would cut it, or one with a
   * tail would pass the rules for the name that it then becomes.
   */
  private static String name(String raw, String what, Predicate<String> configured) {
    if (raw.length() > MAX_NAME_BYTES) {
      throw new ProtocolException(what + " too long");
    }
    String kept =
        raw.length() <= SIGNIFICANT_NAME_BYTES || configured.test(Frames.text(raw))
            ? raw
            : raw.substring(0, SIGNIFICANT_NAME_BYTES);
    if (!Frames.raw(Frames.text(kept)).equals(kept)) {
      throw new ProtocolException("the " + what + " is not UTF-8");
    }
    return Frames.text(kept);
  }

  private static void readOptions(String options, BiConsumer<String, String> take) {
    Matcher option = OPTION.matcher(options);
    int end = 0;
    while (option.find()) {
      take.accept(unescape(option.group(1)).replace('-', '_'), unescape(option.group(2)));
      end = option.end();
    }
    if (!options.substring(end).isBlank()) {
      throw new ProtocolException(
          "unsupported options startup parameter: only '-c config=val' and '--config=val' are allowed");
    }
  }

  private static String unescape(String text) {
    return text.replaceAll("(?s)\\\\(.?)", "$1");
  }

  private static void take(
      String rawName,
      String value,
      boolean inOptions,
      boolean any,
      Config config,
      Map<String, String> parameters) {
    String name = rawName.toLowerCase(Locale.ROOT);
    List<String> listed = config.get(Settings.IGNORE_STARTUP_PARAMETERS);
    if (listed.stream().anyMatch(name::equalsIgnoreCase)) {
      return;
    }
    boolean ignored = inOptions && listed.stream().anyMatch("options"::equalsIgnoreCase);
    if (!RESERVED.matcher(name).matches()
        && ((any && !ignored) || ServerParameters.canFollow(name, config))) {
      parameters.put(name, value);
    } else if (!ignored) {
      throw new ProtocolException(
          "unsupported startup parameter"
              + (inOptions ? " in options: " : ": ")
              + Frames.text(rawName));
    }
  }
}
