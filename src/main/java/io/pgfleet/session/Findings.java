package io.pgfleet.session;

import java.util.EnumSet;
import java.util.List;
import java.util.Set;
import java.util.stream.Stream;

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
 * @param dialectChanges what it does to the reading of literals, in order
 * @param channels those that it may listen to, as raw strings
 * @param sequenceReads its calls of {@code currval} and {@code lastval}
 */
record Findings(
    List<Command> commands,
    boolean dropsAll,
    Set<Hazard> suspects,
    Set<String> settings,
    Set<String> resets,
    Set<Integer> settingParameters,
    boolean hidesSettings,
    List<Dialect.Change> dialectChanges,
    Set<String> channels,
    Set<SequenceRead> sequenceReads) {
  static final String ALL = "all";

  /** Far more names of one kind than a request has; the rest count as unseen. */
  static final int MOST_NAMES = 1000;

  static final Findings NONE = suspecting(Set.of(), false, Set.of());

  /** For text too long to scan. */
  static final Findings UNREAD =
      suspecting(
          EnumSet.complementOf(EnumSet.of(Hazard.SEQUENCE_VALUE)), true, Set.of(SequenceRead.ANY));

  /** About what it takes of the heap, and what each thing found does. */
  private static final int ITEM_BYTES = 200;

  enum Verb {
    PREPARE,
    EXECUTE,
    DEALLOCATE
  }

  /**
   * @param text that of a whole PREPARE command, as a raw string
   * @param dialectChanges those that come before it in its query
   */
  record Command(Verb verb, Name name, String text, List<Dialect.Change> dialectChanges) {
    Command(Verb verb, Name name) {
      this(verb, name, "", List.of());
    }
  }

  private static Findings suspecting(
      Set<Hazard> suspects, boolean dropsAll, Set<SequenceRead> reads) {
    return new Findings(
        List.of(), dropsAll, suspects, Set.of(), Set.of(), Set.of(), false, List.of(), Set.of(),
        reads);
  }

  boolean changesStatements() {
    return dropsAll
        || (!commands.isEmpty()
            && commands.stream().anyMatch(command -> command.verb != Verb.EXECUTE));
  }

  Findings with(List<Command> others, boolean dropping) {
    return new Findings(
        others,
        dropping,
        suspects,
        settings,
        resets,
        settingParameters,
        hidesSettings,
        dialectChanges,
        channels,
        sequenceReads);
  }

  long bytes() {
    if (suspects.isEmpty() && commands.isEmpty() && dialectChanges.isEmpty()) {
      return 0;
    }
    return ITEM_BYTES
            * (1L
                + commands.size()
                + settingParameters.size()
                + dialectChanges.size()
                + sequenceReads.size())
        + commands.stream().mapToLong(command -> command.text.length()).sum()
        + Stream.of(settings, resets, channels)
            .flatMap(Set::stream)
            .mapToLong(name -> ITEM_BYTES + name.length())
            .sum();
  }
}
