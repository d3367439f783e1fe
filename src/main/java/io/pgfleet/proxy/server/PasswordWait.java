package io.pgfleet.proxy.server;

import io.pgfleet.config.Config;
import io.pgfleet.config.Settings;
import io.pgfleet.endpoint.Address;
import java.util.HashMap;
import java.util.Map;
import java.util.OptionalLong;
import java.util.concurrent.TimeUnit;

/**
 * Decides how long a pool waits for a new password once a server has stopped taking the one that
 * worked. The server may have been changed first, with the node's file about to follow. A lone node
 * that says nothing of passwords that change does not wait, since PgBouncer does not.
 */
final class PasswordWait {
  private static final long MAX_NANOS = TimeUnit.SECONDS.toNanos(30);
  private static final int MAX_ADDRESSES = 64;

  /** The servers that have let the pool in, each with the time of its first refusal since. */
  private final Map<Address, OptionalLong> refusedAt = new HashMap<>();

  synchronized void accepted(Address address) {
    if (refusedAt.size() >= MAX_ADDRESSES) {
      refusedAt.clear();
    }
    refusedAt.put(address, OptionalLong.empty());
  }

  /** Whether to go on waiting for a new password, instead of giving the clients the error. */
  synchronized boolean goesOn(Address address, Config config, long now) {
    OptionalLong since =
        refusedAt.computeIfPresent(address, (same, first) -> OptionalLong.of(first.orElse(now)));
    return since != null
        && isWanted(config)
        && now - since.getAsLong()
            < Math.min(MAX_NANOS, config.get(Settings.SERVER_PASSWORD_GRACE).toNanos());
  }

  private static boolean isWanted(Config config) {
    return config.isSet(Settings.SERVER_PASSWORD_GRACE)
        || !config.get(Settings.SERVER_PASSWORD_COMMAND).isEmpty()
        || !config.get(Settings.CLUSTER_LISTEN).isEmpty();
  }
}
