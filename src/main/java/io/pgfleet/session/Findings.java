package io.pgfleet.session;

import java.util.EnumSet;
import java.util.List;
import java.util.Set;

/**
 * What a scan of some SQL found.
 *
 * @param commands those that name a prepared statement, in order
 * @param dropsAll whether it may deallocate every statement
 * @param suspects what it may leave behind in the session
 * @param settings the names of the settings that it may change
 * @param resets those that it may reset, or {@link #ALL}
 * @param settingParameters the numbers of the bound values that are such names
 * @param hidesSettings whether it may change a setting whose name the scan could not see
 */
record Findings(
    List<Command> commands,
    boolean dropsAll,
    Set<Hazard> suspects,
    Set<String> settings,
    Set<String> resets,
    Set<Integer> settingParameters,
    boolean hidesSettings) {
  static final String ALL = "all";
  static final Findings NONE =
      new Findings(List.of(), false, Set.of(), Set.of(), Set.of(), Set.of(), false);

  /** For text too long to scan. */
  static final Findings UNREAD =
      new Findings(
          List.of(), true, EnumSet.allOf(Hazard.class), Set.of(), Set.of(), Set.of(), false);

  enum Verb {
    PREPARE,
    EXECUTE,
    DEALLOCATE
  }

  /** The text is that of a whole PREPARE command, as a raw string. */
  record Command(Verb verb, Name name, String text) {}

  boolean changesStatements() {
    return dropsAll
        || (!commands.isEmpty()
            && commands.stream().anyMatch(command -> command.verb != Verb.EXECUTE));
  }

  Findings with(List<Command> others, boolean dropping) {
    return new Findings(
        others, dropping, suspects, settings, resets, settingParameters, hidesSettings);
  }
}
