package io.pgfleet.cli;

import io.pgfleet.config.ConfigException;
import io.pgfleet.console.CommandTokenizer;
import io.vertx.core.json.JsonObject;
import java.io.IOException;
import java.util.List;
import java.util.concurrent.Callable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/** Holds the fleet's transactions while another program changes or restarts the primary. */
@Command(
    name = "switchover",
    sortOptions = false,
    description =
        "Holds new transactions on every node, runs a command, and resumes on a writable primary.")
final class Switchover implements Callable<Integer> {
  @Mixin private Remote remote = new Remote();

  @Option(
      names = "--database",
      paramLabel = "NAME",
      description = "Hold only the entries that lead to this database's servers.")
  private String database = "";

  @Option(
      names = "--timeout",
      paramLabel = "TIME",
      converter = Gate.Millis.class,
      description = "The longest that clients are held, such as 45s (30s).")
  private long timeout = 30_000;

  @Option(
      names = "--force",
      description = "Close clients that block the pause, and skip silent nodes.")
  private boolean force;

  @Parameters(
      paramLabel = "COMMAND",
      arity = "1..*",
      description = "The program and its arguments, after --.")
  private List<String> command = List.of();

  @Override
  public Integer call() throws IOException, InterruptedException {
    String target = database.isEmpty() ? "" : " " + CommandTokenizer.quote(database);
    long seconds = (timeout + 999) / 1000;
    step("Holding new transactions for at most " + seconds + " s, and waiting for running ones.");
    run("FLEET PAUSE" + target + " FOR " + seconds + (force ? " FORCE" : ""));
    try {
      step("Running " + command.get(0) + ".");
      int status = new ProcessBuilder(command).inheritIO().start().waitFor();
      if (status != 0) {
        throw new ConfigException(command.get(0) + " exited with status " + status);
      }
      step("Waiting until every node has a writable primary.");
      long waited =
          run("FLEET WAIT_PRIMARY" + target).stream()
              .mapToLong(node -> node.getLong("paused_ms"))
              .max()
              .orElse(0);
      step("The pause held clients for at most " + waited + " ms.");
    } finally {
      run("FLEET RESUME" + target);
      step("The fleet has resumed.");
    }
    return 0;
  }

  private List<JsonObject> run(String sql) {
    Remote.Answer answer = remote.ask(sql);
    answer.warnings().forEach(warning -> step("warning: " + warning));
    return answer.rows();
  }

  private static void step(String text) {
    System.out.println(text);
  }
}
