package io.pgfleet.node;

import static java.nio.charset.StandardCharsets.UTF_8;

import ch.qos.logback.classic.Level;
import ch.qos.logback.classic.spi.ILoggingEvent;
import ch.qos.logback.classic.spi.ThrowableProxyUtil;
import ch.qos.logback.core.AppenderBase;
import io.pgfleet.config.Config;
import io.pgfleet.config.Settings;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.io.PrintStream;
import java.time.ZoneId;
import java.time.format.DateTimeFormatter;
import java.util.List;
import java.util.Locale;
import java.util.regex.Pattern;

/**
 * Writes PgBouncer's log lines to standard error, the log file and syslog. A full disk loses lines
 * only.
 */
final class LogWriter extends AppenderBase<ILoggingEvent> {
  private static final DateTimeFormatter TIME =
      DateTimeFormatter.ofPattern("yyyy-MM-dd HH:mm:ss.SSS zzz", Locale.US)
          .withZone(ZoneId.systemDefault());
  private static final Pattern CONTROL = Pattern.compile("[\\p{Cc}\\p{Zl}\\p{Zp}]");
  private static final int MOST_CHARACTERS = 8192;

  private final String pid = " [" + ProcessHandle.current().pid() + "] ";
  private final PrintStream nowhere =
      new PrintStream(OutputStream.nullOutputStream(), false, UTF_8);
  private PrintStream console = System.err;
  private PrintStream file = nowhere;
  private PrintStream syslog = nowhere;
  private List<String> syslogCommand = List.of();

  synchronized void open(Config config, boolean quiet) {
    String name = config.get(Settings.LOGFILE);
    PrintStream opened;
    try {
      opened =
          name.isEmpty()
              ? nowhere
              : new PrintStream(new FileOutputStream(name, true), false, UTF_8);
    } catch (IOException e) {
      throw config.error(Settings.LOGFILE, "cannot open logfile: " + e.getMessage());
    }
    openSyslog(config);
    file.close();
    file = opened;
    console = quiet ? nowhere : System.err;
  }

  /** Java has no way to the system's log but its {@code logger} program. */
  private void openSyslog(Config config) {
    List<String> command =
        config.get(Settings.SYSLOG)
            ? List.of(
                "logger",
                "--prio-prefix",
                "-t",
                config.get(Settings.SYSLOG_IDENT),
                "-p",
                config.get(Settings.SYSLOG_FACILITY) + ".info")
            : List.of();
    if (command.equals(syslogCommand)) {
      return;
    }
    try {
      PrintStream opened =
          command.isEmpty()
              ? nowhere
              : new PrintStream(
                  new ProcessBuilder(command)
                      .redirectOutput(ProcessBuilder.Redirect.DISCARD)
                      .redirectError(ProcessBuilder.Redirect.INHERIT)
                      .start()
                      .getOutputStream(),
                  true,
                  UTF_8);
      syslog.close();
      syslog = opened;
      syslogCommand = command;
    } catch (IOException e) {
      throw config.error(Settings.SYSLOG, "syslog needs the logger program: " + e.getMessage());
    }
  }

  @Override
  protected void append(ILoggingEvent event) {
    String message =
        event.getFormattedMessage()
            + (event.getThrowableProxy() == null
                ? ""
                : ": " + ThrowableProxyUtil.asString(event.getThrowableProxy()));
    // A name that a client chose must not start a line of its own, or steer a terminal.
    String text =
        CONTROL
            .matcher(message.substring(0, Math.min(message.length(), MOST_CHARACTERS)))
            .replaceAll(found -> "\\\\x%02x".formatted((int) found.group().charAt(0)));
    Level level = event.getLevel();
    String word =
        level.equals(Level.INFO) ? "LOG" : level.equals(Level.WARN) ? "WARNING" : level.toString();
    byte[] line =
        (TIME.format(event.getInstant()) + pid + word + " " + text + "\n").getBytes(UTF_8);
    console.write(line, 0, line.length);
    file.write(line, 0, line.length);
    if (!syslogCommand.isEmpty()) {
      syslog.println(
          "<" + ch.qos.logback.classic.util.LevelToSyslogSeverity.convert(event) + ">" + text);
    }
  }
}
