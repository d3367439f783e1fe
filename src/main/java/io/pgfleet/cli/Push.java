package io.pgfleet.cli;

import static java.util.Objects.requireNonNull;

import io.pgfleet.config.Config;
import io.pgfleet.console.CommandTokenizer;
import io.pgfleet.console.PushedFile;
import io.vertx.core.json.JsonArray;
import io.vertx.core.json.JsonObject;
import java.util.concurrent.Callable;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;
import picocli.CommandLine.Spec;

/** Sends a file's shared settings to a node, which rolls them out. */
@Command(name = "push", description = "Changes every node together, or none.")
final class Push implements Callable<Integer> {
  private static final int WOULD_CHANGE = 3;

  @Spec private @Nullable CommandSpec spec;

  @Parameters(paramLabel = "FILE.ini")
  private String file = "";

  @Mixin private Remote remote = new Remote();

  @Option(names = "--dry-run", description = "Validate on every node, and change nothing.")
  private boolean dryRun;

  @Option(names = "--exit-code", description = "With --dry-run, exit 3 if something would change.")
  private boolean exitCode;

  @Option(
      names = "--with-users",
      description = "Push the user list, the HBA rules and the ident map too.")
  private boolean withUsers;

  @Option(
      names = "--force",
      description =
          "Close clients that block the push, skip silent nodes, and check no server. A dry run ignores this.")
  private boolean force;

  @Option(names = "--json", description = "Print JSON.")
  private boolean json;

  @Override
  public Integer call() {
    if (exitCode && !dryRun) {
      throw new CommandLine.ParameterException(
          requireNonNull(spec).commandLine(), "--exit-code needs --dry-run");
    }
    PushedFile pushed = PushedFile.read(file, withUsers, Config.overrides(System.getenv()));
    if (withUsers && remote.isExposed()) {
      System.err.println(
          "warning: the users' secrets cross the network without TLS; add ?sslmode=verify-full to --to, or use the node's Unix socket");
    }
    Remote.Answer answer =
        remote.ask(
            "FLEET PUSH "
                + (withUsers ? "WITH USERS " : "")
                + (dryRun ? "DRY_RUN " : force ? "FORCE " : "")
                + CommandTokenizer.quote(pushed.content().json().encode()));
    print(pushed, answer);
    return exitCode && !answer.notices().isEmpty() ? WOULD_CHANGE : 0;
  }

  private void print(PushedFile pushed, Remote.Answer answer) {
    if (json) {
      System.out.println(
          JsonObject.of(
                  "changes",
                  new JsonArray(answer.notices()),
                  "passed_over",
                  new JsonArray(pushed.passedOver()),
                  "warnings",
                  new JsonArray(answer.warnings()),
                  "nodes",
                  new JsonArray(answer.rows()))
              .encodePrettily());
      return;
    }
    System.out.println(
        answer.notices().isEmpty() ? "No setting changes." : String.join("\n", answer.notices()));
    pushed.note().ifPresent(System.out::println);
    answer.warnings().forEach(warning -> System.out.println("warning: " + warning));
    System.out.print("\n" + Grid.of(answer.rows(), "node", "generation", "result"));
  }
}
