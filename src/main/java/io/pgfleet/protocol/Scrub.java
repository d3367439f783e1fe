package io.pgfleet.protocol;

import io.netty.buffer.ByteBuf;
import io.pgfleet.parameters.Parameters;
import io.pgfleet.parameters.SettingsSql;
import io.pgfleet.wire.ErrorOrNotice;
import io.pgfleet.wire.Frontend;
import io.pgfleet.wire.ProtocolException;
import java.util.List;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Knows whether a server connection may hold state that the node has not found, and removes that
 * state before another client can meet it. Plans and prepared statements stay.
 */
final class Scrub {
  /** The settings go first, so that no timeout or role of the last client's can stop the rest. */
  private static final List<String> STATEMENTS =
      List.of(
          "RESET ALL",
          "RESET SESSION AUTHORIZATION",
          "RESET ROLE",
          "CLOSE ALL",
          "UNLISTEN *",
          "SELECT pg_catalog.pg_advisory_unlock_all()",
          "DISCARD TEMP");

  /**
   * Clears sequence values. That also wastes the numbers that sequences have cached, so the scrub
   * usually leaves it to {@link SequenceGuard}.
   */
  private static final String FORGET_SEQUENCES = "DISCARD SEQUENCES";

  /**
   * What is sent ahead of a request, as prepared statements. That costs the server half as much as
   * the text. The server reports a changed authorization, so that needs no reset here.
   */
  private static final List<String> AHEAD =
      Stream.of(List.of(ProtocolState.BEGIN), STATEMENTS, List.of("COMMIT"))
          .flatMap(List::stream)
          .filter(sql -> !sql.contains("AUTHORIZATION"))
          .toList();

  private static final long UNUSED = -1;

  private final ProtocolState protocol;
  private final AheadReplies ahead = new AheadReplies(this::failure);

  /** The parameters that the connection has after RESET ALL. */
  private final Parameters defaults;

  private boolean required;

  /** The {@link CatalogWatch#version} at the connection's first use since its last scrub. */
  private long usedUnder = UNUSED;

  /** The only client that has used the connection since its scrub, and that link's number. */
  private long client;

  private long link;
  private boolean forgetsSequences;

  private boolean failed;

  /** The server's names for the statements of {@link #AHEAD}; empty until it has them. */
  private List<String> names = List.of();

  /** The statements that gave the last client its parameters again, and those parameters. */
  private List<String> aheadSettings = List.of();

  private @Nullable Parameters aheadFor;

  Scrub(ProtocolState protocol, Parameters defaults) {
    this.protocol = protocol;
    this.defaults = defaults;
  }

  void require() {
    required = true;
  }

  /** Requires a scrub if the catalog has changed since it judged the connection's statements. */
  void followCatalog() {
    required |=
        usedUnder != UNUSED
            && usedUnder != protocol.catalog().version()
            && protocol.settings().followsSql();
  }

  /**
   * Whether the connection must be scrubbed for this client. A client that returns without having
   * used another connection keeps what it left.
   */
  boolean isDueFor(ClientSession session) {
    return required && !(session.id == client && session.links == link);
  }

  /** Records the client that has taken the connection, after its link has been counted. */
  void linked(ClientSession session) {
    used(session);
    client = session.id;
    link = session.links;
    required |= protocol.catalog().clearsSequences() && protocol.settings().followsSql();
  }

  /** Records that a plain read has used the connection. */
  void used(ClientSession session) {
    usedUnder = usedUnder == UNUSED ? protocol.catalog().version() : usedUnder;
    client = session.id == client ? client : 0;
  }

  /** Whether the connection holds state that only its last client may meet. */
  boolean isRequired() {
    return required;
  }

  /** Sends the scrub as a query of its own; {@link #done} must follow a success. */
  void send(ReplyObserver observer) {
    forgetsSequences = mustForgetSequences();
    protocol.sendTransaction(
        forgetsSequences
            ? Stream.concat(STATEMENTS.stream(), Stream.of(FORGET_SEQUENCES)).toList()
            : STATEMENTS,
        observer);
  }

  private boolean mustForgetSequences() {
    return protocol.catalog().clearsSequences() || protocol.catalog().latest() == null;
  }

  /** The connection has been scrubbed, or has run DISCARD ALL with no client. */
  void done() {
    required = false;
    usedUnder = UNUSED;
    if (forgetsSequences) {
      protocol.sequences().forgotten(false);
    }
    forgetsSequences = false;
  }

  /**
   * Sends the scrub and the client's settings as extended messages with no Sync, so that they cost
   * no write or wake-up of their own. After a failure the server skips everything up to a Sync. The
   * request behind them cannot run then, provided that it is one query or one Sync group.
   */
  @SuppressWarnings("ReferenceEquality") // Equal parameters are one object.
  void sendAhead(Parameters wanted) {
    if (wanted != aheadFor) {
      aheadFor = wanted;
      aheadSettings = SettingsSql.statements(defaults, wanted, protocol.parameters(), false);
    }
    if (names.isEmpty()) {
      names = AHEAD.stream().map(this::prepare).toList();
    }
    int commit = names.size() - 1;
    for (int i = 0; i < commit; i++) {
      run(names.get(i), ahead.step);
    }
    for (int i = 0; i < aheadSettings.size(); i++) {
      protocol.sendUnnamed(aheadSettings.get(i), null, ahead.step);
    }
    forgetsSequences = mustForgetSequences();
    if (forgetsSequences) {
      protocol.sendUnnamed(FORGET_SEQUENCES, null, ahead.step);
    }
    run(names.get(commit), ahead.lastStep);
    protocol.endOwnMessages();
    ahead.sent();
    done();
  }

  private String prepare(String sql) {
    String name = protocol.cache().newName();
    Frontend.parse(protocol.toServer().buffer(), name, sql);
    protocol.sent(Frontend.PARSE, ReplyVisibility.NOBODY, ahead.step);
    return name;
  }

  private void run(String name, ReplyObserver observer) {
    ByteBuf out = protocol.toServer().buffer();
    Frontend.bindNothing(out, "", name);
    protocol.sent(Frontend.BIND, ReplyVisibility.NOBODY, ahead.step);
    Frontend.execute(out, "");
    protocol.sent(Frontend.EXECUTE, ReplyVisibility.NOBODY, observer);
  }

  /**
   * If a scrub statement has this name, forgets all of them and returns their names, which the
   * caller must close.
   */
  List<String> giveUpIfNamed(String rawName) {
    List<String> given = names.contains(rawName) ? names : List.of();
    names = given.isEmpty() ? names : List.of();
    return given;
  }

  /** The server has dropped all of its prepared statements. */
  void statementsDropped() {
    names = List.of();
  }

  /** Whether the outcome of a scrub that was sent ahead is still to come. */
  boolean isPending() {
    return ahead.isPending();
  }

  /** Whether a scrub that was sent ahead has failed, so that the request has not run. */
  boolean hasFailed() {
    return failed;
  }

  private ProtocolException failure(ErrorOrNotice error) {
    failed = true;
    return new ProtocolException("cannot remove the last client's state: " + error.message());
  }
}
