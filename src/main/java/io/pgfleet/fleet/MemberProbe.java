package io.pgfleet.fleet;

import static java.nio.charset.StandardCharsets.US_ASCII;

import io.netty.util.concurrent.DefaultThreadFactory;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.Proxy;
import java.net.Socket;
import java.util.Arrays;
import java.util.Collection;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;

/**
 * Finds the addresses at which a member answers. Hazelcast waits up to 15 seconds for each of the
 * others in turn, and fails a whole join for one that accepts and says nothing.
 */
final class MemberProbe {
  private static final byte[] GREETING = "HZC".getBytes(US_ASCII);
  private static final int CONNECT_MILLIS = 700;
  private static final int ANSWER_MILLIS = 1500;
  private static final int MAX_AT_ONCE = 64;

  private final ClusterCertificate identity;
  private final ThreadPoolExecutor threads =
      new ThreadPoolExecutor(
          MAX_AT_ONCE,
          MAX_AT_ONCE,
          10,
          TimeUnit.SECONDS,
          new LinkedBlockingQueue<>(),
          new DefaultThreadFactory("fleet-find", true));

  MemberProbe(ClusterCertificate identity) {
    this.identity = identity;
    threads.allowCoreThreadTimeOut(true);
  }

  /** Asks all of the addresses at once, and returns those at which a member answers. */
  List<InetSocketAddress> answering(Collection<InetSocketAddress> addresses) {
    List<CompletableFuture<Optional<InetSocketAddress>>> asked =
        addresses.stream()
            .map(
                address ->
                    CompletableFuture.supplyAsync(
                        () -> Optional.of(address).filter(this::answers), threads))
            .toList();
    return asked.stream().flatMap(answer -> answer.join().stream()).toList();
  }

  private boolean answers(InetSocketAddress address) {
    try (Socket plain = new Socket(Proxy.NO_PROXY)) {
      plain.connect(address, CONNECT_MILLIS);
      plain.setSoTimeout(ANSWER_MILLIS);
      Socket socket =
          identity
              .context()
              .getSocketFactory()
              .createSocket(plain, address.getHostString(), address.getPort(), false);
      socket.getOutputStream().write(GREETING);
      return Arrays.equals(socket.getInputStream().readNBytes(GREETING.length), GREETING);
    } catch (IOException e) {
      return false;
    }
  }
}
