package io.pgfleet.cli;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNullElse;
import static org.assertj.core.api.Assertions.assertThat;

import io.pgfleet.common.Causes;
import io.pgfleet.config.ConfigException;
import io.pgfleet.fixture.Shell;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.io.PrintStream;
import picocli.CommandLine;

/** Runs one of the commands that talk to a node in this JVM, which spares the start of another. */
public final class InProcess {
  /** Collects what the present thread's command prints, since tests run commands side by side. */
  private static final ThreadLocal<OutputStream> OUTPUT = new ThreadLocal<>();

  static {
    System.setOut(diverting(System.out));
    System.setErr(diverting(System.err));
  }

  private InProcess() {}

  private static PrintStream diverting(PrintStream usual) {
    return new PrintStream(
        new OutputStream() {
          @Override
          public void write(int next) throws IOException {
            write(new byte[] {(byte) next}, 0, 1);
          }

          @Override
          public void write(byte[] bytes, int from, int length) throws IOException {
            requireNonNullElse(OUTPUT.get(), usual).write(bytes, from, length);
          }
        },
        true,
        UTF_8);
  }

  public static Shell.Result run(String... words) {
    ByteArrayOutputStream output = new ByteArrayOutputStream();
    OUTPUT.set(output);
    CommandLine line =
        new CommandLine(Main.class)
            .setExecutionExceptionHandler(
                (failure, command, parsed) -> {
                  assertThat(failure).isInstanceOf(ConfigException.class);
                  System.err.println(Causes.of(failure));
                  return 1;
                });
    try {
      return new Shell.Result(line.execute(words), output.toString(UTF_8));
    } finally {
      OUTPUT.remove();
      if (line.getSubcommands().get(words[0]).getMixins().get("remote") instanceof Remote remote) {
        remote.disconnect();
      }
    }
  }
}
