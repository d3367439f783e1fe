package io.pgfleet.console;

import io.pgfleet.config.Config;
import io.pgfleet.config.Setting;
import io.pgfleet.fleet.Generation;
import io.pgfleet.fleet.Rollouts;
import io.pgfleet.stats.Traffic;
import io.vertx.core.Future;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** What the console asks of the node that it runs in. */
public interface NodeControl {
  /** The ways to stop. */
  enum Stop {
    NOW,
    WAIT_FOR_SERVERS,
    WAIT_FOR_CLIENTS,
    DRAIN
  }

  /** Reads the files again. Fails with {@link ConfigException}, and then has changed nothing. */
  Future<List<String>> reload();

  /** Changes one setting on this node, until the next reload. Fails as {@link #reload} does. */
  Future<List<String>> set(Setting<?> setting, String value);

  /** Whether it takes new clients. Any thread may ask. */
  boolean isReady();

  Rollouts rollouts();

  /** What a push of these settings would change, with secrets masked. */
  List<String> changesTo(Generation.Content content);

  /** The source of each entry that does not have its default, by key. Any thread may ask. */
  Map<String, String> origins();

  void stop(Stop how);

  /** Null while it runs on. */
  @Nullable Stop stopping();

  /** Copies each database's counters now, and leaves adding them up to the thread that asks. */
  Supplier<Map<String, Traffic>> trafficLater();

  /** The configuration that a push of these settings would give. Any thread may ask. */
  Optional<Config> configUnder(Generation.Content content);

  /** Of the user, HBA and certificate files in use, by setting. Any thread may ask. */
  Map<String, Long> fileDigests();

  /** Why files that {@code watch_files} has seen change are not in effect. */
  List<String> watchFailures();

  /** Any thread may ask. */
  List<EventLog.Event> events();

  void note(EventLog.Kind kind, String detail);

  /** Of the servers that are watched, by address. */
  Map<String, ServerCheck> serverChecks();

  /** The log lines that could not be written since the start. */
  long droppedLogLines();
}
