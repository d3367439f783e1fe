package io.pgfleet.session;

import io.pgfleet.memory.SharedBytes;
import io.pgfleet.stats.Stat;
import io.pgfleet.wire.Backend;
import io.pgfleet.wire.Frames;
import io.pgfleet.wire.Frontend;
import io.pgfleet.wire.Report;
import java.util.ArrayDeque;
import java.util.Arrays;
import java.util.Objects;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Prepares clients' statements on the linked server, under names of ours.
 *
 * <p>A client's Parse always reaches the server, so that it sees the schema as it is now. A
 * statement that must be prepared again is described first: if its columns have changed, the client
 * gets the error that PostgreSQL gives for a cached plan, never rows that it would decode wrongly.
 */
final class Preparer {
  /** What became of the message that needs a statement. */
  enum Readiness {
    READY,
    WAITING,
    /** Something else was sent in its place. */
    ANSWERED
  }

  /**
   * A Describe, or a Bind with so many values, of the statement that the client knows by this raw
   * name.
   */
  record Use(byte type, String name, int values) {}

  private final Conversation talk;
  private final Renamer renamer = new Renamer();

  /** The plan whose columns were just found to have changed, as its cache key. */
  private @Nullable SharedBytes outdated;

  Preparer(Conversation talk) {
    this.talk = talk;
  }

  static Report overLimit(boolean tooLong) {
    return tooLong
        ? Report.error("54000", "a named prepared statement may be at most 8 MiB long")
        : Report.error(
            "54000",
            "too many prepared statements: a client may keep "
                + Catalog.MOST_STATEMENTS
                + ", with 32 MiB of text, while the pooler has the memory; close some");
  }

  void prepare(Name name, Statement statement) {
    String ours = talk.cache.newName();
    Plan draft = statement.plan();
    statement.pendingName = ours;
    talk.counters.add(Stat.CLIENT_PARSES, 1);
    talk.counters.add(Stat.SERVER_PARSES, 1);
    talk.sendParse(
        draft, ours, Audience.CLIENT, talk.session.catalog.change(name, statement, talk.group));
    talk.sendDescribe(
        ours,
        Audience.ERRORS,
        new Description() {
          @Override
          public void ended(Outcome outcome) {
            statement.pendingName = null;
            if (outcome == Outcome.DONE) {
              Parameters key =
                  statement.dialect.equals(talk.dialects.current()) ? talk.planParameters() : null;
              statement.replan(draft.described(types, columns, key));
            }
            if (outcome != Outcome.SKIPPED) {
              talk.cache.put(statement.plan(), ours);
            }
          }
        });
  }

  /**
   * Our name for the statement on this server; null if it is not there. After a change of the
   * schema PostgreSQL reads a statement again under the settings of whoever runs it next, so a
   * client whose settings have moved on stops sharing it.
   */
  @Nullable String nameOf(Statement statement) {
    if (statement.pendingName != null) {
      return statement.pendingName;
    }
    if (statement.plan().dialect != null
        && talk.dialects.hasDrifted(statement.plan(), statement.dialect)) {
      statement.replan(statement.plan().unshared());
    }
    return talk.cache.nameOf(statement.plan());
  }

  /** For a Bind or a Describe of a statement that this server lacks. */
  Readiness revive(Statement statement, Use use) {
    Plan plan = statement.plan();
    String ours = talk.cache.newName();
    return revive(
        plan,
        statement.dialect,
        use,
        ours,
        found -> {
          if (found != null) {
            // Read under other parameters than at first, it may not stand in for anyone else's.
            statement.replan(
                Objects.equals(talk.planParameters(), plan.dialect) ? found : plan.unshared());
            talk.cache.put(statement.plan(), ours);
          } else {
            talk.cache.discard(ours);
          }
        });
  }

  /** Prepares the plan under a name, then passes it on, or null if it cannot be used there. */
  Readiness revive(
      Plan plan, Dialect dialect, Use use, String rawName, Consumer<@Nullable Plan> result) {
    if (use.type == Frontend.DESCRIBE && plan.hasNoResult()) {
      // PostgreSQL describes such a statement without looking at it, even in a failed transaction.
      String hollow = talk.cache.newName();
      talk.sendParse(plan.hollow(), hollow, Audience.ERRORS, null);
      talk.sendDescribe(hollow, Audience.CLIENT, null);
      talk.cache.discard(hollow);
      return Readiness.ANSWERED;
    }
    if (plan.memory.equals(outdated)) {
      outdated = null;
      talk.sendFailure(
          () ->
              beforeError(
                  plan,
                  use,
                  Report.error("0A000", "cached plan must not change result type")
                      .withRoutine("RevalidateCachedQuery")));
      return Readiness.ANSWERED;
    }
    talk.barriers++;
    talk.counters.add(Stat.SERVER_PARSES, 1);
    Witness blamed =
        new Witness() {
          @Override
          public Report explain(Report error) {
            return beforeError(plan, use, error);
          }
        };
    talk.dialects.under(
        dialect,
        plan,
        blamed,
        () -> {
          talk.sendParse(plan, rawName, Audience.ERRORS, blamed);
          talk.sendDescribe(rawName, Audience.ERRORS, comparison(plan, result));
        });
    return Readiness.WAITING;
  }

  private Description comparison(Plan plan, Consumer<@Nullable Plan> result) {
    return new Description() {
      @Override
      public void ended(Outcome outcome) {
        talk.barriers--;
        boolean same =
            outcome == Outcome.DONE
                && (plan.columns == null || Arrays.equals(columns, plan.columns));
        if (outcome == Outcome.DONE && !same && plan.toleratesResult(columns)) {
          result.accept(plan.unshared());
          return;
        }
        outdated = outcome == Outcome.DONE && !same ? plan.memory : null;
        result.accept(same ? plan : null);
      }
    };
  }

  /**
   * PostgreSQL counts a Bind's values, and describes parameters, before it finds that the rest has
   * gone bad.
   */
  private Report beforeError(Plan plan, Use use, Report error) {
    if (use.type == Frontend.BIND && use.values != plan.parameterCount()) {
      return Report.error(
          Report.PROTOCOL_VIOLATION,
          "bind message supplies %d parameters, but prepared statement \"%s\" requires %d"
              .formatted(use.values, Frames.text(use.name), plan.parameterCount()));
    }
    if (use.type == Frontend.DESCRIBE && plan.columns != null && !error.code().equals("25P02")) {
      talk.toClient
          .buffer()
          .writeByte(Backend.PARAMETER_DESCRIPTION)
          .writeInt(4 + plan.types.length)
          .writeBytes(plan.types);
    }
    return error;
  }

  /** A witness for one request that names the statement, which puts its name back into errors. */
  Witness speakingOf(Name name) {
    renamer.names.add(name);
    return renamer;
  }

  /** One object for all requests, since they end in order, so that a Bind makes no garbage. */
  private final class Renamer implements Witness {
    final ArrayDeque<Name> names = new ArrayDeque<>(2);

    @Override
    public Report explain(Report error) {
      if (error.code().equals("26000") && StatementCache.OUR_NAME.matcher(error.message()).find()) {
        // Something that we cannot see, such as a function, has deallocated it.
        talk.cache.clear(false);
      }
      boolean aboutStatement =
          error.code().equals("26000") || error.code().equals(Report.PROTOCOL_VIOLATION);
      return aboutStatement
          ? error.replacing(StatementCache.OUR_NAME, names.element().toString())
          : error;
    }

    @Override
    public void ended(Outcome outcome) {
      names.remove();
    }
  }
}
