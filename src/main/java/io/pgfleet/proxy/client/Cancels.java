package io.pgfleet.proxy.client;

import io.pgfleet.config.Config;
import io.pgfleet.config.Settings;
import io.pgfleet.config.Values;
import io.pgfleet.endpoint.Address;
import io.pgfleet.proxy.server.CancelRequest;
import java.nio.ByteBuffer;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentSkipListMap;
import org.jspecify.annotations.Nullable;

/**
 * Issues cancel keys, and takes a cancel request to the client that has its key. For any thread.
 * {@link CancelKeys} has the layouts.
 */
public final class Cancels {
  /** From this node number on, a key's process id is above Linux's highest, 4,194,304. */
  private static final int LOWEST_NODE = 32;

  /** The ways to the other nodes and to the configured peers. */
  public interface Routes {
    /** Takes a request to another node, and completes when that node has dealt with it. */
    CompletionStage<?> toNode(int node, byte[] key);

    CompletionStage<List<Address>> addressesOf(Values peer);
  }

  private final ProxyContext proxy;
  private final int tag;
  private final Map<Long, PooledClient> clients = new ConcurrentHashMap<>();
  private final Map<Integer, Integer> forwarding = new ConcurrentSkipListMap<>();

  Cancels(ProxyContext proxy, int tag) {
    this.proxy = proxy;
    this.tag = tag;
  }

  /** The number that this node's keys carry. */
  public int node() {
    int peerId = proxy.config().get(Settings.PEER_ID);
    if (peerId > 0) {
      return CancelKeys.nodeOfPeer(peerId);
    }
    int drawn = tag & CancelKeys.NODE_MASK;
    return drawn < LOWEST_NODE ? drawn + CancelKeys.NODE_MASK + 1 - LOWEST_NODE : drawn;
  }

  public byte[] issue(PooledClient client, boolean longKey) {
    int peerId = proxy.config().get(Settings.PEER_ID);
    int length = longKey ? CancelKeys.LONG : CancelKeys.SHORT;
    byte[] key;
    do {
      key = peerId > 0 ? CancelKeys.ofPeer(peerId) : CancelKeys.ofNode(node(), length);
    } while (clients.putIfAbsent(CancelKeys.index(key), client) != null);
    return key;
  }

  void withdraw(byte[] key) {
    clients.remove(CancelKeys.index(key));
  }

  /** Completes when the request has had its effect, or can have none. */
  public CompletionStage<?> receive(ByteBuffer request, ClientLoop loop) {
    byte[] key = new byte[request.remaining()];
    request.get(0, key);

    if (key.length != CancelKeys.SHORT && key.length != CancelKeys.LONG) {
      return CompletableFuture.completedFuture(null);
    }
    if (clients.containsKey(CancelKeys.index(key))) {
      return deliver(key);
    }
    CompletableFuture<?> toPeer = forward(CancelKeys.peer(key), CancelKeys.towardsPeer(key), loop);
    // Random bits may name a peer. A key that surely does must not reach its client twice.
    if (toPeer != null && CancelKeys.isOfPeer(key)) {
      return toPeer;
    }
    CompletableFuture<?> inFleet =
        proxy.host.cancelRoutes().toNode(CancelKeys.node(key), key).toCompletableFuture();
    return toPeer == null ? inFleet : CompletableFuture.allOf(toPeer, inFleet);
  }

  /** Forwards a request to a peer. It returns null without a key or another peer's id. */
  private @Nullable CompletableFuture<Boolean> forward(
      int id, byte @Nullable [] key, ClientLoop loop) {
    Config config = proxy.config();
    Values peer = config.peers().get(id);
    if (key == null || peer == null || id == config.get(Settings.PEER_ID)) {
      return null;
    }
    forwarding.merge(id, 1, Integer::sum);
    return sendTo(peer, key, loop)
        .whenComplete((landed, failure) -> forwarding.merge(id, -1, Integer::sum))
        .toCompletableFuture();
  }

  /** Sends a request to a peer, and gives whether it arrived. */
  private CompletionStage<Boolean> sendTo(Values peer, byte[] key, ClientLoop loop) {
    return proxy
        .host
        .cancelRoutes()
        .addressesOf(peer)
        .thenComposeAsync(
            found ->
                found.isEmpty()
                    ? CompletableFuture.completedFuture(false)
                    : CancelRequest.forward(loop, found.get(0), key),
            loop);
  }

  /** Acts on a request, if its key is one of this node's. */
  public CompletionStage<Void> deliver(byte[] key) {
    PooledClient client = key.length < CancelKeys.SHORT ? null : clients.get(CancelKeys.index(key));
    if (client == null || !CancelKeys.opens(client.key(), key)) {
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
