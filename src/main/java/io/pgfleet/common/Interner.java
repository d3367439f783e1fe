package io.pgfleet.common;

import java.lang.ref.WeakReference;
import java.util.Map;
import java.util.WeakHashMap;

/** Maps equal values to one shared object, which it holds weakly. Any thread may use it. */
public final class Interner<T> {
  private final Map<T, WeakReference<T>> known = new WeakHashMap<>();

  public synchronized T intern(T value) {
    WeakReference<T> reference = known.get(value);
    T found = reference == null ? null : reference.get();
    if (found == null) {
      known.put(value, new WeakReference<>(value));
    }
    return found == null ? value : found;
  }
}
