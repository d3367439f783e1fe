package io.pgfleet.console;

import io.pgfleet.common.Causes;
import io.pgfleet.common.LogFields;
import io.pgfleet.config.Setting;
import io.pgfleet.config.Settings;
import io.pgfleet.proxy.client.ConsoleHandler;
import io.vertx.core.AsyncResult;
import java.util.List;
import java.util.stream.Collectors;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Logs each console command that can change something: who, from where, what, and how it ended. */
final class Audit {
  private static final Logger LOG = LoggerFactory.getLogger(Audit.class);
  private static final String MASK = "********";

  private Audit() {}

  static void log(Command command, Command.Call call, String address, AsyncResult<?> outcome) {
    if (!changesSomething(command, call)) {
      return;
    }
    LOG.info(
        "audit: user={} addr={} command=\"{}\" outcome={}{}",
        LogFields.of("user", call.user()),
        LogFields.of("addr", address),
        LogFields.of(
            "command", (command.name() + " " + arguments(command, call.arguments())).strip()),
        LogFields.of("outcome", outcome.succeeded() ? "ok" : "failed"),
        outcome.succeeded() ? "" : ": " + Causes.of(outcome.cause()));
  }

  /** SET is open to everyone, for the parameters that drivers set and that it ignores. */
  private static boolean changesSomething(Command command, Command.Call call) {
    String key = call.first();
    return command.name().equals("SET")
        ? key != null && !NodeCommands.FIXED_PARAMETERS.containsKey(CommandTokenizer.name(key))
        : command.role() == ConsoleHandler.Role.ADMIN && command.listed();
  }

  private static String arguments(Command command, List<String> words) {
    if (command.name().endsWith("SET") && !words.isEmpty()) {
      // The value of a mistyped name may be a secret too.
      String key = CommandTokenizer.name(words.get(0));
      boolean shown =
          words.size() == 3
              && Settings.global(key)
                  .filter(setting -> !setting.is(Setting.Trait.SECRET))
                  .isPresent();
      return key + " = " + (shown ? CommandTokenizer.brief(words.get(2)) : MASK);
    }
    boolean push = command.name().equals(PushCommands.PUSH);
    return words.stream()
        .map(
            word ->
                push && !word.matches("(?i)with|users|force|dry_run")
                    ? "<settings>"
                    : CommandTokenizer.brief(word))
        .collect(Collectors.joining(" "));
  }
}
