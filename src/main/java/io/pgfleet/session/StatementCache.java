package io.pgfleet.session;

import java.util.ArrayDeque;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * The statements that one server connection holds under names of ours, least recently used first.
 */
final class StatementCache {
  /** Matches those names. */
  static final Pattern OUR_NAME = Pattern.compile("pgfleet_\\d+");

  /** Beside the count that the settings give, a bound on the text that one connection keeps. */
  private static final int MOST_BYTES = 32 << 20;

  /** Past this much text, a connection keeps only what some client can still use. */
  private static final int SPARE_BYTES = 1 << 20;

  private final Conversation conversation;
  private final LinkedHashMap<Plan, String> names = new LinkedHashMap<>(16, 0.75f, true);
  private final ArrayDeque<String> stale = new ArrayDeque<>(2);
  private long serial;
  private long bytes;

  StatementCache(Conversation conversation) {
    this.conversation = conversation;
  }

  String newName() {
    return "pgfleet_" + ++serial;
  }

  @Nullable String nameOf(Plan plan) {
    return names.get(plan);
  }

  int size() {
    return names.size();
  }

  void put(Plan plan, String name) {
    String replaced = names.put(plan, name);
    if (replaced != null) {
      discard(replaced);
    } else {
      bytes += plan.text.length;
    }
    Iterator<Map.Entry<Plan, String>> oldest = names.entrySet().iterator();
    for (int left = names.size(); left > 1 && (isOverfull() || bytes > SPARE_BYTES); left--) {
      Map.Entry<Plan, String> next = oldest.next();
      if (isOverfull() || !next.getKey().shared.isHeld()) {
        discard(next.getValue());
        bytes -= next.getKey().text.length;
        oldest.remove();
      }
    }
  }

  private boolean isOverfull() {
    return names.size() > conversation.terms.mostStatements() || bytes > MOST_BYTES;
  }

  /** Has a statement closed before the next request, so that closing costs no round trip. */
  void discard(String rawName) {
    stale.add(rawName);
  }

  void closeStale() {
    for (String next = stale.poll(); next != null; next = stale.poll()) {
      String name = next;
      conversation.sendClose(
          name,
          new Witness() {
            @Override
            public void ended(Outcome outcome) {
              if (outcome != Outcome.DONE) {
                discard(name);
              }
            }
          });
    }
  }

  /** The server has dropped them all, or some that we cannot name. */
  void clear(boolean allGone) {
    if (!allGone) {
      names.values().forEach(this::discard);
    }
    names.clear();
    bytes = 0;
  }
}
