package io.pgfleet.session;

import io.netty.buffer.ByteBuf;
import io.pgfleet.wire.Frontend;
import java.util.EnumSet;
import java.util.HashSet;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** What the linked client's SQL may have left behind, since the server was last asked. */
final class Suspicion {
  /** Far more names than an application sets; past it, the rest count as unseen. */
  private static final int MOST_NAMES = 1000;

  final Set<Hazard> suspects = EnumSet.noneOf(Hazard.class);
  final Set<String> settings = new HashSet<>();
  boolean hidesSettings;

  private final Conversation talk;

  Suspicion(Conversation talk) {
    this.talk = talk;
  }

  /** Notes SQL that is about to run; {@code bind} is at the Bind message that gives it values. */
  void raise(Findings findings, @Nullable ByteBuf bind) {
    if (!talk.terms.followsSql()
        || (findings.suspects().isEmpty() && findings.commands().isEmpty())) {
      return;
    }
    note(findings);
    for (int number : findings.settingParameters()) {
      String name = bind == null ? null : Frontend.boundValue(bind, number);
      hidesSettings |= name == null || settings.size() >= MOST_NAMES;
      if (name != null && settings.size() < MOST_NAMES) {
        settings.add(SqlLexer.fold(name));
      }
    }
    for (Findings.Command command : findings.commands()) {
      Statement executed =
          command.verb() == Findings.Verb.EXECUTE
              ? talk.session.catalog.current(command.name())
              : null;
      if (executed != null) {
        note(executed.findings);
        hidesSettings |= !executed.findings.settingParameters().isEmpty();
      }
    }
  }

  private void note(Findings findings) {
    suspects.addAll(findings.suspects());
    hidesSettings |= findings.hidesSettings() || settings.size() >= MOST_NAMES;
    if (settings.size() < MOST_NAMES) {
      settings.addAll(findings.settings());
    }
  }

  void clear() {
    suspects.clear();
    settings.clear();
    hidesSettings = false;
  }
}
