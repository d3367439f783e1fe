package io.pgfleet.proxy;

import static java.util.Objects.requireNonNull;

import io.pgfleet.config.Config;
import io.pgfleet.config.Settings;
import io.pgfleet.config.Values;
import io.pgfleet.endpoint.Address;
import io.pgfleet.proxy.internal.ClientLoop;
import io.pgfleet.proxy.internal.ProxyContext;
import io.pgfleet.proxy.internal.relay.PooledClient;
import io.pgfleet.proxy.internal.server.CancelRequest;
import java.nio.ByteBuffer;
import java.security.MessageDigest;
import java.security.SecureRandom;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentSkipListMap;
import java.util.function.Function;

/**
 * Issues cancel keys, and takes a cancel request to the client that has its key. For any thread.
 *
 * <p>A key's first four bytes, which clients take for a process id, are a zero bit, 14 bits that
 * name the node, 2 that count hops between peers, and 15 random ones. The rest is random. No node's
 * number is below 32, which puts the id above 4,194,304, the most that Linux gives a process.
 */
public final class Cancels {
  private static final SecureRandom RANDOM = new SecureRandom();
  private static final int NODE_SHIFT = 17;
  private static final int NODE_MASK = 0x3FFF;
  private static final int LOWEST_NODE = 32;
  private static final int HOP = 1 << 15;
  private static final int HOPS = 3 * HOP;

  /** Takes a request to another node, and completes when that has dealt with it. */
  public interface Courier {
    CompletionStage<?> carry(int node, byte[] key);
  }

  private final ProxyContext proxy;
  private final int tag;
  private final Map<Long, PooledClient> clients = new ConcurrentHashMap<>();
  private final Map<Integer, Integer> forwarding = new ConcurrentSkipListMap<>();
  private volatile Courier fleet = (node, key) -> CompletableFuture.completedFuture(null);
  private volatile Function<Values, CompletionStage<List<Address>>> peerAddresses =
      peer -> CompletableFuture.completedFuture(List.of());

  Cancels(ProxyContext proxy, int tag) {
    this.proxy = proxy;
    this.tag = tag;
  }

  public void reachFleetBy(Courier courier) {
    fleet = courier;
  }

  public void findPeersBy(Function<Values, CompletionStage<List<Address>>> resolver) {
    peerAddresses = resolver;
  }

  /** The number that this node's keys carry. */
  public int node() {
    int peerId = proxy.config().get(Settings.PEER_ID);
    return number(peerId > 0 ? peerId : tag & NODE_MASK);
  }

  /** The lowest ids share the numbers of the highest. */
  private static int number(int id) {
    return id < LOWEST_NODE ? id + NODE_MASK + 1 - LOWEST_NODE : id;
  }

  public byte[] issue(PooledClient client, boolean longKey) {
    byte[] key = new byte[longKey ? 36 : 8];
    do {
      RANDOM.nextBytes(key);
      ByteBuffer.wrap(key)
          .putInt(0, node() << NODE_SHIFT | (ByteBuffer.wrap(key).getInt() & (HOP - 1)) | 1);
    } while (clients.putIfAbsent(ByteBuffer.wrap(key).getLong(), client) != null);
    return key;
  }

  public void withdraw(byte[] key) {
    clients.remove(ByteBuffer.wrap(key).getLong());
  }

  /** Completes when the request has had its effect, or can have none. */
  public CompletionStage<?> receive(ByteBuffer request, ClientLoop loop) {
    if (request.remaining() < 8) {
      return CompletableFuture.completedFuture(null);
    }
    int pid = request.getInt(0);
    int node = pid >>> NODE_SHIFT & NODE_MASK;
    byte[] key = new byte[request.remaining()];
    request.putInt(0, pid & ~HOPS).get(0, key);
    if (clients.containsKey(request.getLong(0))) {
      return deliver(key);
    }
    Config config = proxy.config();
    // Keys of the first release carry a low id as it is.
    List<Integer> owners =
        config.peers().keySet().stream()
            .filter(
                id ->
                    (id == node || number(id) == node) && !id.equals(config.get(Settings.PEER_ID)))
            .toList();
    if (owners.isEmpty() || (pid & HOPS) == HOPS) {
      return fleet.carry(node, key);
    }
    ByteBuffer.wrap(key).putInt(0, pid + HOP);
    return CompletableFuture.allOf(
        owners.stream()
            .map(id -> forward(id, requireNonNull(config.peers().get(id)), key, loop))
            .toArray(CompletableFuture<?>[]::new));
  }

  private CompletableFuture<Boolean> forward(int id, Values peer, byte[] key, ClientLoop loop) {
    forwarding.merge(id, 1, Integer::sum);
    return peerAddresses
        .apply(peer)
        .thenComposeAsync(
            found ->
                found.isEmpty()
                    ? CompletableFuture.completedFuture(false)
                    : CancelRequest.send(loop, found.get(0), key),
            loop)
        .whenComplete((landed, failure) -> forwarding.merge(id, -1, Integer::sum))
        .toCompletableFuture();
  }

  /** Acts on a request, if its key is one of this node's. */
  public CompletionStage<Void> deliver(byte[] key) {
    PooledClient client = key.length < 8 ? null : clients.get(ByteBuffer.wrap(key).getLong());
    if (client == null || !MessageDigest.isEqual(key, client.key())) {
      return CompletableFuture.completedFuture(null);
    }
    return CompletableFuture.completedFuture(client)
        .thenComposeAsync(PooledClient::cancel, client.connection().loop);
  }

  /** For each peer that has been sent a request, how many are under way. */
  public Map<Integer, Integer> forwarding() {
    return Collections.unmodifiableMap(forwarding);
  }
}
