package io.pgfleet.console;

import io.pgfleet.config.Causes;
import io.pgfleet.config.ConfigException;
import io.pgfleet.proxy.Desk;
import io.pgfleet.wire.Report;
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
public final class Console implements Desk {
  private static final Logger LOG = LoggerFactory.getLogger(Console.class);

  private final Parts parts;
  private final List<Command> commands = new ArrayList<>();

  public Console(Parts parts, Tables tables) {
    this.parts = parts;
    commands.add(new Command("SHOW HELP", "", Role.STATS, call -> Future.succeededFuture(help())));
    tables.localNames().forEach(name -> show(name, () -> tables.local(name)));
    for (String name : tables.fleetNames()) {
      show("FLEET " + name, () -> tables.fleet(name, false));
      if (Tables.isMerged(name)) {
        show("FLEET " + name + " BY NODE", () -> tables.fleet(name, true));
      }
    }
    commands.addAll(new PoolCommands(parts).all());
    commands.addAll(new NodeCommands(parts.host()).all());
    commands.addAll(new FleetSwitches(parts).all());
    commands.addAll(new PushCommands(parts).all());
    commands.add(new Eviction(parts).command());
  }

  private void show(String name, Supplier<Future<Sheet>> sheet) {
    commands.add(
        new Command("SHOW " + name, "", Role.STATS, call -> sheet.get().map(Console::shown)));
  }

  private static Reply shown(Sheet sheet) {
    return new Reply().sheet(sheet).complete("SHOW");
  }

  private Reply help() {
    String usage =
        commands.stream()
            .filter(Command::listed)
            .map(command -> ("\n\t" + command.name() + " " + command.usage()).stripTrailing())
            .collect(Collectors.joining());
    return new Reply()
        .report(Report.of("NOTICE", "00000", "Console usage").withDetail(usage))
        .complete("SHOW");
  }

  @Override
  public CompletionStage<byte[]> answer(String sql, String user, Role role) {
    CompletableFuture<byte[]> answer = new CompletableFuture<>();
    parts
        .control()
        .runOnContext(
            now ->
                Future.succeededFuture(sql)
                    .map(Words::of)
                    .compose(words -> run(words, user, role))
                    .otherwise(Console::failure)
                    .onSuccess(reply -> answer.complete(reply.bytes())));
    return answer;
  }

  private Future<Reply> run(List<String> words, String user, Role role) {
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
      words.forEach(Words::checkLength);
    }
    if (command == null || words.size() - command.keywords() > command.mostArguments()) {
      return Future.succeededFuture(fixedParameter(words));
    }
    if (command.role() == Role.ADMIN && role != Role.ADMIN) {
      throw new CommandException("admin access needed");
    }
    Command.Call call =
        new Command.Call(words.subList(command.keywords(), words.size()), user, role);
    if (command.role() == Role.ADMIN) {
      // Only a database's name is logged, since other arguments may hold a secret.
      LOG.info(
          "{}{} command issued",
          command.name(),
          command.usage().contains("<db>") && call.first() != null
              ? " '" + call.first() + "'"
              : "");
    }
    return command.action().apply(call);
  }

  private static Reply fixedParameter(List<String> words) {
    String name =
        words.size() == 2 && words.get(0).equalsIgnoreCase("show") ? Words.name(words.get(1)) : "";
    String value = NodeCommands.FIXED_PARAMETERS.get(name);
    if (value == null) {
      throw new CommandException(
          "invalid command '"
              + Words.brief(String.join(" ", words.subList(0, Math.min(3, words.size()))))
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
    return new Reply().report(Report.error(Report.PROTOCOL_VIOLATION, Causes.of(failure)));
  }
}
