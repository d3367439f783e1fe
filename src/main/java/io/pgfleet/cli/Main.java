package io.pgfleet.cli;

import io.pgfleet.common.Causes;
import io.pgfleet.common.Version;
import io.pgfleet.config.Assignment;
import io.pgfleet.config.Config;
import io.pgfleet.config.ConfigException;
import io.pgfleet.config.Section;
import io.pgfleet.config.Settings;
import io.pgfleet.node.ConfigLayers;
import io.pgfleet.node.Node;
import io.pgfleet.node.StartupConfig;
import io.pgfleet.node.log.Logs;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.stream.Stream;
import org.apache.commons.lang3.exception.ExceptionUtils;
import picocli.CommandLine;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/** Runs a node, with PgBouncer's flags, or one of the other commands. */
@Command(
    name = "pgfleet",
    description = "A PostgreSQL connection pooler that runs as a fleet.",
    subcommands = {
      Check.class,
      Plan.class,
      Push.class,
      Status.class,
      Top.class,
      Gate.class,
      Switchover.class,
      Restart.class,
      ConsoleCommand.class,
      Completion.class
    },
    sortOptions = false)
public final class Main implements Callable<Integer> {
  @Parameters(paramLabel = "FILE.ini", arity = "0..1", description = "The configuration.")
  private String file = "";

  @Option(
      names = {"-d", "--daemon"},
      description = "Run in the background; needs pidfile.")
  private boolean daemon;

  @Option(
      names = {"-q", "--quiet"},
      description = "Do not log to standard error.")
  private boolean quiet;

  @Option(
      names = {"-u", "--user"},
      paramLabel = "NAME",
      description = "Run as this system user.")
  private String user = "";

  @Option(
      names = {"-v", "--verbose"},
      description = "Log more; may be repeated.")
  private boolean[] verbose = {};

  @Option(names = "--drain-on-sigterm", description = "Make SIGTERM do what DRAIN does.")
  private boolean drainOnTerm;

  @Option(names = "--drain-on-sigint", description = "Make SIGINT do what DRAIN does.")
  private boolean drainOnInt;

  @Option(
      names = {"-R", "--reboot"},
      hidden = true)
  private boolean reboot;

  /** RESTART passes this, with the index of the successor's address in {@code cluster_listen}. */
  @Option(names = "--successor", hidden = true)
  private int successorAddress = -1;

  @Option(
      names = {"-V", "--version"},
      description = "Show the version.")
  private boolean version;

  @Option(
      names = {"-h", "--help"},
      usageHelp = true,
      scope = CommandLine.ScopeType.INHERIT,
      description = "Show this help.")
  boolean help;

  private Main() {}

  public static void main(String[] arguments) {
    int status = isOnlyAFile(arguments) ? runNode(arguments[0]) : execute(arguments);
    System.out.flush();
    Logs.flush();
    // Libraries' shutdown hooks would only wait for sockets that the kernel is about to close.
    Runtime.getRuntime().halt(status);
  }

  /** A lone file name skips picocli, whose reflection takes a fifth of a node's start-up time. */
  private static boolean isOnlyAFile(String[] arguments) {
    return arguments.length == 1 && arguments[0].endsWith(".ini") && !arguments[0].startsWith("-");
  }

  private static int runNode(String file) {
    Main main = new Main();
    main.file = file;
    try {
      return main.call();
    } catch (IOException | InterruptedException | RuntimeException e) {
      return failed(e);
    }
  }

  private static int execute(String[] arguments) {
    return new CommandLine(new Main())
        .setExpandAtFiles(false)
        .setExecutionExceptionHandler((failure, command, parsed) -> failed(failure))
        .execute(arguments);
  }

  /** Reports the failure, and returns the exit status. */
  private static int failed(Exception failure) {
    Logs.fatal(
        failure instanceof ConfigException || failure instanceof IOException
            ? Causes.of(failure)
            : ExceptionUtils.getStackTrace(failure));
    return 1;
  }

  @Override
  public Integer call() throws IOException, InterruptedException {
    if (version) {
      System.out.println(Version.FULL);
      return 0;
    }
    if (file.isEmpty() || reboot) {
      System.err.println(
          reboot
              ? "-R is not supported; use so_reuseport, or DRAIN one node at a time"
              : "no configuration file specified; try pgfleet --help");
      return CommandLine.ExitCode.USAGE;
    }
    try {
      return run();
    } catch (ConfigException e) {
      if (successorAddress >= 0) {
        System.out.println(Causes.of(e));
      }
      throw e;
    }
  }

  private int run() throws IOException, InterruptedException {
    List<Assignment> overrides = new ArrayList<>(Config.overrides(System.getenv()));
    if (verbose.length > 0) {
      overrides.add(
          new Assignment(
              Section.PGBOUNCER, Settings.VERBOSE.name(), String.valueOf(verbose.length), "-v"));
    }
    Logs.formatAs(overrides);
    ConfigLayers sources = ConfigLayers.read(file, overrides);
    Logs.formatAs(Stream.concat(sources.inFile().stream(), overrides.stream()).toList());
    String wanted = user.isEmpty() ? sources.config().get(Settings.USER) : user;
    if (!wanted.isEmpty() && !wanted.equals(System.getProperty("user.name"))) {
      throw new ConfigException(
          "cannot run as user \"" + wanted + "\": start the launcher as root or as that user");
    }
    if (daemon) {
      return Daemon.start(StartupConfig.of(sources).config(), command("-q"));
    }
    int address =
        successorAddress == 1 && sources.config().get(Settings.CLUSTER_LISTEN).size() > 1 ? 1 : 0;
    return Node.run(
        StartupConfig.toRun(sources, address),
        new Node.Launch(
            quiet,
            drainOnTerm,
            drainOnInt,
            successorAddress >= 0,
            address,
            command("--successor=" + (1 - address))));
  }

  /** Returns the command that runs this node again in the foreground, with one more flag. */
  private List<String> command(String flag) {
    List<String> words =
        new ArrayList<>(List.of(System.getProperty("pgfleet.launcher", "pgfleet"), flag));
    words.addAll(Collections.nCopies(verbose.length, "-v"));
    if (drainOnTerm) {
      words.add("--drain-on-sigterm");
    }
    if (drainOnInt) {
      words.add("--drain-on-sigint");
    }
    if (quiet && !flag.equals("-q")) {
      words.add("-q");
    }
    words.addAll(List.of("--user=" + user, "--", file));
    return words;
  }
}
