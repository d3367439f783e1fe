package io.pgfleet.cli;

import io.pgfleet.config.IniFile;
import io.pgfleet.console.Words;
import io.pgfleet.fleet.Generation;
import io.vertx.core.json.JsonArray;
import io.vertx.core.json.JsonObject;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/** Sends a file's shared settings to a node, which rolls them out. */
@Command(name = "push", description = "Changes every node together, or none.")
final class Push implements Runnable {
  @Parameters(paramLabel = "FILE.ini")
  private String file = "";

  @Mixin private Remote remote = new Remote();

  @Option(names = "--dry-run", description = "Validate on every node, and change nothing.")
  private boolean dryRun;

  @Option(
      names = "--force",
      description = "Close clients that block the push, and skip silent nodes.")
  private boolean force;

  @Option(names = "--json", description = "Print JSON.")
  private boolean json;

  @Override
  public void run() {
    String settings = Generation.Content.ofFile(IniFile.read(file)).json().encode();
    Remote.Answer answer =
        remote.ask(
            "FLEET PUSH " + (dryRun ? "DRY_RUN " : force ? "FORCE " : "") + Words.quote(settings));
    if (json) {
      System.out.println(
          JsonObject.of(
                  "changes",
                  new JsonArray(answer.notices()),
                  "warnings",
                  new JsonArray(answer.warnings()),
                  "nodes",
                  new JsonArray(answer.rows()))
              .encodePrettily());
      return;
    }
    System.out.println(
        answer.notices().isEmpty() ? "No setting changes." : String.join("\n", answer.notices()));
    answer.warnings().forEach(warning -> System.out.println("warning: " + warning));
    System.out.print("\n" + Grid.of(answer.rows(), "node", "generation", "result"));
  }
}
