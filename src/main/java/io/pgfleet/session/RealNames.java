package io.pgfleet.session;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.util.Objects.requireNonNull;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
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
final class RealNames {
  /** A hollow one has the name and no text, which is enough to be deallocated or to collide. */
  private record Placed(long statement, boolean hollow) {}

  private record Missing(Statement statement, boolean hollow) {}

  /** In one transaction. */
  private static final int MOST_PORTALS = 10_000;

  private final Conversation talk;
  private final Map<Name, Placed> placed = new HashMap<>();
  private final Map<Name, Findings> portals = new HashMap<>();
  private final Name portal = new Name();

  RealNames(Conversation talk) {
    this.talk = talk;
  }

  /** At a link. The Closes go first, where no error can make the server skip them. */
  void keepOnlyThoseOf(Session session) {
    if (placed.isEmpty()) {
      return;
    }
    for (Name name : List.copyOf(placed.keySet())) {
      Statement own = session.catalog.current(name);
      if (own == null || own.id != requireNonNull(placed.get(name)).statement) {
        placed.remove(name);
        talk.cache.discard(name.toString());
      }
    }
  }

  /** The server is idle, and so has no portal. */
  void forgetPortals() {
    portals.clear();
  }

  /** The server has dropped every statement. */
  void clear() {
    placed.clear();
  }

  /** Notes a Bind, whose portal may run a command that names a statement. */
  void bound(ByteBuf in, Findings findings) {
    Findings unfolded = unfold(findings);
    talk.suspicion.raise(unfolded, in);
    talk.sequences.beforeBind(unfolded, in);
    talk.dialects.sent(findings);
    boolean names = findings.dropsAll() || !findings.commands().isEmpty();
    if (names || !portals.isEmpty()) {
      int from = in.readerIndex() + Frames.HEADER;
      Name name =
          new Name(portal.fill(in, from, Frames.terminator(in, from, in.writerIndex())).toString());
      if (portals.size() == MOST_PORTALS) {
        throw new ProtocolException(
            "too many portals that name a prepared statement: the limit is " + MOST_PORTALS);
      } else if (names) {
        portals.put(name, findings);
      } else {
        portals.remove(name);
      }
    }
  }

  Findings ofPortal(ByteBuf in, int from, int to) {
    return portals.isEmpty()
        ? Findings.NONE
        : unfold(portals.getOrDefault(portal.fill(in, from, to), Findings.NONE));
  }

  /**
   * Adds what each EXECUTE leads to, since Parse can give a name even to a PREPARE or a DEALLOCATE.
   */
  Findings unfold(Findings findings) {
    if (findings.commands().isEmpty()) {
      return findings;
    }
    List<Findings.Command> commands = new ArrayList<>();
    boolean dropsAll = findings.dropsAll();
    // Each chain is walked once, however many commands lead into it.
    Map<Name, Optional<Findings.Command>> ends = new HashMap<>();
    for (Findings.Command first : findings.commands()) {
      List<Name> walked = new ArrayList<>(1);
      Findings.Command command = first;
      while (command != null && command.verb() == Findings.Verb.EXECUTE) {
        Optional<Findings.Command> known = ends.putIfAbsent(command.name(), Optional.empty());
        if (known != null) {
          command = known.orElse(null);
          break;
        }
        commands.add(command);
        walked.add(command.name());
        Statement run = talk.session.catalog.current(command.name());
        dropsAll |= run != null && run.findings.dropsAll();
        command =
            run == null || run.findings.commands().isEmpty()
                ? null
                : run.findings.commands().get(0);
      }
      Optional<Findings.Command> end = Optional.ofNullable(command);
      end.ifPresent(commands::add);
      walked.forEach(name -> ends.put(name, end));
    }
    return findings.with(commands, dropsAll);
  }

  /** The client's statements that the SQL executes. */
  Stream<Statement> executed(Findings findings) {
    return findings.commands().stream()
        .filter(command -> command.verb() == Findings.Verb.EXECUTE)
        .map(command -> talk.session.catalog.current(command.name()))
        .filter(Objects::nonNull);
  }

  /** Says whether every statement that the SQL names is in place; if not, sends for them. */
  boolean place(Findings findings, boolean forQuery) {
    if (forQuery) {
      talk.suspicion.raise(findings, null);
    }
    return findings.commands().isEmpty() || place(findings.commands(), forQuery);
  }

  /** As {@link #place}, for the statements that must be there for the SQL to be described. */
  boolean placeExecuted(Findings findings) {
    return findings.commands().isEmpty()
        || place(
            unfold(findings).commands().stream()
                .filter(command -> command.verb() == Findings.Verb.EXECUTE)
                .toList(),
            false);
  }

  boolean placeWhole(Name name) {
    return place(
        List.of(new Findings.Command(Findings.Verb.EXECUTE, new Name(name.toString()))), false);
  }

  boolean placeHollow(Name name) {
    return place(
        List.of(new Findings.Command(Findings.Verb.PREPARE, new Name(name.toString()))), false);
  }

  private boolean place(List<Findings.Command> commands, boolean forQuery) {
    Map<Name, Missing> missing = new LinkedHashMap<>();
    for (Findings.Command command : commands) {
      talk.cache.vacate(command.name());
      Catalog.Entry entry = talk.session.catalog.find(command.name());
      if (entry != null && !entry.isSettled()) {
        return false;
      }
      boolean hollow = command.verb() != Findings.Verb.EXECUTE;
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
    if (!missing.isEmpty() && talk.ledger.isEmpty()) {
      talk.prelude.send(
          forQuery, () -> missing.forEach((name, what) -> send(name, what, forQuery)));
    }
    return missing.isEmpty();
  }

  private void send(Name name, Missing what, boolean forQuery) {
    Statement statement = what.statement;
    Witness blamed = talk.prelude.blamed(forQuery);
    Witness last =
        talk.prelude.barrier(
            forQuery, () -> placed.put(name, new Placed(statement.id, what.hollow)));
    placed.remove(name);
    talk.sendClose(name.toString(), blamed);
    Plan plan = what.hollow ? statement.plan().hollow() : statement.plan();
    talk.dialects.under(
        statement.dialect,
        plan,
        blamed,
        () -> {
          if (what.hollow || !statement.fromSql) {
            talk.sendParse(plan, name.toString(), Audience.ERRORS, last);
          } else {
            talk.sendStatement(plan, Audience.ERRORS, blamed, last);
          }
        });
  }

  /** For the client's Close of a name, which closes a placed statement too. */
  Witness close(Name probe) {
    Name name = new Name(probe.toString());
    Witness change = talk.session.catalog.change(name, null, talk.group);
    return new Witness() {
      @Override
      public void ended(Outcome outcome) {
        change.ended(outcome);
        if (outcome == Outcome.DONE) {
          placed.remove(name);
        }
      }
    };
  }

  /** A witness that applies each PREPARE and DEALLOCATE of the SQL when its tag comes. */
  @Nullable Witness follow(Findings findings, @Nullable Witness inner) {
    if (!findings.changesStatements()) {
      return inner;
    }
    Iterator<Findings.Command> commands =
        findings.commands().stream()
            .filter(command -> command.verb() != Findings.Verb.EXECUTE)
            .iterator();
    Dialect before = talk.dialects.current();
    talk.barriers++;
    return new Witness() {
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
        talk.barriers--;
        if (inner != null) {
          inner.ended(outcome);
        }
      }
    };
  }

  private void apply(Findings.Command command, Dialect before) {
    Catalog catalog = talk.session.catalog;
    if (command.verb() == Findings.Verb.DEALLOCATE) {
      catalog.put(command.name(), null);
      placed.remove(command.name());
    } else if (talk.terms.followsSql()) {
      if (!catalog.hasRoomFor(command.text().length())) {
        throw new ProtocolException(Preparer.overLimit(false).message());
      }
      byte[] text = command.text().getBytes(ISO_8859_1);
      Findings findings =
          new SqlScan()
              .scan(Unpooled.wrappedBuffer(text), 0, text.length, talk.backslashEscapes())
              .with(List.of(), false);
      Statement statement =
          new Statement(
              Plan.of(text, new byte[2], null, null),
              findings,
              true,
              before.with(command.dialectChanges()));
      catalog.put(command.name(), statement);
      placed.put(command.name(), new Placed(statement.id, false));
    }
  }
}
