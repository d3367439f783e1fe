package io.pgfleet.node;

import io.pgfleet.fleet.Generation;
import java.util.List;
import java.util.Optional;

/**
 * Decides whether this node's copy of the ini file is news to the fleet. Copies reach nodes at
 * different times and skip versions, and a version says nothing of its age. So a copy is pushed
 * only by a node that had the version before it.
 */
final class FileVersions {
  /** The user in whose name a changed file is pushed. */
  static final String AUTHOR = "watch_files";

  /** What is to be done with a copy. */
  enum Comparison {
    /** The fleet has already had this copy. */
    KNOWN,
    PUSH,
    /** The copy may be older than the fleet's configuration. */
    DOUBTFUL
  }

  /** The last copy that this node shared with the fleet, and the number of its generation. */
  private long base;

  private long generation;

  /** Starts from the copy that the node has started with. */
  FileVersions(long copy, List<Generation> history) {
    base = copy;
    generation =
        history.stream()
            .filter(each -> holds(each, copy))
            .mapToLong(Generation::number)
            .max()
            .orElse(0);
  }

  private static boolean holds(Generation generation, long copy) {
    return generation.content().whole() && generation.content().settingsDigest() == copy;
  }

  /**
   * Judges a copy.
   *
   * @param writtenAt when its file was last changed
   * @param everyoneHasIt whether each node that watches its file has this copy
   */
  Comparison judge(long copy, List<Generation> history, long writtenAt, boolean everyoneHasIt) {
    Optional<Generation> pushed =
        history.stream()
            .filter(each -> each.number() > generation && holds(each, copy))
            .findFirst();
    if (pushed.isPresent()) {
      base = copy;
      generation = pushed.get().number();
      return Comparison.KNOWN;
    }
    Optional<Generation> latest =
        history.stream()
            .filter(each -> each.author().startsWith(AUTHOR + "@"))
            .reduce((earlier, later) -> later);
    if (latest.isEmpty() || latest.get().number() <= generation || holds(latest.get(), base)) {
      return copy == base ? Comparison.KNOWN : Comparison.PUSH;
    }
    // The nodes that had the fleet's version are gone, or have all moved on with this one.
    if (everyoneHasIt
        && writtenAt > latest.get().time()
        && history.stream().noneMatch(each -> holds(each, copy))) {
      return Comparison.PUSH;
    }
    return copy == base ? Comparison.KNOWN : Comparison.DOUBTFUL;
  }

  /** Records a copy that was pushed or changed nothing, with the latest generation's number. */
  void settle(long copy, long latest) {
    base = copy;
    generation = latest;
  }
}
