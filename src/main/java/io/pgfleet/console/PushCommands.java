package io.pgfleet.console;

import io.pgfleet.common.Causes;
import io.pgfleet.common.ControlLoop;
import io.pgfleet.config.Assignment;
import io.pgfleet.config.Config;
import io.pgfleet.config.ConfigException;
import io.pgfleet.config.Line;
import io.pgfleet.config.Setting;
import io.pgfleet.config.Settings;
import io.pgfleet.fleet.Fleet;
import io.pgfleet.fleet.Generation;
import io.pgfleet.fleet.History;
import io.pgfleet.fleet.Rollouts;
import io.vertx.core.Future;
import io.vertx.core.json.JsonObject;
import java.util.Iterator;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.stream.Stream;

/** The commands that make a new generation. Each reports its changes and every node's result. */
record PushCommands(
    ControlLoop control, NodeConfig nodeConfig, Fleet fleet, Rollouts rollouts, Pusher pusher) {
  static final String PUSH = "FLEET PUSH";
  private static final String USAGE = "[WITH USERS] [FORCE|DRY_RUN]";

  private static final TableLayout<Map.Entry<Rollouts.Outcome, String>> RESULTS =
      new TableLayout<Map.Entry<Rollouts.Outcome, String>>()
          .text("node", Map.Entry::getValue)
          .int8("generation", row -> row.getKey().generation().number())
          .text("result", row -> row.getKey().results().get(row.getValue()));

  List<Command> all() {
    return List.of(
        Command.admin(PUSH, USAGE + " [<settings>]", this::push),
        Command.admin("FLEET SET", "<key> = <value>", this::set),
        Command.admin("FLEET ROLLBACK", "[<generation>]", this::rollback));
  }

  private Generation head() {
    return rollouts.history().head();
  }

  /** Pushes this node's file, or else the settings that {@code pgfleet push} has sent as JSON. */
  private Future<Reply> push(Command.Call call) {
    Rollouts.Manner manner = Rollouts.Manner.PLAIN;
    String given = null;
    boolean withUsers = false;
    for (Iterator<String> words = call.arguments().iterator(); words.hasNext(); ) {
      String word = words.next();
      if (given == null && word.startsWith("{")) {
        given = word;
      } else if (manner == Rollouts.Manner.PLAIN && word.matches("(?i)force|dry_run")) {
        manner = Rollouts.Manner.valueOf(word.toUpperCase(Locale.ROOT));
      } else if (!withUsers
          && word.equalsIgnoreCase("with")
          && words.hasNext()
          && words.next().equalsIgnoreCase("users")) {
        withUsers = true;
      } else {
        throw new CommandException(
            "invalid command: expected " + PUSH + " " + USAGE + ", use SHOW HELP;");
      }
    }
    Reply reply = new Reply();
    return roll(
        given == null ? ownFile(withUsers, reply) : sent(given, withUsers),
        call,
        manner,
        PUSH,
        reply);
  }

  private Future<Generation.Content> ownFile(boolean withUsers, Reply reply) {
    Config config = nodeConfig.current();
    Map<String, List<Line>> kept = head().content().users();
    return control.executeBlocking(
        () -> {
          PushedFile file =
              PushedFile.read(
                  config.get(Settings.CONFFILE), withUsers, Config.overrides(System.getenv()));
          file.note().ifPresent(reply::notice);
          return withUsers ? file.content() : file.content().withUsers(kept);
        });
  }

  private Future<Generation.Content> sent(String json, boolean withUsers) {
    Map<String, List<Line>> kept = head().content().users();
    return control.executeBlocking(
        () -> {
          Generation.Content content = parse(json);
          if (content.users().isEmpty() == withUsers) {
            throw notAsWritten();
          }
          return withUsers ? content : content.withUsers(kept);
        });
  }

  private static Generation.Content parse(String json) {
    Generation.Content content;
    try {
      content = Generation.Content.of(new JsonObject(json));
    } catch (RuntimeException e) {
      throw notAsWritten();
    }
    content.assignments().stream()
        .flatMap(line -> Stream.of(line.key(), line.value(), line.place()))
        .forEach(CommandTokenizer::checkLength);
    content.users().values().stream()
        .flatMap(List::stream)
        .flatMap(line -> Stream.of(line.place(), line.text()))
        .forEach(CommandTokenizer::checkLength);
    return content;
  }

  private static CommandException notAsWritten() {
    return new CommandException("the settings are not as pgfleet push writes them");
  }

  private Future<Reply> set(Command.Call call) {
    Setting<?> setting = NodeCommands.changeable(NodeCommands.key(call));
    if (setting.is(Setting.Trait.NODE)) {
      throw new CommandException(setting + " describes one node, and is never pushed; use SET");
    }
    Assignment line =
        new Assignment(setting.section(), setting.name(), call.arguments().get(2), "FLEET SET");
    return roll(
        Future.succeededFuture(head().content().with(line)),
        call,
        Rollouts.Manner.PLAIN,
        "FLEET SET",
        new Reply());
  }

  private Future<Reply> rollback(Command.Call call) {
    History history = rollouts.history();
    Generation earlier =
        Stream.concat(Stream.of(Generation.ZERO), history.generations().stream())
            .filter(
                each ->
                    call.first() == null
                        ? history.head().number() > 0 && each.hash().equals(history.head().parent())
                        : String.valueOf(each.number()).equals(call.first()))
            .findAny()
            .orElseThrow(
                () -> new CommandException("there is no such generation; see SHOW FLEET HISTORY"));
    return roll(
        Future.succeededFuture(earlier.content()),
        call,
        Rollouts.Manner.PLAIN,
        "FLEET ROLLBACK",
        new Reply());
  }

  /**
   * Rolls a generation out. Only FLEET PUSH is skipped when no setting would change. FLEET SET and
   * FLEET ROLLBACK also decide which lines of the nodes' own files are overridden.
   */
  private Future<Reply> roll(
      Future<Generation.Content> content,
      Command.Call call,
      Rollouts.Manner manner,
      String tag,
      Reply reply) {
    String node = fleet.name();
    long base = head().number();
    return content
        .compose(
            settings ->
                pusher.push(
                    new Pusher.Request(settings, call.user(), manner, tag.equals(PUSH)), base))
        .recover(
            failure ->
                Future.failedFuture(
                    new CommandException(
                        (failure instanceof ConfigException
                                ? "nothing was changed: node " + node + ": "
                                : "")
                            + Causes.of(failure))))
        .map(
            outcome -> {
              outcome.generation().change().forEach(reply::notice);
              return reply
                  .warnings(outcome.warnings())
                  .warnings(fleet.vacantSeeds().stream().map(PushCommands::vacancy).toList())
                  .table(
                      RESULTS.fill(
                          outcome.results().keySet().stream()
                              .map(name -> Map.entry(outcome, name))
                              .toList()))
                  .complete(tag);
            });
  }

  private static String vacancy(String address) {
    return "no node is known at "
        + address
        + ", which the cluster's settings name; if one runs there, it was not asked";
  }
}
