package io.pgfleet.protocol;

import static java.nio.charset.StandardCharsets.US_ASCII;

import io.pgfleet.memory.SharedBytes;
import io.pgfleet.sql.StatementName;
import java.util.ArrayDeque;
import java.util.HashMap;
import java.util.HexFormat;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.concurrent.ThreadLocalRandom;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * The statements that one server connection holds under names of ours, least recently used first.
 * It does not keep their texts, which live only as long as a client has them.
 */
final class StatementCache {
  private static final String PREFIX = "pgfleet_";
  private static final byte[] PREFIX_BYTES = PREFIX.getBytes(US_ASCII);

  /** Matches the names that the node gives to statements on a server. */
  static final Pattern OUR_NAME = Pattern.compile(PREFIX + "[0-9a-f]{16}");

  /** Limits the statement text that one backend keeps, in addition to the configured count. */
  private static final int MAX_BYTES = 32 << 20;

  /** Past this much text, a backend keeps only what some client can still use. */
  private static final int SPARE_BYTES = 1 << 20;

  private record Cached(String name, int length) {}

  private final ProtocolState protocol;
  private final LinkedHashMap<SharedBytes, Cached> byKey = new LinkedHashMap<>(16, 0.75f, true);
  private final Map<String, SharedBytes> byName = new HashMap<>();
  private final ArrayDeque<String> stale = new ArrayDeque<>(2);
  private long bytes;

  StatementCache(ProtocolState protocol) {
    this.protocol = protocol;
  }

  /** Returns a new statement name. It is random, so that no client can have chosen it already. */
  String newName() {
    return PREFIX + HexFormat.of().toHexDigits(ThreadLocalRandom.current().nextLong());
  }

  @Nullable String nameOf(StatementKey key) {
    Cached cached = byKey.get(key.memory);
    return cached == null ? null : cached.name;
  }

  int size() {
    return byKey.size();
  }

  void put(StatementKey key, String name) {
    remove(key.memory);
    byKey.put(key.memory, new Cached(name, key.text.length));
    byName.put(name, key.memory);
    bytes += key.text.length;
    if (bytes > SPARE_BYTES) {
      byKey.keySet().stream()
          .filter(other -> !other.isHeld() && !other.equals(key.memory))
          .toList()
          .forEach(this::remove);
    }
    while (byKey.size() > 1
        && (byKey.size() > protocol.settings().maxStatements() || bytes > MAX_BYTES)) {
      remove(byKey.keySet().iterator().next());
    }
  }

  private void remove(SharedBytes key) {
    Cached cached = byKey.remove(key);
    if (cached != null) {
      byName.remove(cached.name);
      bytes -= cached.length;
      discard(cached.name);
    }
  }

  /**
   * The client is about to use this name as its own. If it is one of ours, that statement is closed
   * first, so that the server answers as if it had never been there.
   */
  void vacate(StatementName name) {
    if (!name.startsWith(PREFIX_BYTES)) {
      return;
    }
    SharedBytes key = byName.get(name.toString());
    if (key != null) {
      remove(key);
    }
    protocol.scrub().giveUpIfNamed(name.toString()).forEach(this::discard);
    closeStale();
  }

  /** Has a statement closed before the next request, so that closing costs no round trip. */
  void discard(String rawName) {
    stale.add(rawName);
  }

  @Nullable String takeStale() {
    return stale.poll();
  }

  void closeStale() {
    for (String next = stale.poll(); next != null; next = stale.poll()) {
      close(next, ReplyVisibility.ERRORS);
    }
  }

  /** Closes a statement now, or again later if the server skips that. */
  void close(String rawName, ReplyVisibility visibility) {
    protocol.sendClose(
        rawName,
        visibility,
        ReplyObserver.onEnd(
            outcome -> {
              if (outcome != ReplyObserver.Outcome.DONE) {
                discard(rawName);
              }
            }));
  }

  /** Forgets every statement, after the server has dropped all or an unknown part of them. */
  void clear(boolean allGone) {
    if (!allGone) {
      byName.keySet().forEach(this::discard);
    }
    byKey.clear();
    byName.clear();
    bytes = 0;
  }
}
