package io.pgfleet.proxy.server;

import io.pgfleet.catalog.CatalogWatch;
import io.pgfleet.endpoint.Address;
import java.lang.ref.WeakReference;
import java.util.HashMap;
import java.util.Map;
import java.util.function.Consumer;

/** The node's {@link CatalogWatch} for each database on each server. Any thread may use it. */
public final class CatalogWatches {
  private record Key(String address, String database) {}

  /** A watch lives for as long as a pool or a connection refers to it. */
  private final Map<Key, WeakReference<CatalogWatch>> watches = new HashMap<>();

  private volatile Consumer<String> peers = database -> {};

  /** Sets how other nodes are told of DDL in a database. The callback must not wait for them. */
  public void tellPeersBy(Consumer<String> announcer) {
    peers = announcer;
  }

  synchronized CatalogWatch of(Address address, String database) {
    Key key = new Key(address.toString(), database);
    WeakReference<CatalogWatch> reference = watches.get(key);
    CatalogWatch watch = reference == null ? null : reference.get();
    if (watch == null) {
      watches.values().removeIf(each -> each.get() == null);
      watch = new CatalogWatch(() -> announce(database), System.nanoTime());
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
    long now = System.nanoTime();
    watches.forEach(
        (key, reference) -> {
          CatalogWatch watch = key.database.equals(database) ? reference.get() : null;
          if (watch != null) {
            watch.invalidate(now);
          }
        });
  }
}
