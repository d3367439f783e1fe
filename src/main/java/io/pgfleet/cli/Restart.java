package io.pgfleet.cli;

import java.util.concurrent.Callable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;

/** Replaces a running node with a new process on the same host. */
@Command(
    name = "restart",
    description = "Starts a new node on the ports of the one at this URL, which then drains.")
final class Restart implements Callable<Integer> {
  @Mixin private Remote remote = new Remote();

  @Override
  public Integer call() {
    remote.ask("RESTART").notices().forEach(System.out::println);
    return 0;
  }
}
