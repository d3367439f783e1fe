package io.pgfleet.cli;

import picocli.AutoComplete;
import picocli.CommandLine;
import picocli.CommandLine.Command;

/** Prints the script that completes commands and flags in a shell. */
@Command(name = "completion", description = "Prints a completion script for bash and zsh.")
final class Completion implements Runnable {
  @Override
  public void run() {
    System.out.print(AutoComplete.bash("pgfleet", new CommandLine(Main.class)));
  }
}
