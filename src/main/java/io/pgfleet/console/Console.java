package io.pgfleet.console;

import io.pgfleet.common.Causes;
import io.pgfleet.common.ControlLoop;
import io.pgfleet.config.ConfigException;
import io.pgfleet.proxy.client.ConsoleHandler;
import io.pgfleet.wire.ErrorOrNotice;
import io.vertx.core.Future;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Finds the command that a query names, checks the role that it needs, and runs it. */
final class Console implements ConsoleHandler {
  private static final Logger LOG = LoggerFactory.getLogger(Console.class);

  /** A longer query is split into words on a worker. */
  private static final int MAX_PARSED_ON_LOOP = 64 << 10;

  private final ControlLoop control;
  private final Tables tables;
  private final List<Command> commands = new ArrayList<>();

  /** The console runs these actions on the control loop, and answers on the admin loop. */
  Console(ControlLoop control, Tables tables, List<Command> actions) {
    this.control = control;
    this.tables = tables;
    commands.add(new Command("SHOW HELP", "", Role.STATS, call -> Future.succeededFuture(help())));
    tables.localNames().forEach(name -> show(name, () -> local(name)));
    for (String name : tables.fleetNames()) {
      show("FLEET " + name, () -> tables.fleet(name, false));
      if (tables.isMerged(name)) {
        show("FLEET " + name + " BY NODE", () -> tables.fleet(name, true));
      }
    }
    actions.stream().map(this::onControl).forEach(commands::add);
  }

  private Command onControl(Command command) {
    return new Command(
        command.name(),
        command.usage(),
        command.role(),
        call -> control.call(() -> command.action().apply(call), tables.admin()),
        command.listed());
  }

  private Future<TableSnapshot> local(String name) {
    return tables.view(name).map(rows -> new TableSnapshot(tables.columns(name), rows, List.of()));
  }

  private void show(String name, Supplier<Future<TableSnapshot>> snapshot) {
    commands.add(
        new Command(
            "SHOW " + name,
            "",
            Role.STATS,
            call -> snapshot.get().compose(filled -> tables.offLoop(() -> shown(filled)))));
  }

  private static Reply shown(TableSnapshot snapshot) {
    return new Reply().table(snapshot).complete("SHOW");
  }

  private Reply help() {
    String usage =
        commands.stream()
            .filter(Command::listed)
            .map(command -> ("\n\t" + command.name() + " " + command.usage()).stripTrailing())
            .collect(Collectors.joining());
    return new Reply()
        .report(ErrorOrNotice.of("NOTICE", "00000", "Console usage").withDetail(usage))
        .complete("SHOW");
  }

  @Override
  public CompletionStage<byte[]> answer(String sql, String user, Role role, String address) {
    CompletableFuture<byte[]> answer = new CompletableFuture<>();
    tables
        .admin()
        .runOnContext(
            now ->
                Future.succeededFuture(sql)
                    .compose(this::parse)
                    .compose(words -> run(words, user, role, address))
                    .otherwise(Console::failure)
                    .onSuccess(reply -> answer.complete(reply.bytes())));
    return answer;
  }

  private Future<List<String>> parse(String sql) {
    return sql.length() > MAX_PARSED_ON_LOOP
        ? tables.offLoop(() -> CommandTokenizer.of(sql))
        : Future.succeededFuture(CommandTokenizer.of(sql));
  }

  private Future<Reply> run(List<String> words, String user, Role role, String address) {
    if (words.isEmpty()) {
      return Future.succeededFuture(Reply.empty());
    }
    if (words.get(0).equalsIgnoreCase("select")) {
      words.set(0, "SHOW");
    }
    Command command =
        commands.stream()
            .filter(each -> each.matches(words))
            .max(Comparator.comparingInt(Command::keywords))
            .orElse(null);
    // A push checks each of the settings that it is sent.
    if (command == null || !command.name().equals(PushCommands.PUSH)) {
      words.forEach(CommandTokenizer::checkLength);
    }
    if (command == null || words.size() - command.keywords() > command.maxArguments()) {
      return Future.succeededFuture(fixedParameter(words));
    }
    Command.Call call =
        new Command.Call(words.subList(command.keywords(), words.size()), user, role);
    return Future.succeededFuture(call)
        .compose(same -> issue(command, call))
        .andThen(outcome -> Audit.log(command, call, address, outcome));
  }

  private static Future<Reply> issue(Command command, Command.Call call) {
    if (command.role() == Role.ADMIN && call.role() != Role.ADMIN) {
      throw new CommandException("admin access needed");
    }
    if (command.role() == Role.ADMIN) {
      // Only a database's name is logged, since other arguments may hold a secret.
      LOG.info(
          "{}{} command issued",
          command.name(),
          command.usage().contains("<db>") && call.arguments().size() == 1
              ? " '" + call.first() + "'"
              : "");
    }
    return command.action().apply(call);
  }

  private static Reply fixedParameter(List<String> words) {
    String name =
        words.size() == 2 && words.get(0).equalsIgnoreCase("show")
            ? CommandTokenizer.name(words.get(1))
            : "";
    String value = NodeCommands.FIXED_PARAMETERS.get(name);
    if (value == null) {
      throw new CommandException(
          "invalid command '"
              + CommandTokenizer.brief(
                  String.join(" ", words.subList(0, Math.min(3, words.size()))))
              + "', use SHOW HELP;");
    }
    return shown(new TableLayout<String>().text(name, text -> text).fill(List.of(value)));
  }

  private static Reply failure(Throwable failure) {
    if (failure instanceof CommandException refusal) {
      return new Reply().report(refusal.report());
    }
    if (failure.getStackTrace().length > 0 && !(failure instanceof ConfigException)) {
      LOG.error("a console command failed", failure);
    }
    return new Reply()
        .report(ErrorOrNotice.error(ErrorOrNotice.PROTOCOL_VIOLATION, Causes.of(failure)));
  }
}
