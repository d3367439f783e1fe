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
 * @param suspects the kinds of state that the SQL may leave in the session
 * @param settings the custom settings that it may change, and the role if it may change that
 * @param resets the names of the settings that it may reset, or {@link #ALL}
 * @param resetStatements the statements that surely reset a setting, in order
 * @param settingParameters the numbers of the bind parameters that name a setting
 * @param hidesSettings whether it may change a setting whose name the scan could not see
 * @param literalSettingChanges its changes to the settings that affect literals, in order
 * @param channels the channels that it may listen to, as raw strings
 * @param sequenceReads its calls of {@code currval} and {@code lastval}
 * @param names the names that it mentions, if its shape does not show them; otherwise null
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

  /** The maximum names kept of each kind, far above real use. Further names count as unseen. */
  public static final int MAX_NAMES = 1000;

  /** No real setting or channel has a longer name. A longer name counts as unseen. */
  public static final int MAX_NAME_BYTES = 255;

  /** A statement names one prepared statement, but columns called "execute" add false matches. */
  private static final int MAX_COMMANDS_OF_A_STATEMENT = 8;

  public static final SqlFindings NONE = of(Set.of(), Set.of(), false, Set.of());

  /** Suspects every kind of state about which a server can be asked. */
  public static final SqlFindings ANYTHING = suspecting(SessionStateKind.DETECTABLE);

  /** The findings to assume for text that is too long to scan. */
  public static final SqlFindings UNREAD =
      ANYTHING.plus(ofSequenceRead(SequenceRead.ANY)).with(List.of(), true).withNames(SqlNames.ANY);

  /** The approximate heap size of this record, and of each item in it. */
  private static final int ITEM_BYTES = 200;

  public enum Verb {
    PREPARE,
    EXECUTE,
    DEALLOCATE
  }

  /**
   * A command that names a prepared statement.
   *
   * @param text the whole command as a raw string if it is a PREPARE; otherwise empty
   * @param literalSettingChanges the changes that come before the command in the same query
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
   * A statement that resets a setting to its default.
   *
   * @param name the setting's name, or {@link #ALL}
   * @param statement the index of the statement within its query
   * @param end the offset in the text just after the statement's last token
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

  /** Returns findings that make the node guard sequence values, but suspect no session state. */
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

  /** Adds the state that other code, which this SQL may or may not run, can leave behind. */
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

  /** Keeps only the state that a server can confirm, so that a mere guess never pins a client. */
  public SqlFindings detectableOnly(int maxSettings) {
    return of(
        suspects.stream()
            .filter(SessionStateKind.DETECTABLE::contains)
            .collect(Collectors.toUnmodifiableSet()),
        settings.stream().limit(maxSettings).collect(Collectors.toUnmodifiableSet()),
        false,
        Set.of());
  }

  /** Caps the commands kept for a Parse, since the server refuses several statements in one. */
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

  /** Returns the approximate heap size of these findings. */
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
