package io.pgfleet.sql;

import io.pgfleet.parameters.LiteralSettings;
import io.pgfleet.parameters.SettingsSql;
import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * What a scan of some SQL found.
 *
 * @param commands the commands that name a prepared statement, in order
 * @param dropsAll whether the SQL may deallocate every statement
 * @param suspects what it may leave behind in the session
 * @param settings the names of the custom settings that it may change, and of the role if it may
 *     change that
 * @param resets the names of the settings that it may reset, or {@link #ALL}
 * @param resetStatements its statements that surely reset a setting, in order
 * @param settingParameters the numbers of the bound values that name a setting
 * @param hidesSettings whether it may change a setting whose name the scan could not see
 * @param literalSettingChanges what it does to the reading of literals, in order
 * @param channels the channels that it may listen to, as raw strings
 * @param sequenceReads its calls of {@code currval} and {@code lastval}
 * @param names what it names, where its shape does not show that; otherwise null
 */
public record SqlFindings(
    List<Command> commands,
    boolean dropsAll,
    Set<SessionStateKind> suspects,
    Set<String> settings,
    Set<String> resets,
    List<Reset> resetStatements,
    Set<Integer> settingParameters,
    boolean hidesSettings,
    List<LiteralSettings.Change> literalSettingChanges,
    Set<String> channels,
    Set<SequenceRead> sequenceReads,
    @Nullable SqlNames names) {
  public static final String ALL = "all";

  /** Far more names of one kind than a request has; the rest count as unseen. */
  public static final int MAX_NAMES = 1000;

  /** Longer than the name of any setting or channel; a longer one counts as unseen. */
  public static final int MAX_NAME_BYTES = 255;

  /** One statement names one prepared statement, but a column may be called "execute". */
  private static final int MAX_COMMANDS_OF_A_STATEMENT = 8;

  public static final SqlFindings NONE = of(Set.of(), Set.of(), false, Set.of());

  /** Suspects every kind of state about which a server can be asked. */
  public static final SqlFindings ANYTHING = suspecting(SessionStateKind.ASKABLE);

  /** For text too long to scan. */
  public static final SqlFindings UNREAD =
      ANYTHING.plus(ofSequenceRead(SequenceRead.ANY)).with(List.of(), true).withNames(SqlNames.ANY);

  /** About what it takes of the heap, and so does each thing that it has found. */
  private static final int ITEM_BYTES = 200;

  public enum Verb {
    PREPARE,
    EXECUTE,
    DEALLOCATE
  }

  /**
   * A command that names a prepared statement.
   *
   * @param text that of a whole PREPARE command, as a raw string
   * @param literalSettingChanges those that come before it in its query
   */
  public record Command(
      Verb verb,
      StatementName name,
      String text,
      List<LiteralSettings.Change> literalSettingChanges) {
    public Command(Verb verb, StatementName name) {
      this(verb, name, "", List.of());
    }
  }

  /**
   * A statement that gives a setting its default.
   *
   * @param name the setting's, or {@link #ALL}
   * @param statement how many statements come before it in its query
   * @param end the offset in the text just after its last token
   */
  public record Reset(String name, boolean local, int statement, int end) {
    public boolean covers(String setting) {
      return name.equals(setting)
          || (name.equals(ALL) && !SettingsSql.isIdentity(setting))
          || (name.equals(SettingsSql.AUTHORIZATION) && setting.equals(SettingsSql.ROLE));
    }
  }

  private static SqlFindings of(
      Set<SessionStateKind> suspects,
      Set<String> settings,
      boolean hides,
      Set<SequenceRead> reads) {
    return new SqlFindings(
        List.of(), false, suspects, settings, Set.of(), List.of(), Set.of(), hides, List.of(),
        Set.of(), reads, null);
  }

  public static SqlFindings suspecting(Set<SessionStateKind> suspects) {
    return of(suspects, Set.of(), false, Set.of());
  }

  public static SqlFindings ofSettings(Set<String> settings, boolean hides) {
    return of(Set.of(SessionStateKind.SET), settings, hides, Set.of());
  }

  /** Has the sequence values guarded, and raises no suspicion. */
  public static SqlFindings ofSequenceRead(SequenceRead read) {
    return of(Set.of(), Set.of(), false, Set.of(read));
  }

  public boolean changesStatements() {
    return dropsAll
        || (!commands.isEmpty()
            && commands.stream().anyMatch(command -> command.verb != Verb.EXECUTE));
  }

  public SqlFindings with(List<Command> others, boolean dropping) {
    return new SqlFindings(
        others,
        dropping,
        suspects,
        settings,
        resets,
        resetStatements,
        settingParameters,
        hidesSettings,
        literalSettingChanges,
        channels,
        sequenceReads,
        names);
  }

  public SqlFindings withNames(@Nullable SqlNames others) {
    return new SqlFindings(
        commands,
        dropsAll,
        suspects,
        settings,
        resets,
        resetStatements,
        settingParameters,
        hidesSettings,
        literalSettingChanges,
        channels,
        sequenceReads,
        others);
  }

  /** Adds what other code may leave behind, which this SQL may or may not run. */
  public SqlFindings plus(SqlFindings code) {
    if (code.suspects.isEmpty() && code.sequenceReads.isEmpty()) {
      return this;
    }
    return new SqlFindings(
        commands,
        dropsAll,
        union(suspects, code.suspects),
        union(settings, code.settings),
        union(resets, code.resets),
        resetStatements,
        settingParameters,
        hidesSettings
            || code.hidesSettings
            || !code.settingParameters.isEmpty()
            || settings.size() + code.settings.size() > MAX_NAMES,
        literalSettingChanges,
        union(channels, code.channels),
        union(sequenceReads, code.sequenceReads),
        names);
  }

  private static <T> Set<T> union(Set<T> some, Set<T> more) {
    return some.containsAll(more)
        ? some
        : Stream.concat(some.stream(), more.stream())
            .distinct()
            .limit(MAX_NAMES)
            .collect(Collectors.toUnmodifiableSet());
  }

  /** Leaves out what would pin a client on a mere suspicion, since no server can confirm it. */
  public SqlFindings askable(int maxSettings) {
    return of(
        suspects.stream()
            .filter(SessionStateKind.ASKABLE::contains)
            .collect(Collectors.toUnmodifiableSet()),
        settings.stream().limit(maxSettings).collect(Collectors.toUnmodifiableSet()),
        false,
        Set.of());
  }

  /** For a Parse, which the server refuses if it has several statements. */
  public SqlFindings ofOneStatement() {
    return commands.size() <= MAX_COMMANDS_OF_A_STATEMENT
        ? this
        : with(List.copyOf(commands.subList(0, MAX_COMMANDS_OF_A_STATEMENT)), dropsAll);
  }

  /** Whether the scan has found no state. {@link #dropsAll} and {@link #names} do not count. */
  public boolean isEmpty() {
    return suspects.isEmpty()
        && commands.isEmpty()
        && literalSettingChanges.isEmpty()
        && resetStatements.isEmpty()
        && sequenceReads.isEmpty();
  }

  /** About what it takes of the heap. */
  public long bytes() {
    long nameBytes = names == null ? 0 : names.bytes();
    if (isEmpty()) {
      return nameBytes;
    }
    return nameBytes
        + ITEM_BYTES
            * (1L
                + commands.size()
                + resetStatements.size()
                + settingParameters.size()
                + literalSettingChanges.size()
                + sequenceReads.size())
        + commands.stream().mapToLong(command -> command.text.length()).sum()
        + Stream.of(settings, resets, channels)
            .flatMap(Set::stream)
            .mapToLong(name -> ITEM_BYTES + name.length())
            .sum();
  }
}
