package io.pgfleet.console;

import io.pgfleet.common.Causes;
import io.pgfleet.config.Setting;
import io.pgfleet.config.Settings;
import io.pgfleet.proxy.client.ConsoleHandler;
import io.pgfleet.wire.ErrorOrNotice;
import io.vertx.core.Future;
import java.util.List;
import java.util.Map;

/** The commands that change the node's settings, or stop it. */
record NodeCommands(Lifecycle lifecycle, NodeConfig nodeConfig) {
  /** Drivers set these parameters when they connect, and the console ignores their values. */
  static final Map<String, String> FIXED_PARAMETERS =
      Map.of(
          "client_encoding",
          "UTF-8",
          "default_transaction_isolation",
          "read committed",
          "standard_conforming_strings",
          "on",
          "datestyle",
          "ISO",
          "timezone",
          "GMT",
          "extra_float_digits",
          "3",
          "application_name",
          "");

  List<Command> all() {
    return List.of(
        Command.admin("RELOAD", "", call -> reload()),
        // Open to the stats role for the fixed parameters only.
        new Command("SET", "<key> = <value>", ConsoleHandler.Role.STATS, this::set),
        Command.atOnce("SHUTDOWN", "", call -> lifecycle.stop(Lifecycle.Stop.NOW)),
        stop(Lifecycle.Stop.WAIT_FOR_SERVERS),
        stop(Lifecycle.Stop.WAIT_FOR_CLIENTS),
        Command.atOnce("DRAIN", "", call -> lifecycle.stop(Lifecycle.Stop.DRAIN)),
        Command.admin("RESTART", "", call -> restart()),
        Command.unsupported(
            "SUSPEND", "SUSPEND is not supported; use PAUSE, or DRAIN for a restart"),
        Command.unsupported(
            "SHOW FDS",
            "SHOW FDS is not supported: sockets are not handed to another process; use so_reuseport or DRAIN"));
  }

  private Command stop(Lifecycle.Stop how) {
    return Command.admin(
        "SHUTDOWN " + how,
        "",
        call -> {
          lifecycle.stop(how);
          return Future.succeededFuture(Reply.done("SHUTDOWN"));
        });
  }

  private Future<Reply> restart() {
    return lifecycle
        .restart()
        .map(
            pid ->
                new Reply()
                    .notice("process " + pid + " has taken over, and the old node drains")
                    .complete("RESTART"))
        .recover(
            failure ->
                Future.failedFuture(
                    new CommandException(
                        "RESTART failed, and the old node goes on: " + Causes.of(failure))));
  }

  private Future<Reply> reload() {
    return nodeConfig
        .reload()
        .map(warnings -> new Reply().warnings(warnings).complete("RELOAD"))
        .recover(
            failure ->
                Future.failedFuture(
                    new CommandException(
                        ErrorOrNotice.error(
                                "F0000", "RELOAD failed, see logs for additional details")
                            .withDetail(Causes.of(failure)))));
  }

  /** Checks that the arguments have the form {@code key = value}, and returns the key. */
  static String key(Command.Call call) {
    List<String> words = call.arguments();
    if (words.size() != 3 || !(words.get(1).equals("=") || words.get(1).equalsIgnoreCase("to"))) {
      throw new CommandException("invalid command: expected SET key = value, use SHOW HELP;");
    }
    return CommandTokenizer.name(words.get(0));
  }

  static Setting<?> changeable(String key) {
    Setting<?> setting =
        Settings.global(key).orElseThrow(() -> failed("there is no setting \"" + key + "\""));
    if (setting.is(Setting.Trait.FIXED)) {
      throw failed(key + " is read only at start");
    }
    if (setting.equals(Settings.SERVER_PASSWORD_COMMAND)) {
      throw failed(key + " runs a program, so only the node's file or environment can set it");
    }
    return setting;
  }

  private Future<Reply> set(Command.Call call) {
    String key = key(call);
    if (FIXED_PARAMETERS.containsKey(key)) {
      return Future.succeededFuture(new Reply().notice("SET ignored").complete("SET"));
    }
    if (call.role() != ConsoleHandler.Role.ADMIN) {
      throw new CommandException("admin access needed");
    }
    return nodeConfig
        .set(changeable(key), call.arguments().get(2))
        .map(warnings -> new Reply().warnings(warnings).complete("SET"))
        .recover(failure -> Future.failedFuture(failed(Causes.of(failure))));
  }

  private static CommandException failed(String cause) {
    return new CommandException(
        ErrorOrNotice.error(ErrorOrNotice.PROTOCOL_VIOLATION, "SET failed").withDetail(cause));
  }
}
