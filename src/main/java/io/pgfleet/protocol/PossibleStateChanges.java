package io.pgfleet.protocol;

import io.netty.buffer.ByteBuf;
import io.pgfleet.config.SessionState;
import io.pgfleet.parameters.Parameters;
import io.pgfleet.parameters.SettingsSql;
import io.pgfleet.sql.SessionStateKind;
import io.pgfleet.sql.SqlFindings;
import io.pgfleet.wire.Frames;
import io.pgfleet.wire.Frontend;
import java.util.EnumSet;
import java.util.HashSet;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** What the linked client's SQL may have left behind, since the server was last asked. */
final class PossibleStateChanges {
  final Set<SessionStateKind> suspects = EnumSet.noneOf(SessionStateKind.class);
  final Set<String> settings = new HashSet<>();
  final Set<String> resets = new HashSet<>();

  /** The resets that {@link StartupValues} has not followed with the client's startup value. */
  private final Set<String> bareResets = new HashSet<>();

  boolean hidesSettings;

  /** Whether a state query has begun, whose result the session may not have yet. */
  boolean wasAskedAbout;

  /** The client's parameters from before the first statement that may have changed state. */
  Parameters before = Parameters.NONE;

  private final ProtocolState protocol;

  PossibleStateChanges(ProtocolState protocol) {
    this.protocol = protocol;
  }

  /** Notes SQL that is about to run; {@code bind} is at the Bind message that gives it values. */
  void raise(SqlFindings findings, @Nullable ByteBuf bind) {
    if (!protocol.settings().followsSql()
        || (findings.suspects().isEmpty() && findings.commands().isEmpty())) {
      return;
    }
    note(findings);
    for (int number : findings.settingParameters()) {
      String name = bind == null ? null : Frontend.boundValue(bind, number);
      if (name != null
          && name.length() <= SqlFindings.MAX_NAME_BYTES
          && protocol.parameters().hasOneSpelling(name)
          && settings.size() < SqlFindings.MAX_NAMES) {
        settings.add(Frames.fold(name));
      } else {
        hidesSettings = true;
      }
    }
    protocol
        .placer()
        .executed(findings)
        .forEach(
            executed -> {
              note(executed.findings);
              // No SET of ours follows a RESET that runs through EXECUTE.
              executed.findings.resets().stream().filter(resets::contains).forEach(bareResets::add);
              hidesSettings |= !executed.findings.settingParameters().isEmpty();
            });
  }

  /**
   * Notes SQL in session mode, where only a RESET and state that outlives DISCARD ALL matter to the
   * node.
   */
  void raiseInSession(SqlFindings findings) {
    notePermanent(findings);
    if (!findings.resets().isEmpty() && !protocol.session().startup().values().isEmpty()) {
      suspects.add(SessionStateKind.SET);
      noteResets(findings);
    }
  }

  /** Whether a RESET may have given this setting the server's default. */
  boolean mayHaveReset(String name) {
    return bareResets.contains(name)
        || (!SettingsSql.isIdentity(name) && bareResets.contains(SqlFindings.ALL));
  }

  boolean hasResets() {
    return !resets.isEmpty();
  }

  /**
   * Makes the next state query check the client's pins and expected channels. Any transaction may
   * end a pin unseen, and an expected LISTEN may never run.
   */
  void recheck() {
    if (!protocol.session().expected.isEmpty()) {
      suspects.add(SessionStateKind.LISTEN);
    }
    if (!protocol.session().pins.isEmpty()) {
      protocol.session().pins.stream()
          .filter(pin -> pin != SessionStateKind.SET && !pin.isPermanent())
          .forEach(suspects::add);
    }
  }

  boolean isRaised() {
    return !suspects.isEmpty() || protocol.userCode().hasDeferred();
  }

  /** Whether the client's next transaction must wait until we know what this one did. */
  boolean barsPipelining() {
    // A listener's own notifications would overtake the replies of the transactions before theirs.
    return protocol.literalSettings().isChanging()
        || !protocol.session().channels.isEmpty()
        || (isRaised()
            && (suspects.contains(SessionStateKind.LISTEN)
                || !resets.isEmpty()
                || protocol.settings().state() == SessionState.REJECT));
  }

  void notePermanent(SqlFindings findings) {
    if (findings.suspects().contains(SessionStateKind.RANDOM_SEED)
        || findings.suspects().contains(SessionStateKind.LIBRARY)) {
      protocol.leftovers().add(LeftoverState.PERMANENT);
    }
  }

  private void note(SqlFindings findings) {
    before = suspects.contains(SessionStateKind.SET) ? before : protocol.session().parameters();
    notePermanent(findings);
    if (findings.settings().stream().anyMatch(SettingsSql::isIdentity)) {
      // Another role may have changed settings that the client's present one cannot see.
      protocol.scrub().require();
    }
    suspects.addAll(findings.suspects());
    boolean full =
        settings.size() + resets.size() + before.values().size() >= SqlFindings.MAX_NAMES;
    hidesSettings |=
        findings.hidesSettings()
            || !findings.settings().stream().allMatch(protocol.parameters()::hasOneSpelling)
            || (full && !findings.settings().isEmpty());
    if (!full) {
      settings.addAll(findings.settings());
      noteResets(findings);
    }
  }

  private void noteResets(SqlFindings findings) {
    if (resets.size() < SqlFindings.MAX_NAMES) {
      resets.addAll(findings.resets());
      findings.resets().stream()
          .filter(
              name -> findings.resetStatements().stream().noneMatch(reset -> reset.covers(name)))
          .forEach(bareResets::add);
    }
  }

  void clear() {
    protocol.literalSettings().clear();
    suspects.clear();
    settings.clear();
    resets.clear();
    bareResets.clear();

    hidesSettings = false;
  }
}
