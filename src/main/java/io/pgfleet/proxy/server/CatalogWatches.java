package io.pgfleet.proxy.server;

import io.pgfleet.catalog.CatalogWatch;
import io.pgfleet.endpoint.Address;
import java.lang.ref.WeakReference;
import java.util.HashMap;
import java.util.Map;
import java.util.function.Consumer;
import java.util.function.LongSupplier;

/** The node's {@link CatalogWatch} for each database on each server. Any thread may use it. */
public final class CatalogWatches {
  private record Key(String address, String database) {}

  /** A watch lives for as long as a pool or a connection refers to it. */
  private final Map<Key, WeakReference<CatalogWatch>> watches = new HashMap<>();

  private final LongSupplier clock;
  private final Consumer<String> peers;

  /** {@code peers} tells the other nodes of DDL in a database, and must not wait for them. */
  public CatalogWatches(LongSupplier clock, Consumer<String> peers) {
    this.clock = clock;
    this.peers = peers;
  }

  synchronized CatalogWatch of(Address address, String database) {
    Key key = new Key(address.toString(), database);
    WeakReference<CatalogWatch> reference = watches.get(key);
    CatalogWatch watch = reference == null ? null : reference.get();
    if (watch == null) {
      watches.values().removeIf(each -> each.get() == null);
      watch = new CatalogWatch(() -> announce(database), clock.getAsLong());
      watches.put(key, new WeakReference<>(watch));
    }
    return watch;
  }

  private void announce(String database) {
    invalidate(database);
    peers.accept(database);
  }

  /** A server can have several addresses, so every database of this name is checked again. */
  public synchronized void invalidate(String database) {
    long now = clock.getAsLong();
    watches.forEach(
        (key, reference) -> {
          CatalogWatch watch = key.database.equals(database) ? reference.get() : null;
          if (watch != null) {
            watch.invalidate(now);
          }
        });
  }
}
