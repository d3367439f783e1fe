package io.pgfleet.node.log;

import ch.qos.logback.classic.Level;
import ch.qos.logback.classic.LoggerContext;
import ch.qos.logback.classic.spi.Configurator;
import ch.qos.logback.core.spi.ContextAwareBase;
import io.pgfleet.config.Assignment;
import io.pgfleet.config.Config;
import io.pgfleet.config.Entry;
import io.pgfleet.config.LogFormat;
import io.pgfleet.config.Section;
import io.pgfleet.config.Settings;
import java.util.List;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Sets logging up. Logback finds this class as a service, which spares reading XML at start. */
public final class Logs extends ContextAwareBase implements Configurator {
  private static final LogWriter WRITER = new LogWriter();

  @Override
  public ExecutionStatus configure(LoggerContext loggers) {
    WRITER.setContext(loggers);
    WRITER.start();
    // Flush the log if a signal arrives before the node has installed its own handlers.
    Runtime.getRuntime().addShutdownHook(new Thread(Logs::flush, "log-flush"));
    ch.qos.logback.classic.Logger root = loggers.getLogger(Logger.ROOT_LOGGER_NAME);
    root.addAppender(WRITER);
    levels(loggers, 0);
    return ExecutionStatus.DO_NOT_INVOKE_NEXT_IF_ANY;
  }

  /** Libraries never log below INFO, where they might print what is on the wire. */
  private static void levels(LoggerContext loggers, int verbose) {
    loggers.getLogger(Logger.ROOT_LOGGER_NAME).setLevel(Level.WARN);
    loggers.getLogger("io.pgfleet").setLevel(verbose > 0 ? Level.DEBUG : Level.INFO);
    // Vert.x registers some gauges repeatedly for the same value, and Micrometer would warn.
    loggers.getLogger("io.micrometer.core.instrument.MeterRegistry").setLevel(Level.ERROR);
    for (String chatty :
        List.of(
            "com.hazelcast",
            "io.vertx.core.eventbus",
            "io.vertx.core.net",
            "io.vertx.spi.cluster")) {
      loggers.getLogger(chatty).setLevel(verbose > 1 ? Level.INFO : Level.OFF);
    }
  }

  /**
   * Applies the log settings and reopens the log file. On failure it throws {@link ConfigException}
   * and changes nothing. It may block for seconds, so never call it on an event loop.
   */
  public static void apply(Config config, boolean quiet) {
    LoggerContext loggers = (LoggerContext) LoggerFactory.getILoggerFactory();
    WRITER.open(config, quiet);
    levels(loggers, config.get(Settings.VERBOSE));
  }

  /**
   * Applies {@code log_format} from configuration lines that have not been validated yet, so that
   * even an error in those lines is logged in that format.
   */
  public static void formatAs(List<Assignment> lines) {
    lines.stream()
        .filter(
            line ->
                line.section() == Section.PGFLEET
                    && Entry.keyOf(line).equals(Settings.LOG_FORMAT.name()))
        .forEach(
            line ->
                WRITER.use(
                    line.value().equalsIgnoreCase("json") ? LogFormat.JSON : LogFormat.TEXT));
  }

  /** Reports the error that ends the process: in the log if it is JSON, else on standard error. */
  public static void fatal(String cause) {
    if (WRITER.isJson()) {
      LoggerFactory.getLogger(Logs.class).error("{}", cause);
    } else {
      flush();
      System.err.println(cause);
    }
  }

  /** Waits until every line is written, for two seconds at most. */
  public static void flush() {
    WRITER.flush();
  }

  /** Returns the number of lost lines, counted once for each destination that a line missed. */
  public static long dropped() {
    return WRITER.dropped();
  }
}
