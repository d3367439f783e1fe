package io.pgfleet.console;

import io.pgfleet.config.Config;
import io.pgfleet.config.Setting;
import io.pgfleet.fleet.Generation;
import io.vertx.core.Future;
import java.util.List;
import java.util.Map;

/** The node's configuration. Only the control loop may change it, and any thread may read it. */
public interface NodeConfig {
  Config current();

  /** Reads the files again, and gives the warnings. If it fails, it has changed nothing. */
  Future<List<String>> reload();

  /** Changes one setting on this node until the next reload. A failure changes nothing. */
  Future<List<String>> set(Setting<?> setting, String value);

  /** Returns what a push of these settings would change, with secrets masked. */
  List<String> changesTo(Generation.Content content);

  /** Returns the configuration that a push of these settings would give. */
  Config under(Generation.Content content);

  /** Returns the source of each entry that does not have its default, by key. */
  Map<String, String> origins();

  /** Returns a digest of each user, HBA and certificate file in use, by setting. */
  Map<String, Long> fileDigests();
}
