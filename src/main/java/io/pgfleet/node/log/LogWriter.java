package io.pgfleet.node.log;

import ch.qos.logback.classic.Level;
import ch.qos.logback.classic.spi.ILoggingEvent;
import ch.qos.logback.classic.spi.LoggingEvent;
import ch.qos.logback.core.UnsynchronizedAppenderBase;
import io.pgfleet.common.Causes;
import io.pgfleet.config.Config;
import io.pgfleet.config.ConfigException;
import io.pgfleet.config.LogFormat;
import io.pgfleet.config.Setting;
import io.pgfleet.config.Settings;
import java.io.FileDescriptor;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.time.Instant;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.LongAdder;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Hands each log line to the queues of standard error, the log file and syslog. Each destination
 * has its own queue, so a blocked destination does not silence the others.
 */
final class LogWriter extends UnsynchronizedAppenderBase<ILoggingEvent> {
  /** How long to wait for a destination to open, or to accept its last lines. */
  private static final long TIMEOUT_NANOS = TimeUnit.SECONDS.toNanos(2);

  /** The queue of each destination, or null for a destination that is not in use. */
  private record Queues(
      @Nullable LogQueue console, @Nullable LogQueue file, @Nullable LogQueue syslog) {}

  private volatile boolean json;
  private final LongAdder dropped = new LongAdder();
  private final LogQueue standardError =
      LogQueue.start(
          "stderr",
          () -> new FileOutputStream(FileDescriptor.err),
          text -> encode(warning(text)),
          dropped);
  private volatile Queues queues = new Queues(standardError, null, null);
  private String fileName = "";
  private List<String> syslogCommand = List.of();

  LogWriter() {
    standardError.open();
  }

  /**
   * Opens the configured destinations. This blocks, so never call it on an event loop. A
   * destination that is slow to open, such as a pipe with no reader, is accepted with a warning.
   */
  synchronized void open(Config config, boolean quiet) {
    Queues before = queues;
    String name = config.get(Settings.LOGFILE);
    List<String> command = syslogCommand(config);
    LogQueue file = name.equals(fileName) ? before.file : file(name);
    LogQueue syslog = command.equals(syslogCommand) ? before.syslog : syslog(command);
    try {
      if (syslog != null && !syslog.equals(before.syslog)) {
        awaitOpen(syslog, config, Settings.SYSLOG, "syslog needs the logger program: ");
      }
      if (file != null) {
        awaitOpen(file, config, Settings.LOGFILE, "cannot open logfile: ");
      }
      queues = new Queues(quiet ? null : standardError, file, syslog);
      use(config.get(Settings.LOG_FORMAT));
      fileName = name;
      syslogCommand = command;
    } finally {
      long deadline = System.nanoTime() + TIMEOUT_NANOS;
      Stream.of(before.file, before.syslog, file, syslog)
          .filter(Objects::nonNull)
          .filter(queue -> !queue.equals(queues.file) && !queue.equals(queues.syslog))
          .forEach(unused -> unused.close(deadline));
    }
  }

  private void awaitOpen(LogQueue queue, Config config, Setting<?> setting, String trouble) {
    try {
      queue.open().get(TIMEOUT_NANOS, TimeUnit.NANOSECONDS);
    } catch (ExecutionException e) {
      throw config.error(setting, trouble + Causes.of(e));
    } catch (TimeoutException e) {
      append(warning(setting + " is not open yet; lines wait for it while they fit"));
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      throw new ConfigException(trouble + Causes.of(e));
    }
  }

  private @Nullable LogQueue file(String name) {
    return name.isEmpty()
        ? null
        : LogQueue.start(
            "file", () -> new FileOutputStream(name, true), text -> encode(warning(text)), dropped);
  }

  private @Nullable LogQueue syslog(List<String> command) {
    return command.isEmpty()
        ? null
        : LogQueue.start(
            "syslog", () -> inputOf(command), text -> forSyslog(warning(text)), dropped);
  }

  /** Builds the {@code logger} command, since Java has no API for the system log. */
  private static List<String> syslogCommand(Config config) {
    return config.get(Settings.SYSLOG)
        ? List.of(
            "logger",
            "--prio-prefix",
            "-t",
            config.get(Settings.SYSLOG_IDENT),
            "-p",
            config.get(Settings.SYSLOG_FACILITY) + ".info")
        : List.of();
  }

  private static OutputStream inputOf(List<String> command) throws IOException {
    return new ProcessBuilder(command)
        .redirectOutput(ProcessBuilder.Redirect.DISCARD)
        .redirectError(ProcessBuilder.Redirect.INHERIT)
        .start()
        .getOutputStream();
  }

  void use(LogFormat format) {
    json = format == LogFormat.JSON;
  }

  boolean isJson() {
    return json;
  }

  private static ILoggingEvent warning(String text) {
    LoggingEvent event = new LoggingEvent();
    event.setInstant(Instant.now());
    event.setLevel(Level.WARN);
    event.setMessage(text);
    return event;
  }

  private byte[] encode(ILoggingEvent event) {
    return json ? LogLine.json(event) : LogLine.of(event).plain();
  }

  private byte[] forSyslog(ILoggingEvent event) {
    return json
        ? LogLine.syslog(event.getLevel(), LogLine.json(event))
        : LogLine.of(event).syslog();
  }

  @Override
  protected void append(ILoggingEvent event) {
    Queues now = queues;
    byte[] plain = encode(event);
    if (now.console != null) {
      now.console.add(plain);
    }
    if (now.file != null) {
      now.file.add(plain);
    }
    if (now.syslog != null) {
      now.syslog.add(forSyslog(event));
    }
  }

  /** Waits for all queues to drain. They drain in parallel, so they share one deadline. */
  void flush() {
    long deadline = System.nanoTime() + TIMEOUT_NANOS;
    Queues now = queues;
    Stream.of(standardError, now.file, now.syslog)
        .filter(Objects::nonNull)
        .forEach(queue -> queue.flush(deadline));
  }

  long dropped() {
    return dropped.sum();
  }
}
