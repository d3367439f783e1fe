package io.pgfleet.protocol;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import io.pgfleet.parameters.ServerParameters;
import io.pgfleet.wire.Backend;
import java.util.LinkedHashMap;
import java.util.Map;

/**
 * Tells a linked client of each change to the server's reported parameters, and hides changes that
 * the node undoes.
 */
final class ParameterReports {
  private final ProtocolState protocol;

  /** Changes that have been kept back: each name, with the value that the client last heard. */
  private final Map<String, String> untold = new LinkedHashMap<>();

  ParameterReports(ProtocolState protocol) {
    this.protocol = protocol;
  }

  /**
   * Takes a ParameterStatus, and says whether it can be passed on now. After a RESET it cannot: the
   * server's default may be about to give way to the client's startup value.
   */
  boolean take(String rawName, String rawValue, boolean forClient) {
    String before = protocol.parameters.reported().get(rawName);
    if (protocol.parameters.report(rawName, rawValue)) {
      protocol.session.parameters = protocol.parameters.tracked();
    }
    if (rawName.equals(ServerParameters.HOT_STANDBY)) {
      return false;
    }
    if (protocol.progress().isQueryingState()
        || (forClient && protocol.possibleChanges.hasResets())) {
      untold.putIfAbsent(rawName, requireNonNullElse(before, ""));
      return false;
    }
    return forClient;
  }

  /**
   * Sends the changes that were held back, and the news of a promotion. It runs before each
   * ReadyForQuery.
   */
  void tell() {
    if (protocol.session.toldHotStandby != protocol.parameters.isHotStandby()) {
      protocol.session.toldHotStandby = protocol.parameters.isHotStandby();
      Backend.parameterStatus(
          protocol.session.recipient.buffer(),
          ServerParameters.HOT_STANDBY,
          protocol.session.toldHotStandby ? "on" : "off");
    }
    if (untold.isEmpty()) {
      return;
    }
    untold.forEach(
        (name, heard) -> {
          String value = requireNonNull(protocol.parameters.reported().get(name));
          if (!value.equals(heard)) {
            Backend.parameterStatus(protocol.session.recipient.buffer(), name, value);
          }
        });
    untold.clear();
  }

  void clear() {
    untold.clear();
  }
}
