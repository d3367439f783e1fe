package io.pgfleet.protocol;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.util.Objects.requireNonNullElse;

import io.netty.buffer.ByteBuf;
import io.pgfleet.parameters.SettingsSql;
import io.pgfleet.sql.SqlFindings;
import io.pgfleet.sql.StatementName;
import io.pgfleet.wire.Backend;
import io.pgfleet.wire.ErrorOrNotice;
import io.pgfleet.wire.Frames;
import io.pgfleet.wire.Frontend;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/**
 * Makes RESET give a client its startup value. On a pooled connection RESET gives the server's
 * default, so each one is followed at once by a SET of ours, which a rollback undoes with it.
 *
 * <p>In a simple query the SET is put into the text, and its reply is kept from the client. After
 * an Execute it is a statement of its own.
 */
final class StartupValues {
  /** A transaction has far fewer portals of RESET statements than this. */
  private static final int MAX_PORTALS = 100;

  /** Text that was put into a query, and how many characters of the client's came before it. */
  private record Insertion(int position, int length) {}

  private final ProtocolState protocol;
  private final Map<StatementName, List<String>> portals = new HashMap<>();
  private final StatementName portal = new StatementName();
  private List<String> due = List.of();

  /** These describe the rewritten query that the server is answering. */
  private final List<Insertion> insertions = new ArrayList<>();

  private final BitSet ours = new BitSet();
  private int completed;

  StartupValues(ProtocolState protocol) {
    this.protocol = protocol;
  }

  private List<String> statementsAfter(SqlFindings.Reset reset) {
    if (protocol.settings().shared() && !protocol.settings().followsSql()) {
      return List.of();
    }
    Map<String, String> values = new HashMap<>(protocol.session().startup().values());
    values.keySet().removeIf(name -> !reset.covers(name));
    // The authorization must come before the role, which it drops.
    return values.keySet().stream()
        .sorted(Comparator.reverseOrder())
        .map(
            name ->
                SettingsSql.assignment(
                    name, values.get(name), reset.local(), protocol.parameters()))
        .toList();
  }

  /** Whether the query must be sent by {@link #rewrite}, once nothing else is owed. */
  boolean mustRewrite(SqlFindings findings) {
    return !findings.resetStatements().isEmpty()
        && findings.resetStatements().stream().anyMatch(reset -> !statementsAfter(reset).isEmpty());
  }

  /** Writes the query at the reader index to the server, with our statements in it. */
  void rewrite(SqlFindings findings, ByteBuf in, int length) {
    int body = in.readerIndex() + Frames.HEADER;
    ByteBuf out = protocol.toServer().buffer();
    int mark = Frames.begin(out, Frontend.QUERY);
    int copied = 0;
    int characters = 0;
    for (SqlFindings.Reset reset : findings.resetStatements()) {
      String piece = in.toString(body + copied, reset.end() - copied, ISO_8859_1);
      out.writeCharSequence(piece, ISO_8859_1);
      copied = reset.end();
      characters +=
          protocol.session().parameters().hasAmbiguousBytes()
              ? piece.length()
              : (int) Frames.text(piece).codePoints().count();
      for (String statement : statementsAfter(reset)) {
        int written = out.writeCharSequence("; " + statement, ISO_8859_1);
        ours.set(reset.statement() + 1 + insertions.size());
        insertions.add(new Insertion(characters, written));
      }
    }
    Frames.end(out.writeBytes(in, body + copied, length - copied), mark);
  }

  /** Takes the type of each reply, and says whether it answers a statement that we put in. */
  boolean hides(byte type) {
    if (insertions.isEmpty()) {
      return false;
    }
    boolean hidden =
        ours.get(completed)
            && (type == Backend.COMMAND_COMPLETE
                || type == Backend.ROW_DESCRIPTION
                || type == Backend.DATA_ROW);
    completed += type == Backend.COMMAND_COMPLETE ? 1 : 0;
    if (type == Backend.READY) {
      forgetQuery();
    }
    return hidden;
  }

  private void forgetQuery() {
    insertions.clear();
    ours.clear();
    completed = 0;
  }

  /** Moves an error's position back to where it lies in the client's own text. */
  ErrorOrNotice relocate(ErrorOrNotice error) {
    int position = error.position();
    for (Insertion insertion : insertions) {
      position -= position > insertion.position + insertion.length ? insertion.length : 0;
    }
    return position == error.position() ? error : error.withPosition(position);
  }

  /** Notes a Bind, with its portal's name between the indexes. */
  void bound(SqlFindings findings, ByteBuf in, int from, int to) {
    if (!portals.isEmpty()) {
      portals.remove(portal.fill(in, from, to));
    }
    if (mustRewrite(findings) && portals.size() < MAX_PORTALS) {
      portals.put(
          portal.fill(in, from, to).copy(),
          findings.resetStatements().stream()
              .flatMap(reset -> statementsAfter(reset).stream())
              .distinct()
              .toList());
    }
  }

  /** Notes an Execute that is being passed on, with its portal's name between the indexes. */
  void executes(ByteBuf in, int from, int to) {
    if (!portals.isEmpty()) {
      due = requireNonNullElse(portals.remove(portal.fill(in, from, to)), List.of());
    }
  }

  /**
   * Sends the SETs that follow an executed RESET, between two of the client's messages. With {@code
   * skipped}, the server would ignore them, so they are dropped.
   */
  void sendIfDue(boolean skipped) {
    if (!due.isEmpty() && !skipped) {
      ReplyObserver nobody = new ReplyObserver() {};
      due.forEach(statement -> protocol.sendStatement(statement, nobody, nobody));
    }
    due = List.of();
  }

  void link() {
    if (!portals.isEmpty() || !insertions.isEmpty()) {
      portals.clear();
      forgetQuery();
    }
    due = List.of();
  }
}
