package io.pgfleet.console;

import io.pgfleet.proxy.client.ConsoleHandler;
import io.vertx.core.Future;
import java.util.List;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * One console command.
 *
 * @param name its keywords, in upper case
 * @param usage what may follow them; brackets mark what is optional
 * @param listed whether SHOW HELP has it
 */
record Command(
    String name,
    String usage,
    ConsoleHandler.Role role,
    Function<Call, Future<Reply>> action,
    boolean listed) {
  Command(
      String name, String usage, ConsoleHandler.Role role, Function<Call, Future<Reply>> action) {
    this(name, usage, role, action, true);
  }

  /** The words after the keywords, and who sent them. */
  record Call(List<String> arguments, String user, ConsoleHandler.Role role) {
    @Nullable String first() {
      return arguments.isEmpty() ? null : arguments.get(0);
    }
  }

  static Command admin(String name, String usage, Function<Call, Future<Reply>> action) {
    return new Command(name, usage, ConsoleHandler.Role.ADMIN, action);
  }

  /** Makes a command whose work is done when its action returns. */
  static Command atOnce(String name, String usage, Consumer<Call> action) {
    return admin(
        name,
        usage,
        call -> {
          action.accept(call);
          return Future.succeededFuture(Reply.done(name));
        });
  }

  /** Makes a PgBouncer command that only refuses, and says what to use instead. */
  static Command unsupported(String name, String refusal) {
    return new Command(
        name,
        "",
        ConsoleHandler.Role.ADMIN,
        call -> Future.failedFuture(new CommandException(refusal)),
        false);
  }

  int keywords() {
    return name.split(" ", -1).length;
  }

  boolean matches(List<String> words) {
    String[] keywords = name.split(" ", -1);
    return words.size() >= keywords.length
        && IntStream.range(0, keywords.length)
            .allMatch(i -> keywords[i].equalsIgnoreCase(words.get(i)));
  }

  int maxArguments() {
    return usage.isEmpty() ? 0 : usage.split(" ", -1).length;
  }
}
