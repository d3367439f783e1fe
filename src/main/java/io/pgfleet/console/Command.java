package io.pgfleet.console;

import io.pgfleet.proxy.Desk;
import io.vertx.core.Future;
import java.util.List;
import java.util.function.Consumer;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * One console command.
 *
 * @param name its keywords, in upper case
 * @param usage what may follow them; brackets mark what is optional
 */
record Command(String name, String usage, Desk.Role role, Function<Call, Future<Reply>> action) {
  /** The words after the keywords, and who sent them. */
  record Call(List<String> arguments, String user, Desk.Role role) {
    @Nullable String first() {
      return arguments.isEmpty() ? null : arguments.get(0);
    }
  }

  static Command admin(String name, String usage, Function<Call, Future<Reply>> action) {
    return new Command(name, usage, Desk.Role.ADMIN, action);
  }

  /** One that has done its work when the action returns. */
  static Command atOnce(String name, String usage, Consumer<Call> action) {
    return admin(
        name,
        usage,
        call -> {
          action.accept(call);
          return Future.succeededFuture(Reply.done(name));
        });
  }

  int keywords() {
    return name.split(" ", -1).length;
  }

  boolean matches(List<String> words) {
    return words.size() >= keywords()
        && String.join(" ", words.subList(0, keywords())).equalsIgnoreCase(name);
  }

  int mostArguments() {
    return usage.isEmpty() ? 0 : usage.split(" ", -1).length;
  }
}
