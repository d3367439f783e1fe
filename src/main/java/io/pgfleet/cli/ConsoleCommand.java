package io.pgfleet.cli;

import io.vertx.core.json.JsonArray;
import io.vertx.core.json.JsonObject;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/** Runs one console command, for a machine or an image that has no psql. */
@Command(name = "console", description = "Runs one console command, and prints its table.")
final class ConsoleCommand implements Runnable {
  @Mixin private Remote remote = new Remote();

  @Parameters(paramLabel = "COMMAND", description = "Such as 'SHOW FLEET POOLS'.")
  private String command = "";

  @Option(names = "--json", description = "Print JSON.")
  private boolean json;

  @Override
  public void run() {
    Remote.Answer answer = remote.ask(command);
    if (json) {
      System.out.println(
          JsonObject.of(
                  "rows",
                  new JsonArray(answer.rows()),
                  "notices",
                  new JsonArray(answer.notices()),
                  "warnings",
                  new JsonArray(answer.warnings()))
              .encodePrettily());
      return;
    }
    if (!answer.columns().isEmpty()) {
      System.out.print(Grid.of(answer.rows(), answer.columns().toArray(String[]::new)));
    }
    answer.notices().forEach(notice -> System.out.println(printable(notice)));
    answer.warnings().forEach(warning -> System.err.println("warning: " + printable(warning)));
  }

  /** A message can quote what a client chose, so control characters must not reach the terminal. */
  private static String printable(String message) {
    return message.replaceAll("[\\p{Cc}&&[^\\n\\t]]", "?");
  }
}
