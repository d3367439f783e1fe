package io.pgfleet.session;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.util.Objects.requireNonNull;

import io.pgfleet.config.SessionState;
import io.pgfleet.session.internal.relay.ProtocolState;
import io.pgfleet.session.internal.relay.Residue;
import io.pgfleet.session.internal.sql.SqlFindings;
import io.pgfleet.session.internal.state.ClientState;
import io.pgfleet.session.internal.state.SettingsSql;
import io.pgfleet.session.internal.state.Suspicion;
import io.pgfleet.wire.Frames;
import java.util.Collection;
import java.util.Collections;
import java.util.EnumSet;
import java.util.HashMap;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Asks a server what a suspect transaction left behind, and brings the client's session up to date.
 */
public final class Inquest {
  /** Undoes every hazard that would need a pin. */
  public static final String CLEANING =
      "SELECT pg_catalog.pg_advisory_unlock_all(); CLOSE ALL; DISCARD TEMP";

  /** Values are in the server's encoding, in which {@link SettingsSql} writes them back. */
  private static final String SETTINGS =
      """
      (WITH known AS (SELECT name, setting, source FROM pg_catalog.pg_settings) \
      SELECT kind, name, pg_catalog.encode(pg_catalog.convert_to(setting, pg_catalog.getdatabaseencoding()), 'hex') FROM (\
      SELECT 'set' AS kind, pg_catalog.lower(name) AS name, setting FROM known WHERE source = 'session' AND name NOT IN \
      ('transaction_isolation', 'transaction_read_only', 'transaction_deferrable') UNION ALL \
      SELECT 'named', name, pg_catalog.current_setting(name, true) FROM pg_catalog.unnest(ARRAY[%s]) name \
      WHERE name NOT IN (SELECT pg_catalog.lower(name) FROM known)) found WHERE setting IS NOT NULL)""";

  /**
   * What RESET gives for the settings that the server does not list, which a role or a database may
   * have changed. It lasts to the end of our transaction, and so comes last.
   */
  private static final String DEFAULTS =
      """
      SELECT 'default', name, pg_catalog.encode(pg_catalog.convert_to(\
      COALESCE(pg_catalog.set_config(name, NULL, true), ''), pg_catalog.getdatabaseencoding()), 'hex') \
      FROM pg_catalog.unnest(ARRAY[%s]) name""";

  private static final Map<Hazard, String> QUESTIONS =
      Map.of(
          Hazard.LISTEN,
              "SELECT 'LISTEN', '', pg_catalog.encode(pg_catalog.convert_to(channel, 'UTF8'), 'hex') FROM pg_catalog.pg_listening_channels() channel",
          Hazard.ADVISORY_LOCK,
              "(SELECT 'ADVISORY_LOCK', pg_catalog.concat_ws(' ', classid, objid, objsubid), '' FROM pg_catalog.pg_locks WHERE locktype = 'advisory' AND pid = pg_catalog.pg_backend_pid() LIMIT 1000)",
          Hazard.TEMP_TABLE,
              "SELECT 'TEMP_TABLE', '', '' WHERE EXISTS (SELECT FROM pg_catalog.pg_depend WHERE refclassid = 'pg_catalog.pg_namespace'::pg_catalog.regclass AND refobjid = pg_catalog.pg_my_temp_schema())",
          Hazard.HELD_CURSOR,
              "(SELECT 'HELD_CURSOR', pg_catalog.encode(pg_catalog.convert_to(name, pg_catalog.getdatabaseencoding()), 'hex'), '' FROM pg_catalog.pg_cursors WHERE is_holdable LIMIT 1000)");

  /**
   * What was found.
   *
   * @param used the kinds of state that the transaction added or changed
   * @param refused those of them that {@code reject} does not allow, which are still on the server
   * @param channels what the client listens to, if that may have changed
   * @param owesReady whether the client's ReadyForQuery was kept back
   */
  public record Verdict(
      Set<Hazard> used, Set<Hazard> refused, @Nullable Set<String> channels, boolean owesReady) {}

  private final ProtocolState protocol;
  private final Suspicion suspicion;
  private final ClientState session;
  private final Set<Hazard> asked;
  private final Map<String, Map<String, String>> found = new HashMap<>();
  private final @Nullable Errand errand;

  Inquest(ProtocolState protocol) {
    this.protocol = protocol;
    suspicion = protocol.suspicion;
    session = protocol.session;
    String sql =
        suspicion.suspects.stream()
            .map(
                hazard ->
                    hazard == Hazard.SET
                        ? SETTINGS.formatted(
                            names(
                                Stream.concat(
                                    session.parameters.values().keySet().stream(),
                                    suspicion.settings.stream())))
                        : QUESTIONS.get(hazard))
            .filter(Objects::nonNull)
            .collect(Collectors.joining(" UNION ALL "));
    asked = Set.copyOf(suspicion.suspects);
    List<String> statements =
        asked.contains(Hazard.SET)
            ? List.of(sql, DEFAULTS.formatted(names(session.startup.values().keySet().stream())))
            : List.of(sql);
    errand = sql.isEmpty() ? null : new Errand();
    if (errand != null) {
      protocol.sendQueries(statements, errand);
    }
  }

  /**
   * The settings that the server does not list: the identity, and those that applications make up.
   */
  private static String names(Stream<String> settings) {
    return Stream.concat(
            Stream.of(SettingsSql.AUTHORIZATION, SettingsSql.ROLE),
            settings.filter(name -> name.contains(".")))
        .distinct()
        .map(SettingsSql::literal)
        .collect(Collectors.joining(", "));
  }

  /** Null if there is nothing to ask. */
  public @Nullable Errand errand() {
    return errand;
  }

  /** To be called once the errand has succeeded. */
  public Verdict conclude() {
    for (List<@Nullable String> row :
        errand == null ? List.<List<@Nullable String>>of() : errand.rows()) {
      String value = new String(HexFormat.of().parseHex(requireNonNull(row.get(2))), ISO_8859_1);
      found
          .computeIfAbsent(requireNonNull(row.get(0)), kind -> new HashMap<>())
          .put("".equals(row.get(1)) ? value : requireNonNull(row.get(1)), value);
    }
    Set<Hazard> used = EnumSet.noneOf(Hazard.class);
    Set<Hazard> present = EnumSet.noneOf(Hazard.class);
    Stream.of(Hazard.ADVISORY_LOCK, Hazard.TEMP_TABLE, Hazard.HELD_CURSOR)
        .filter(hazard -> found.containsKey(hazard.name()))
        .forEach(present::add);
    if (suspicion.suspects.contains(Hazard.SET)
        && settings(
            found.getOrDefault("set", Map.of()),
            found.getOrDefault("named", Map.of()),
            found.getOrDefault("default", Map.of()))) {
      used.add(Hazard.SET);
    }
    if (suspicion.hidesSettings
        || (session.pins.contains(Hazard.SET) && !suspicion.resets.contains(SqlFindings.ALL))) {
      present.add(Hazard.SET);
    }
    if (suspicion.hidesSettings || suspicion.unread) {
      protocol.residue.add(Residue.UNKNOWN_SETTINGS);
    }
    if (suspicion.suspects.contains(Hazard.PREPARE) && !suspicion.unread) {
      used.add(Hazard.PREPARE);
    }
    if (suspicion.suspects.contains(Hazard.SEQUENCE_VALUE)) {
      used.add(Hazard.SEQUENCE_VALUE);
    }
    Set<String> channels =
        suspicion.suspects.contains(Hazard.LISTEN)
            ? channels(found.getOrDefault(Hazard.LISTEN.name(), Map.of()).keySet(), used)
            : null;
    present.stream().filter(hazard -> !session.pins.contains(hazard)).forEach(used::add);
    session.pins = present.stream().filter(this::pins).collect(Collectors.toUnmodifiableSet());
    session.weigh();
    present.remove(Hazard.SET);
    Verdict verdict =
        new Verdict(
            protocol.terms.followsSql() ? used : Set.of(),
            protocol.terms.state() == SessionState.REJECT ? present : Set.of(),
            channels,
            protocol.turn().holdsReady());
    suspicion.clear();
    return verdict;
  }

  private boolean pins(Hazard hazard) {
    return switch (protocol.terms.state()) {
      case PRESERVE -> true;
      case TRACK -> hazard == Hazard.ADVISORY_LOCK || hazard == Hazard.HELD_CURSOR;
      case REJECT, OFF -> false;
    };
  }

  /**
   * Says whether they have changed. RESET means the server's default there, and the startup value
   * to the client.
   */
  private boolean settings(
      Map<String, String> set, Map<String, String> named, Map<String, String> defaults) {
    Map<String, String> values = new HashMap<>(named);
    values.remove(SettingsSql.AUTHORIZATION, protocol.parameters.loginUser());
    if (!values.containsKey(SettingsSql.AUTHORIZATION)) {
      // Taking on an authorization drops the role, so beside one even the default must be set.
      values.remove(SettingsSql.ROLE, defaults.get(SettingsSql.ROLE));
    }
    values.putAll(set);
    protocol.parameters.assume(Parameters.of(values));
    Map<String, String> restored = new HashMap<>(session.startup.values());
    restored
        .keySet()
        .removeIf(
            name ->
                named.containsKey(name)
                    ? !named.get(name).equals(defaults.get(name)) || !mayBeReset(name)
                    : set.containsKey(name)
                        || (protocol.parameters.isReported(name) && !mayBeReset(name)));
    session.parameters = protocol.parameters.tracked().with(restored);
    return !session.parameters.equals(suspicion.before);
  }

  /** A setting that has the server's default may as well have been given that value. */
  private boolean mayBeReset(String name) {
    boolean identity = name.equals(SettingsSql.ROLE) || name.equals(SettingsSql.AUTHORIZATION);
    return suspicion.resets.contains(name)
        || (!identity && suspicion.resets.contains(SqlFindings.ALL));
  }

  private @Nullable Set<String> channels(Set<String> raw, Set<Hazard> used) {
    Set<String> before = session.channels;
    boolean subscribed = !before.isEmpty() || !session.expected.isEmpty();
    session.channels =
        Collections.unmodifiableSet(raw.stream().map(Frames::text).collect(Collectors.toSet()));
    session.expectNoChannels(false);
    if (!raw.isEmpty()) {
      protocol.residue.add(Residue.CHANNELS);
    }
    if (!before.containsAll(session.channels)) {
      used.add(Hazard.LISTEN);
    }
    return subscribed || !raw.isEmpty() ? session.channels : null;
  }

  /** One command for each channel, in plain ASCII. */
  public static String commands(String verb, Collection<String> channels) {
    return channels.stream()
        .map(
            channel ->
                channel
                    .codePoints()
                    .mapToObj(
                        c ->
                            c < 128 && Character.isLetterOrDigit(c)
                                ? Character.toString(c)
                                : "\\+%06X".formatted(c))
                    .collect(Collectors.joining("", verb + " U&\"", "\";")))
        .collect(Collectors.joining());
  }
}
