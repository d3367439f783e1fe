package io.pgfleet.session;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.util.Objects.requireNonNull;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.pgfleet.wire.Backend;
import io.pgfleet.wire.Frames;
import io.pgfleet.wire.Frontend;
import io.pgfleet.wire.ProtocolException;
import io.pgfleet.wire.Report;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * Puts a client's statements on the server under the client's own names, for the requests that we
 * cannot rename: SQL's EXECUTE, PREPARE and DEALLOCATE, and a Parse of a name that is taken.
 */
final class RealNames {
  /** A hollow one has the name and no text, which is enough to be deallocated or to collide. */
  private record Placed(Statement statement, boolean hollow) {}

  private final Conversation talk;
  private final Map<Name, Placed> placed = new HashMap<>();
  private final Map<Name, Findings> portals = new HashMap<>();
  private final Name portal = new Name();
  private boolean failed;

  RealNames(Conversation talk) {
    this.talk = talk;
  }

  /** At a link. The Closes go first, where no error can make the server skip them. */
  void keepOnlyThoseOf(Session session) {
    portals.clear();
    if (placed.isEmpty()) {
      return;
    }
    for (Name name : List.copyOf(placed.keySet())) {
      if (!requireNonNull(placed.get(name)).statement.equals(session.catalog.current(name))) {
        placed.remove(name);
        talk.cache.discard(name.toString());
      }
    }
  }

  /** The server has dropped every statement. */
  void clear() {
    placed.clear();
  }

  /** Notes a Bind, whose portal may run a command that names a statement. */
  void bound(ByteBuf in, Findings findings) {
    talk.suspicion.raise(unfold(findings), in);
    boolean names = findings.dropsAll() || !findings.commands().isEmpty();
    if (names || !portals.isEmpty()) {
      int from = in.readerIndex() + Frames.HEADER;
      Name name =
          new Name(portal.fill(in, from, Frames.terminator(in, from, in.writerIndex())).toString());
      if (names) {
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
    for (Findings.Command first : findings.commands()) {
      Set<Name> seen = new HashSet<>();
      Findings.Command command = first;
      while (command != null) {
        commands.add(command);
        Statement run =
            command.verb() == Findings.Verb.EXECUTE && seen.add(command.name())
                ? talk.session.catalog.current(command.name())
                : null;
        dropsAll |= run != null && run.findings.dropsAll();
        command =
            run == null || run.findings.commands().isEmpty()
                ? null
                : run.findings.commands().get(0);
      }
    }
    return findings.with(commands, dropsAll);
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
        List.of(new Findings.Command(Findings.Verb.EXECUTE, new Name(name.toString()), "")), false);
  }

  boolean placeHollow(Name name) {
    return place(
        List.of(new Findings.Command(Findings.Verb.PREPARE, new Name(name.toString()), "")), false);
  }

  private boolean place(List<Findings.Command> commands, boolean forQuery) {
    Map<Name, Placed> missing = new LinkedHashMap<>();
    for (Findings.Command command : commands) {
      Catalog.Entry entry = talk.session.catalog.find(command.name());
      if (entry != null && !entry.isSettled()) {
        return false;
      }
      boolean hollow = command.verb() != Findings.Verb.EXECUTE;
      Placed present = missing.getOrDefault(command.name(), placed.get(command.name()));
      if (entry != null
          && entry.current != null
          && (present == null || (present.hollow && !hollow))) {
        missing.put(command.name(), new Placed(entry.current, hollow));
      }
    }
    if (!missing.isEmpty() && talk.ledger.isEmpty()) {
      // Before a query that would begin its own transaction, ours must have ended.
      boolean alone = forQuery && !talk.open;
      missing.forEach((name, what) -> send(name, what, forQuery));
      if (alone) {
        talk.sendSync(Audience.NOBODY);
      }
    }
    return missing.isEmpty();
  }

  private void send(Name name, Placed what, boolean forQuery) {
    Witness blamed =
        new Witness() {
          @Override
          public Report explain(Report error) {
            failed = forQuery;
            return error;
          }
        };
    Witness last =
        new Witness() {
          @Override
          public Report explain(Report error) {
            return blamed.explain(error);
          }

          @Override
          public void ended(Outcome outcome) {
            talk.barriers--;
            if (outcome == Outcome.DONE) {
              placed.put(name, what);
            }
          }
        };
    talk.barriers++;
    placed.remove(name);
    talk.sendClose(name.toString(), blamed);
    Plan plan = what.statement.plan;
    if (what.hollow || !what.statement.fromSql) {
      talk.sendParse(what.hollow ? plan.hollow() : plan, name.toString(), Audience.ERRORS, last);
    } else {
      runPrepare(plan, blamed, last);
    }
  }

  /** Runs a PREPARE command without touching the client's unnamed statement or portal. */
  private void runPrepare(Plan command, Witness blamed, Witness last) {
    String ours = talk.cache.newName();
    talk.sendParse(command, ours, Audience.ERRORS, blamed);
    Frontend.bindNothing(talk.toServer.buffer(), ours);
    talk.sent(Frontend.BIND, Audience.ERRORS, blamed);
    Frontend.execute(talk.toServer.buffer(), ours);
    talk.sent(Frontend.EXECUTE, Audience.ERRORS, last);
    talk.cache.discard(ours);
  }

  /** Whether placing statements for the client's next query failed. */
  boolean forgetFailure() {
    boolean was = failed;
    failed = false;
    return was;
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
    talk.barriers++;
    return new Witness() {
      @Override
      public void saw(byte type, ByteBuf in, int index, int length) {
        if (type == Backend.COMMAND_COMPLETE
            && commands.hasNext()
            && Set.of("PREPARE", "DEALLOCATE")
                .contains(in.toString(index, length - 1, ISO_8859_1))) {
          apply(commands.next());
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

  private void apply(Findings.Command command) {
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
      Statement statement = new Statement(Plan.of(text, new byte[2], null, null), findings, true);
      catalog.put(command.name(), statement);
      placed.put(command.name(), new Placed(statement, false));
    }
  }
}
