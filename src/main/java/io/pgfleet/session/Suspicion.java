package io.pgfleet.session;

import io.netty.buffer.ByteBuf;
import io.pgfleet.config.SessionState;
import io.pgfleet.wire.Frontend;
import java.util.EnumSet;
import java.util.HashSet;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** What the linked client's SQL may have left behind, since the server was last asked. */
final class Suspicion {
  private static final int MOST_NAMES = SqlFindings.MOST_NAMES;

  final Set<Hazard> suspects = EnumSet.noneOf(Hazard.class);
  final Set<String> settings = new HashSet<>();
  final Set<String> resets = new HashSet<>();
  boolean hidesSettings;

  /** Whether some of it was too long to scan. */
  boolean unread;

  /** The client's parameters when the first suspicion was raised. */
  Parameters before = Parameters.NONE;

  private final ProtocolState protocol;

  Suspicion(ProtocolState protocol) {
    this.protocol = protocol;
  }

  /** Notes SQL that is about to run; {@code bind} is at the Bind message that gives it values. */
  void raise(SqlFindings findings, @Nullable ByteBuf bind) {
    if (!protocol.terms.followsSql()
        || (findings.suspects().isEmpty() && findings.commands().isEmpty())) {
      return;
    }
    note(findings);
    for (int number : findings.settingParameters()) {
      String name = bind == null ? null : Frontend.boundValue(bind, number);
      if (name != null
          && name.length() <= SqlFindings.MOST_NAME_BYTES
          && settings.size() < MOST_NAMES) {
        settings.add(SqlLexer.fold(name));
      } else {
        hidesSettings = true;
      }
    }
    protocol
        .placer
        .executed(findings)
        .forEach(
            executed -> {
              note(executed.findings);
              hidesSettings |= !executed.findings.settingParameters().isEmpty();
            });
  }

  /** For session mode, where only a RESET needs anything of us. */
  void raiseForResets(SqlFindings findings) {
    if (!findings.resets().isEmpty()) {
      suspects.add(Hazard.SET);
      resets.addAll(resets.size() < MOST_NAMES ? findings.resets() : Set.of());
    }
  }

  boolean hasResets() {
    return !resets.isEmpty();
  }

  /**
   * What pins a client may end in any transaction, in ways that no scan sees. And a LISTEN that was
   * expected may never run.
   */
  void recheck() {
    if (!protocol.session.expected.isEmpty()) {
      suspects.add(Hazard.LISTEN);
    }
    if (!protocol.session.pins.isEmpty()) {
      protocol.session.pins.stream().filter(Hazard::needsPin).forEach(suspects::add);
    }
  }

  boolean isRaised() {
    return !suspects.isEmpty();
  }

  /** Whether the client's next transaction must wait until we know what this one did. */
  boolean barsPipelining() {
    // A listener's own notifications would overtake the replies of the transactions before theirs.
    return protocol.dialects.isChanging()
        || !protocol.session.channels.isEmpty()
        || (isRaised()
            && (suspects.contains(Hazard.LISTEN)
                || !resets.isEmpty()
                || protocol.terms.state() == SessionState.REJECT));
  }

  @SuppressWarnings("ReferenceEquality") // The constant stands for any text that was not read.
  private void note(SqlFindings findings) {
    before = suspects.contains(Hazard.SET) ? before : protocol.session.parameters;
    unread |= findings == SqlFindings.UNREAD;
    suspects.addAll(findings.suspects());
    boolean full = settings.size() + resets.size() + before.values().size() >= MOST_NAMES;
    hidesSettings |= findings.hidesSettings() || (full && !findings.settings().isEmpty());
    if (!full) {
      settings.addAll(findings.settings());
      resets.addAll(findings.resets());
    }
  }

  void clear() {
    protocol.dialects.clear();
    suspects.clear();
    settings.clear();
    resets.clear();
    unread = false;
    hidesSettings = false;
  }
}
