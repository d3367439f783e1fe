package io.pgfleet.protocol;

import io.pgfleet.memory.SharedBytes;
import io.pgfleet.parameters.LiteralSettings;
import io.pgfleet.parameters.Parameters;
import io.pgfleet.sql.StatementName;
import io.pgfleet.stats.Stat;
import io.pgfleet.wire.Backend;
import io.pgfleet.wire.ErrorOrNotice;
import io.pgfleet.wire.Frames;
import io.pgfleet.wire.Frontend;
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
final class StatementPreparer {
  /** Tells the caller what to do with the message that needs a statement. */
  enum Readiness {
    READY,
    WAITING,
    /** The node has sent something else in the message's place. */
    ANSWERED
  }

  /**
   * A Describe or a Bind of the statement that the client knows by this raw name. A Bind also gives
   * its number of values.
   */
  record Use(byte type, String name, int values) {}

  private final ProtocolState protocol;
  private final Renamer renamer = new Renamer();

  /** The statement whose columns were just found to have changed, as its cache key. */
  private @Nullable SharedBytes outdated;

  StatementPreparer(ProtocolState protocol) {
    this.protocol = protocol;
  }

  static ErrorOrNotice overLimit(boolean tooLong) {
    return tooLong
        ? ErrorOrNotice.error("54000", "a named prepared statement may be at most 8 MiB long")
        : ErrorOrNotice.error(
            "54000",
            "too many prepared statements: a client may keep "
                + ClientStatements.MAX_STATEMENTS
                + ", with 32 MiB of text, while the pooler has the memory; close some");
  }

  void prepare(StatementName name, ClientStatement statement) {
    String ours = protocol.cache().newName();
    StatementKey draft = statement.key();
    statement.pendingName = ours;
    protocol.counters().add(Stat.CLIENT_PARSES, 1);
    protocol.counters().add(Stat.SERVER_PARSES, 1);
    protocol.sendParse(
        draft,
        ours,
        ReplyVisibility.CLIENT,
        protocol.session().statements.change(name, statement, protocol.group()));
    protocol.sendDescribe(
        ours,
        ReplyVisibility.ERRORS,
        new DescribeObserver() {
          @Override
          public void ended(Outcome outcome) {
            statement.pendingName = null;
            if (outcome == Outcome.DONE) {
              Parameters parameters =
                  statement.literalSettings.equals(protocol.literalSettings().current())
                      ? protocol.planParameters()
                      : null;
              statement.rekey(draft.described(types, columns, parameters));
            }
            if (outcome != Outcome.SKIPPED) {
              protocol.cache().put(statement.key(), ours);
            }
          }
        });
  }

  /**
   * Our name for the statement on this server; null if it is not there. After a change of the
   * schema PostgreSQL reads a statement again under the settings of whoever runs it next, so a
   * client whose settings have moved on stops sharing it.
   */
  @Nullable String nameOf(ClientStatement statement) {
    if (statement.pendingName != null) {
      return statement.pendingName;
    }
    if (statement.key().sharedUnder != null
        && protocol.literalSettings().hasDrifted(statement.key(), statement.literalSettings)) {
      statement.rekey(statement.key().unshared());
    }
    return protocol.cache().nameOf(statement.key());
  }

  /** Prepares a statement that this server connection lacks, for a Bind or a Describe. */
  Readiness prepareAgain(ClientStatement statement, Use use) {
    StatementKey key = statement.key();
    String ours = protocol.cache().newName();
    return prepareAgain(
        key,
        statement.literalSettings,
        use,
        ours,
        found -> {
          if (found != null) {
            // Read under other parameters than at first, it may not stand in for anyone else's.
            statement.rekey(
                Objects.equals(protocol.planParameters(), key.sharedUnder)
                    ? found
                    : key.unshared());
            protocol.cache().put(statement.key(), ours);
          } else {
            protocol.cache().discard(ours);
          }
        });
  }

  /** Prepares the statement under a name, then passes it on, or null if it cannot be used there. */
  Readiness prepareAgain(
      StatementKey key,
      LiteralSettings literalSettings,
      Use use,
      String rawName,
      Consumer<@Nullable StatementKey> result) {
    if (use.type == Frontend.DESCRIBE && key.hasNoResult()) {
      // PostgreSQL describes such a statement without looking at it, even in a failed transaction.
      String hollow = protocol.cache().newName();
      protocol.sendParse(key.hollow(), hollow, ReplyVisibility.ERRORS, null);
      protocol.sendDescribe(hollow, ReplyVisibility.CLIENT, null);
      protocol.cache().discard(hollow);
      return Readiness.ANSWERED;
    }
    if (key.memory.equals(outdated)) {
      outdated = null;
      protocol.sendFailure(
          () ->
              beforeError(
                  key,
                  use,
                  ErrorOrNotice.error("0A000", "cached plan must not change result type")
                      .withRoutine("RevalidateCachedQuery")));
      return Readiness.ANSWERED;
    }
    protocol.prelude().addBarrier();
    protocol.counters().add(Stat.SERVER_PARSES, 1);
    ReplyObserver blamed = ReplyObserver.onError(error -> beforeError(key, use, error));
    protocol
        .literalSettings()
        .under(
            literalSettings,
            key,
            blamed,
            () -> {
              protocol.sendParse(key, rawName, ReplyVisibility.ERRORS, blamed);
              protocol.sendDescribe(rawName, ReplyVisibility.ERRORS, comparison(key, result));
            });
    return Readiness.WAITING;
  }

  private DescribeObserver comparison(StatementKey key, Consumer<@Nullable StatementKey> result) {
    return new DescribeObserver() {
      @Override
      public void ended(Outcome outcome) {
        protocol.prelude().removeBarrier();
        boolean same =
            outcome == Outcome.DONE && (key.columns == null || Arrays.equals(columns, key.columns));
        boolean changed = outcome == Outcome.DONE && !same;
        boolean tolerated = changed && key.toleratesResult(columns);
        outdated = changed && !tolerated ? key.memory : null;
        result.accept(same ? key : tolerated ? key.unshared() : null);
      }
    };
  }

  /**
   * PostgreSQL counts a Bind's values, and describes parameters, before it finds that the rest has
   * gone bad.
   */
  private ErrorOrNotice beforeError(StatementKey key, Use use, ErrorOrNotice error) {
    if (use.type == Frontend.BIND && use.values != key.parameterCount()) {
      return ErrorOrNotice.error(
          ErrorOrNotice.PROTOCOL_VIOLATION,
          "bind message supplies %d parameters, but prepared statement \"%s\" requires %d"
              .formatted(use.values, Frames.text(use.name), key.parameterCount()));
    }
    if (use.type == Frontend.DESCRIBE && key.columns != null && !error.code().equals("25P02")) {
      protocol
          .toClient()
          .buffer()
          .writeByte(Backend.PARAMETER_DESCRIPTION)
          .writeInt(4 + key.types.length)
          .writeBytes(key.types);
    }
    return error;
  }

  /** Returns an observer that puts the client's name for the statement back into errors. */
  ReplyObserver renamingErrors(StatementName name) {
    renamer.names.add(name);
    return renamer;
  }

  /** One object for all requests, since they end in order, so that a Bind makes no garbage. */
  private final class Renamer implements ReplyObserver {
    final ArrayDeque<StatementName> names = new ArrayDeque<>(2);

    @Override
    public ErrorOrNotice explain(ErrorOrNotice error) {
      if (error.code().equals("26000") && StatementCache.OUR_NAME.matcher(error.message()).find()) {
        // Something that we cannot see, such as a function, has deallocated it.
        protocol.cache().clear(false);
      }
      boolean aboutStatement =
          error.code().equals("26000") || error.code().equals(ErrorOrNotice.PROTOCOL_VIOLATION);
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
