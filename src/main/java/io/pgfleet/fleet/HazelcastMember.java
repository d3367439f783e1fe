package io.pgfleet.fleet;

import com.hazelcast.config.Config;
import com.hazelcast.core.HazelcastInstance;
import com.hazelcast.instance.EndpointQualifier;
import com.hazelcast.instance.impl.DefaultNodeContext;
import com.hazelcast.instance.impl.DefaultNodeExtension;
import com.hazelcast.instance.impl.HazelcastInstanceFactory;
import com.hazelcast.instance.impl.Node;
import com.hazelcast.instance.impl.NodeExtension;
import com.hazelcast.internal.networking.Channel;
import com.hazelcast.internal.networking.ChannelInitializer;
import com.hazelcast.internal.networking.HandlerStatus;
import com.hazelcast.internal.networking.InboundHandler;
import com.hazelcast.internal.networking.OutboundHandler;
import com.hazelcast.internal.nio.IOUtil;
import com.hazelcast.internal.server.ServerContext;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * Starts a Hazelcast member with two things that the open edition does not offer: its sockets run
 * through TLS, and it can be ended while it joins or merges.
 */
final class HazelcastMember extends DefaultNodeContext {
  private static final int HANDSHAKE_SECONDS = 10;

  private final ClusterCertificate identity;
  private final Runnable beforeJoin;
  private volatile @Nullable Node node;

  HazelcastMember(ClusterCertificate identity, Runnable beforeJoin) {
    this.identity = identity;
    this.beforeJoin = beforeJoin;
  }

  /** Starts the member, and blocks until it has joined the others or has found none. */
  HazelcastInstance start(Config config) {
    return HazelcastInstanceFactory.newHazelcastInstance(config, config.getInstanceName(), this);
  }

  /**
   * Closes the member's sockets and fails its operations. Hazelcast's public shutdown would wait
   * for a merge to end.
   */
  void abort() {
    Node running = node;
    if (running != null) {
      running.shutdown(true);
    }
  }

  @Override
  public NodeExtension createNodeExtension(Node owner) {
    return new DefaultNodeExtension(owner) {
      @Override
      public void beforeJoin() {
        super.beforeJoin();
        HazelcastMember.this.node = owner;
        beforeJoin.run();
      }

      @Override
      public Function<EndpointQualifier, ChannelInitializer> createChannelInitializerFn(
          ServerContext context) {
        Function<EndpointQualifier, ChannelInitializer> plain =
            super.createChannelInitializerFn(context);
        return endpoint -> channel -> secure(channel, plain.apply(endpoint), identity);
      }
    };
  }

  private static void secure(Channel channel, ChannelInitializer plain, ClusterCertificate identity)
      throws Exception {
    Tunnel tunnel = new Tunnel(identity.newEngine(channel.isClientMode()));
    channel.inboundPipeline().addLast(new Decrypter(tunnel));
    plain.initChannel(channel);
    channel.outboundPipeline().addLast(new Encrypter(tunnel));
    CompletableFuture.delayedExecutor(HANDSHAKE_SECONDS, TimeUnit.SECONDS, Runnable::run)
        .execute(
            () -> {
              if (!tunnel.isEstablished()) {
                IOUtil.closeResource(channel);
              }
            });
  }

  private static final class Decrypter extends InboundHandler<ByteBuffer, ByteBuffer> {
    private final Tunnel tunnel;

    Decrypter(Tunnel tunnel) {
      this.tunnel = tunnel;
    }

    @Override
    public void handlerAdded() {
      initSrcBuffer(2 * tunnel.recordBytes());
    }

    @Override
    public HandlerStatus onRead() throws IOException {
      boolean wasEstablished = tunnel.isEstablished();
      boolean more = tunnel.read(src.flip(), dst);
      src.compact();
      if (!wasEstablished || tunnel.wantsToWrite()) {
        channel.outboundPipeline().wakeup();
      }
      return more ? HandlerStatus.DIRTY : HandlerStatus.CLEAN;
    }
  }

  private static final class Encrypter extends OutboundHandler<ByteBuffer, ByteBuffer> {
    private final Tunnel tunnel;

    Encrypter(Tunnel tunnel) {
      this.tunnel = tunnel;
    }

    @Override
    public void handlerAdded() {
      initDstBuffer(2 * tunnel.recordBytes());
    }

    @Override
    public HandlerStatus onWrite() throws IOException {
      boolean shaking = tunnel.wantsToWrite();
      boolean more = tunnel.write(src, dst.compact());
      dst.flip();
      if (shaking) {
        // Records may have come that could not be read before these were written.
        channel.inboundPipeline().wakeup();
      }
      if (more) {
        return HandlerStatus.DIRTY;
      }
      return tunnel.isEstablished() ? HandlerStatus.CLEAN : HandlerStatus.BLOCKED;
    }
  }
}
