package io.pgfleet.protocol;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.util.Objects.requireNonNull;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.pgfleet.parameters.LiteralSettings;
import io.pgfleet.sql.SqlFindings;
import io.pgfleet.sql.SqlScan;
import io.pgfleet.sql.StatementName;
import io.pgfleet.wire.Backend;
import io.pgfleet.wire.Frames;
import io.pgfleet.wire.ProtocolException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Puts a client's statements on the server under the client's own names, for the requests that we
 * cannot rename: SQL's EXECUTE, PREPARE and DEALLOCATE, and a Parse of a name that is taken.
 */
final class StatementPlacer {
  /**
   * A statement that is on the server under the client's own name. A hollow one has no text, which
   * is enough for a DEALLOCATE or a clash of names.
   */
  private record Placed(long statement, boolean hollow) {}

  private record Missing(ClientStatement statement, boolean hollow) {}

  /** About what a portal's name and entry take. */
  private static final int PORTAL_BYTES = 150;

  private final ProtocolState protocol;
  private final Map<StatementName, Placed> placed = new HashMap<>();
  private final Map<StatementName, SqlFindings> portals = new HashMap<>();
  private final StatementName portal = new StatementName();

  StatementPlacer(ProtocolState protocol) {
    this.protocol = protocol;
  }

  /**
   * Closes the placed statements of other clients when a link begins. The Closes go first, where no
   * error can make the server skip them.
   */
  void keepOnlyThoseOf(ClientSession session) {
    if (placed.isEmpty()) {
      return;
    }
    for (StatementName name : List.copyOf(placed.keySet())) {
      ClientStatement own = session.statements.current(name);
      if (own == null || own.id != requireNonNull(placed.get(name)).statement) {
        placed.remove(name);
        protocol.cache().discard(name.toString());
      }
    }
  }

  /** The server is idle, and so has no portal. */
  void forgetPortals() {
    if (!portals.isEmpty()) {
      portals.clear();
      updateMemoryCharge(-protocol.session().bytesInPortals);
    }
  }

  private void updateMemoryCharge(long change) {
    protocol.session().bytesInPortals += change;
    protocol.session().updateMemoryCharge();
  }

  /** Whether the statement of this raw name on the server is one that the client can take along. */
  boolean isPlaced(String rawName) {
    return placed.containsKey(new StatementName(rawName));
  }

  /** The server has dropped every statement. */
  void clear() {
    placed.clear();
  }

  /** Notes a Bind, whose portal may run a command that names a statement. */
  void bound(ByteBuf in, SqlFindings findings) {
    SqlFindings unfolded = unfold(findings);
    protocol.possibleChanges().raise(unfolded, in);
    protocol.sequences().beforeBind(unfolded, in);
    protocol.literalSettings().sent(findings);
    boolean names = findings.dropsAll() || !findings.commands().isEmpty();
    if (names || !portals.isEmpty()) {
      int from = in.readerIndex() + Frames.HEADER;
      StatementName name =
          portal.fill(in, from, Frames.terminator(in, from, in.writerIndex())).copy();
      SqlFindings replaced = names ? portals.put(name, findings) : portals.remove(name);
      updateMemoryCharge(
          (names ? PORTAL_BYTES + findings.bytes() : 0)
              - (replaced == null ? 0 : PORTAL_BYTES + replaced.bytes()));
    }
  }

  SqlFindings ofPortal(ByteBuf in, int from, int to) {
    return portals.isEmpty()
        ? SqlFindings.NONE
        : unfold(portals.getOrDefault(portal.fill(in, from, to), SqlFindings.NONE));
  }

  /** Adds what each EXECUTE leads to, since Parse can name even a PREPARE or a DEALLOCATE. */
  SqlFindings unfold(SqlFindings findings) {
    if (!leadsFurther(findings)) {
      return findings;
    }
    List<SqlFindings.Command> commands = new ArrayList<>();
    boolean dropsAll = findings.dropsAll();
    // Each chain is walked once, however many commands lead into it.
    Map<StatementName, Optional<SqlFindings.Command>> ends = new HashMap<>();
    for (SqlFindings.Command first : findings.commands()) {
      List<StatementName> walked = new ArrayList<>(1);
      SqlFindings.Command command = first;
      while (command != null && command.verb() == SqlFindings.Verb.EXECUTE) {
        Optional<SqlFindings.Command> known = ends.putIfAbsent(command.name(), Optional.empty());
        if (known != null) {
          command = known.orElse(null);
          break;
        }
        commands.add(command);
        walked.add(command.name());
        ClientStatement run = protocol.session().statements.current(command.name());
        dropsAll |= run != null && run.findings.dropsAll();
        command =
            run == null || run.findings.commands().isEmpty()
                ? null
                : run.findings.commands().get(0);
      }
      Optional<SqlFindings.Command> end = Optional.ofNullable(command);
      end.ifPresent(commands::add);
      walked.forEach(name -> ends.put(name, end));
    }
    return findings.with(commands, dropsAll);
  }

  /** An ordinary EXECUTE leads nowhere, and costs no garbage here. */
  private boolean leadsFurther(SqlFindings findings) {
    for (int i = 0; i < findings.commands().size(); i++) {
      ClientStatement run = protocol.session().statements.executedBy(findings.commands().get(i));
      if (run != null && (run.findings.dropsAll() || !run.findings.commands().isEmpty())) {
        return true;
      }
    }
    return false;
  }

  /** The client's statements that the SQL executes. */
  Stream<ClientStatement> executed(SqlFindings findings) {
    return findings.commands().stream()
        .map(protocol.session().statements::executedBy)
        .filter(Objects::nonNull)
        .distinct();
  }

  /** Returns whether the server has every statement that the SQL names, and prepares the rest. */
  boolean place(SqlFindings findings, boolean forQuery) {

    return findings.commands().isEmpty() || place(findings.commands(), forQuery);
  }

  /** As {@link #place}, for the statements that must be there for the SQL to be described. */
  boolean placeExecuted(SqlFindings findings) {
    return findings.commands().isEmpty()
        || place(
            unfold(findings).commands().stream()
                .filter(command -> command.verb() == SqlFindings.Verb.EXECUTE)
                .toList(),
            false);
  }

  boolean placeWhole(StatementName name) {
    return place(List.of(new SqlFindings.Command(SqlFindings.Verb.EXECUTE, name.copy())), false);
  }

  boolean placeHollow(StatementName name) {
    return place(List.of(new SqlFindings.Command(SqlFindings.Verb.PREPARE, name.copy())), false);
  }

  private boolean place(List<SqlFindings.Command> commands, boolean forQuery) {
    Map<StatementName, Missing> missing = new LinkedHashMap<>();
    for (SqlFindings.Command command : commands) {
      protocol.cache().vacate(command.name());
      ClientStatements.Entry entry = protocol.session().statements.find(command.name());
      if (entry != null && !entry.isSettled()) {
        return false;
      }
      boolean hollow = command.verb() != SqlFindings.Verb.EXECUTE;
      Placed present = placed.get(command.name());
      if (entry != null
          && entry.current != null
          && (present == null || (present.hollow && !hollow))) {
        missing.merge(
            command.name(),
            new Missing(entry.current, hollow),
            (one, other) -> one.hollow ? other : one);
      }
    }
    if (!missing.isEmpty() && protocol.ledger().isEmpty()) {
      protocol
          .prelude()
          .send(forQuery, () -> missing.forEach((name, what) -> send(name, what, forQuery)));
    }
    return missing.isEmpty();
  }

  private void send(StatementName name, Missing what, boolean forQuery) {
    ClientStatement statement = what.statement;
    ReplyObserver blamed = protocol.prelude().failsRequest(forQuery);
    ReplyObserver last =
        protocol
            .prelude()
            .barrier(
                forQuery,
                outcome -> {
                  if (outcome == ReplyObserver.Outcome.DONE) {
                    placed.put(name, new Placed(statement.id, what.hollow));
                  }
                });
    placed.remove(name);
    protocol.sendClose(name.toString(), blamed);
    StatementKey key = what.hollow ? statement.key().hollow() : statement.key();
    protocol
        .literalSettings()
        .under(
            statement.literalSettings,
            key,
            blamed,
            () -> {
              if (what.hollow || !statement.fromSql) {
                protocol.sendParse(key, name.toString(), ReplyVisibility.ERRORS, last);
              } else {
                protocol.sendStatement(key, ReplyVisibility.ERRORS, blamed, last);
              }
            });
  }

  /** For the client's Close of a name, which closes a placed statement too. */
  ReplyObserver close(StatementName probe) {
    StatementName name = probe.copy();
    ReplyObserver change = protocol.session().statements.change(name, null, protocol.group());
    return ReplyObserver.onEnd(
        outcome -> {
          change.ended(outcome);
          if (outcome == ReplyObserver.Outcome.DONE) {
            placed.remove(name);
          }
        });
  }

  /** An observer that applies each PREPARE and DEALLOCATE of the SQL when its tag comes. */
  @Nullable ReplyObserver follow(SqlFindings findings, @Nullable ReplyObserver inner) {
    if (!findings.changesStatements()) {
      return inner;
    }
    Iterator<SqlFindings.Command> commands =
        findings.commands().stream()
            .filter(command -> command.verb() != SqlFindings.Verb.EXECUTE)
            .iterator();
    LiteralSettings before = protocol.literalSettings().current();
    protocol.prelude().addBarrier();
    return new ReplyObserver() {
      @Override
      public void saw(byte type, ByteBuf in, int index, int length) {
        if (type == Backend.COMMAND_COMPLETE
            && commands.hasNext()
            && Set.of("PREPARE", "DEALLOCATE")
                .contains(in.toString(index, length - 1, ISO_8859_1))) {
          apply(commands.next(), before);
        }
      }

      @Override
      public void ended(Outcome outcome) {
        protocol.prelude().removeBarrier();
        if (inner != null) {
          inner.ended(outcome);
        }
      }
    };
  }

  private void apply(SqlFindings.Command command, LiteralSettings before) {
    ClientStatements statements = protocol.session().statements;
    if (command.verb() == SqlFindings.Verb.DEALLOCATE) {
      statements.put(command.name(), null);
      placed.remove(command.name());
    } else if (protocol.settings().followsSql()) {
      if (!statements.hasRoomFor(command.text().length())) {
        throw new ProtocolException(StatementPreparer.overLimit(false).message());
      }
      byte[] text = command.text().getBytes(ISO_8859_1);
      SqlFindings findings =
          new SqlScan()
              .scan(Unpooled.wrappedBuffer(text), 0, text.length, protocol.backslashEscapes())
              .with(List.of(), false);
      ClientStatement statement =
          new ClientStatement(
              StatementKey.of(text, new byte[2], null, null),
              findings,
              true,
              before.with(command.literalSettingChanges()));
      statements.put(command.name(), statement);
      placed.put(command.name(), new Placed(statement.id, false));
    }
  }
}
