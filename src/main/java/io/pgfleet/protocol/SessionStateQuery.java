package io.pgfleet.protocol;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.util.Objects.requireNonNull;

import io.pgfleet.config.SessionState;
import io.pgfleet.parameters.SettingsSql;
import io.pgfleet.sql.SessionStateKind;
import io.pgfleet.sql.SqlFindings;
import io.pgfleet.wire.Frames;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.EnumSet;
import java.util.HashMap;
import java.util.HashSet;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.commons.lang3.EnumUtils;
import org.jspecify.annotations.Nullable;

/** Asks a server what a transaction left behind, and updates the client's session. */
public final class SessionStateQuery {
  /** Undoes every kind of state that would need a pin. */
  public static final String CLEANING =
      "SELECT pg_catalog.pg_advisory_unlock_all(); CLOSE ALL; DISCARD TEMP";

  static final String TIMEOUT = "statement_timeout";

  /**
   * Values are in the server's encoding, in which {@link SettingsSql} writes them back. The
   * settings that our own transaction changes are left out.
   */
  private static final String SETTINGS =
      """
      (WITH known AS (SELECT name, setting, source, context FROM pg_catalog.pg_settings), \
      changed AS (SELECT * FROM known WHERE source = 'session' AND name NOT IN \
      ('transaction_isolation', 'transaction_read_only', 'transaction_deferrable', 'statement_timeout')) \
      SELECT kind, name, pg_catalog.encode(pg_catalog.convert_to(setting, pg_catalog.getdatabaseencoding()), 'hex') FROM (\
      SELECT 'set' AS kind, pg_catalog.lower(name) AS name, setting FROM changed UNION ALL \
      SELECT 'privileged', name, '' FROM changed WHERE context <> 'user' UNION ALL \
      SELECT 'named', name, pg_catalog.current_setting(name, true) FROM pg_catalog.unnest(ARRAY[%s]) name \
      WHERE name NOT IN (SELECT pg_catalog.lower(name) FROM known)) found WHERE setting IS NOT NULL)""";

  /**
   * What RESET gives for the settings that the server does not list, which a role or a database may
   * have changed. They are reset to the end of our transaction, and so this comes last.
   */
  private static final String DEFAULTS =
      """
      SELECT 'default', name, pg_catalog.encode(pg_catalog.convert_to(\
      COALESCE(pg_catalog.current_setting(name, true), ''), pg_catalog.getdatabaseencoding()), 'hex') \
      FROM pg_catalog.unnest(ARRAY[%s]) name""";

  private static final Map<SessionStateKind, String> QUESTIONS =
      Map.of(
          SessionStateKind.PREPARE,
          "SELECT 'PREPARE', '', pg_catalog.encode(pg_catalog.convert_to(name, pg_catalog.pg_client_encoding()), 'hex') FROM pg_catalog.pg_prepared_statements WHERE from_sql",
          SessionStateKind.LISTEN,
          "SELECT 'LISTEN', '', pg_catalog.encode(pg_catalog.convert_to(channel, 'UTF8'), 'hex') FROM pg_catalog.pg_listening_channels() channel",
          SessionStateKind.ADVISORY_LOCK,
          "(SELECT 'ADVISORY_LOCK', pg_catalog.concat_ws(' ', classid, objid, objsubid), '' FROM pg_catalog.pg_locks WHERE locktype = 'advisory' AND pid = pg_catalog.pg_backend_pid() LIMIT 1000)",
          SessionStateKind.TEMP_TABLE,
          "(SELECT 'TEMP_TABLE', objid::pg_catalog.text, '' FROM pg_catalog.pg_depend WHERE refclassid = 'pg_catalog.pg_namespace'::pg_catalog.regclass AND refobjid = pg_catalog.pg_my_temp_schema() LIMIT 1000)",
          SessionStateKind.HELD_CURSOR,
          "(SELECT 'HELD_CURSOR', pg_catalog.encode(pg_catalog.convert_to(name, pg_catalog.getdatabaseencoding()), 'hex'), '' FROM pg_catalog.pg_cursors WHERE is_holdable LIMIT 1000)");

  /**
   * What was found.
   *
   * @param used the kinds of state that the transaction added or changed
   * @param refused those of them that {@code reject} does not allow, which are still on the server
   * @param channels what the client listens to, if that may have changed
   * @param owesReady whether the client's ReadyForQuery was kept back
   */
  public record Result(
      Set<SessionStateKind> used,
      Set<SessionStateKind> refused,
      @Nullable Set<String> channels,
      boolean owesReady) {}

  private final ProtocolState protocol;
  private final PossibleStateChanges changes;
  private final ClientSession session;
  private final Set<SessionStateKind> asked;
  private final Map<String, Map<String, String>> found = new HashMap<>();
  private final @Nullable InternalQuery internalQuery;
  private boolean needsTrial;

  SessionStateQuery(ProtocolState protocol) {
    this.protocol = protocol;
    changes = protocol.possibleChanges();
    session = protocol.session();
    asked =
        changes.suspects.stream()
            .filter(SessionStateKind.DETECTABLE::contains)
            .collect(Collectors.toUnmodifiableSet());
    internalQuery = asked.isEmpty() ? null : new InternalQuery();
    if (internalQuery != null) {
      protocol.sendTransaction(statements(), internalQuery);
    }
  }

  /** The client's statement_timeout is read first, and then kept from stopping the rest. */
  private List<String> statements() {
    List<String> statements = new ArrayList<>();
    statements.add("SHOW " + TIMEOUT);
    statements.add("SET LOCAL " + TIMEOUT + " = 0");
    statements.add(
        asked.stream()
            .sorted()
            .map(kind -> kind == SessionStateKind.SET ? settingsQuestion() : QUESTIONS.get(kind))
            .collect(Collectors.joining(" UNION ALL ")));
    if (asked.contains(SessionStateKind.SET)) {
      List<String> unlisted =
          Stream.concat(
                  Stream.of(SettingsSql.AUTHORIZATION)
                      .filter(name -> session.startup().get(name) != null),
                  Stream.concat(
                      Stream.of(SettingsSql.ROLE), custom(session.startup().values().keySet())))
              .toList();
      unlisted.forEach(
          name -> statements.add(SettingsSql.assignment(name, null, true, protocol.parameters())));
      statements.add(DEFAULTS.formatted(literals(unlisted.stream())));
      statements.add("SET LOCAL " + TIMEOUT + " TO DEFAULT");
      statements.add("SHOW " + TIMEOUT);
    }
    return statements;
  }

  /**
   * Builds the query for settings. It names the role and the custom settings one by one, because
   * the server does not list them.
   */
  private String settingsQuestion() {
    return SETTINGS.formatted(
        literals(
            Stream.of(
                    Stream.of(SettingsSql.AUTHORIZATION, SettingsSql.ROLE),
                    custom(session.parameters().values().keySet()),
                    custom(changes.settings))
                .flatMap(names -> names)));
  }

  private static Stream<String> custom(Set<String> settings) {
    return settings.stream().filter(name -> name.contains("."));
  }

  private static String literals(Stream<String> names) {
    return names.distinct().map(SettingsSql::literal).collect(Collectors.joining(", "));
  }

  /** Returns the query to send, or null if there is nothing to ask. */
  public @Nullable InternalQuery internalQuery() {
    return internalQuery;
  }

  /** Reads the server's answer. If the server could not answer, the client is pinned. */
  public Result conclude() {
    boolean failed = internalQuery != null && internalQuery.error() != null;
    Result result;
    if (failed && !protocol.replies().hasDiscardedLast()) {
      result = pinForLackOfAnswer();
    } else {
      if (internalQuery != null && !failed) {
        internalQuery.rows().forEach(this::read);
      }
      result = judge();
    }
    session.updateMemoryCharge();
    changes.clear();
    return result;
  }

  private void read(List<@Nullable String> row) {
    if (row.size() == 1) {
      boolean first = !found("named").containsKey(TIMEOUT);
      found(first ? "named" : "default").put(TIMEOUT, requireNonNull(row.get(0)));
      return;
    }
    String kind = requireNonNull(row.get(0));
    String value = new String(HexFormat.of().parseHex(requireNonNull(row.get(2))), ISO_8859_1);
    String name = "".equals(row.get(1)) ? value : requireNonNull(row.get(1));
    boolean pinning =
        EnumUtils.isValidEnum(SessionStateKind.class, kind)
            && !kind.equals(SessionStateKind.LISTEN.name());
    if (pinning && !protocol.isLinked()) {
      protocol.connectQueryState().add(kind + " " + name);
    } else if (!pinning || !protocol.connectQueryState().contains(kind + " " + name)) {
      found(kind).put(name, value);
    }
  }

  private Map<String, String> found(String kind) {
    return found.computeIfAbsent(kind, same -> new HashMap<>());
  }

  private Result pinForLackOfAnswer() {
    Set<SessionStateKind> pins = new HashSet<>(session.pins);
    changes.suspects.stream()
        .filter(kind -> kind != SessionStateKind.SEQUENCE_VALUE)
        .forEach(pins::add);
    Set<SessionStateKind> used = new HashSet<>(pins);
    used.removeAll(session.pins);
    boolean expected = !session.expected.isEmpty();
    session.expectNoChannels(false);
    if (protocol.settings().followsSql() && protocol.isLinked()) {
      session.pins = Set.copyOf(pins);
      session.settings.setIncomplete(
          session.settings.isIncomplete() || asked.contains(SessionStateKind.SET));
      protocol.scrub().require();
    }
    return new Result(
        protocol.settings().followsSql() ? used : Set.of(),
        Set.of(),
        expected ? session.channels : null,
        protocol.progress().holdsReady());
  }

  private Result judge() {
    Set<SessionStateKind> used = EnumSet.noneOf(SessionStateKind.class);
    if (asked.contains(SessionStateKind.SET)) {
      session.settings.found(
          protocol.parameters(),
          found("set"),
          found("named"),
          found("default"),
          changes::mayHaveReset);
      if (!session.parameters().equals(changes.before)) {
        used.add(SessionStateKind.SET);
        needsTrial = !found("privileged").isEmpty() && protocol.settings().followsSql();
      }
    }
    if (!found(SessionStateKind.PREPARE.name()).isEmpty()) {
      used.add(SessionStateKind.PREPARE);
    }
    if (changes.suspects.contains(SessionStateKind.SEQUENCE_VALUE)) {
      used.add(SessionStateKind.SEQUENCE_VALUE);
    }
    Set<String> channels =
        asked.contains(SessionStateKind.LISTEN)
            ? channels(found(SessionStateKind.LISTEN.name()).keySet(), used)
            : null;
    Set<SessionStateKind> present = immovable();
    present.stream().filter(kind -> !session.pins.contains(kind)).forEach(used::add);
    session.pins = present.stream().filter(this::pins).collect(Collectors.toUnmodifiableSet());
    if (!present.isEmpty() && protocol.settings().followsSql()) {
      protocol.scrub().require();
    }
    boolean rejects = protocol.settings().state() == SessionState.REJECT;
    session.settings.setIncomplete(session.settings.isIncomplete() && !rejects);
    session.hasTemporaries =
        asked.contains(SessionStateKind.TEMP_TABLE)
            ? present.contains(SessionStateKind.TEMP_TABLE) && !rejects
            : session.hasTemporaries;
    return new Result(
        protocol.settings().followsSql() ? used : Set.of(),
        rejects ? present : Set.of(),
        channels,
        protocol.progress().holdsReady());
  }

  /** The kinds of the client's state that cannot follow it to another connection. */
  private Set<SessionStateKind> immovable() {
    Set<SessionStateKind> present = EnumSet.noneOf(SessionStateKind.class);
    Stream.of(
            SessionStateKind.ADVISORY_LOCK,
            SessionStateKind.TEMP_TABLE,
            SessionStateKind.HELD_CURSOR)
        .filter(kind -> !found(kind.name()).isEmpty())
        .forEach(present::add);
    Stream.concat(changes.suspects.stream(), session.pins.stream())
        .filter(SessionStateKind::isPermanent)
        .forEach(present::add);
    if (!found(SessionStateKind.PREPARE.name()).keySet().stream()
        .allMatch(protocol.placer()::isPlaced)) {
      present.add(SessionStateKind.PREPARE);
    }
    session.settings.setIncomplete(
        changes.hidesSettings
            || (session.settings.isIncomplete() && !changes.resets.contains(SqlFindings.ALL)));
    boolean pinnedByTrial =
        session.pins.contains(SessionStateKind.SET) && !found("privileged").isEmpty();
    boolean unasked =
        session.pins.contains(SessionStateKind.SET) && !asked.contains(SessionStateKind.SET);
    if (session.settings.isIncomplete() || unasked || (pinnedByTrial && !needsTrial)) {
      present.add(SessionStateKind.SET);
    }
    return present;
  }

  private boolean pins(SessionStateKind kind) {
    return switch (protocol.settings().state()) {
      case PRESERVE -> true;
      case TRACK -> kind != SessionStateKind.TEMP_TABLE;
      case REJECT, OFF -> false;
    };
  }

  /**
   * Whether the client has a setting that only some roles may change. It may have set that through
   * a function or a role, in a way that the node cannot repeat on another connection.
   */
  public boolean needsTrial() {
    return needsTrial && !session.pins.contains(SessionStateKind.SET);
  }

  /** Pins the client, whose settings could not be applied on another connection. */
  public void pinSettings() {
    session.pins =
        Stream.concat(session.pins.stream(), Stream.of(SessionStateKind.SET))
            .collect(Collectors.toUnmodifiableSet());
    protocol.scrub().require();
  }

  private @Nullable Set<String> channels(Set<String> raw, Set<SessionStateKind> used) {
    Set<String> before = session.channels;
    boolean subscribed = !before.isEmpty() || !session.expected.isEmpty();
    session.channels =
        Collections.unmodifiableSet(raw.stream().map(Frames::text).collect(Collectors.toSet()));
    session.expectNoChannels(false);
    if (!raw.isEmpty()) {
      protocol.leftovers().add(LeftoverState.CHANNELS);
    }
    if (!before.containsAll(session.channels)) {
      used.add(SessionStateKind.LISTEN);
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
