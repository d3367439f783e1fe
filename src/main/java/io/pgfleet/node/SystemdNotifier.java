package io.pgfleet.node;

import static java.nio.charset.StandardCharsets.US_ASCII;

import io.netty.channel.ChannelException;
import io.netty.channel.epoll.Epoll;
import io.netty.channel.unix.DomainSocketAddress;
import io.netty.channel.unix.Socket;
import io.pgfleet.common.Causes;
import io.vertx.core.Future;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.Objects;
import java.util.function.Supplier;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Tells systemd how the node stands, as sd_notify(3) does: a datagram to {@code NOTIFY_SOCKET}. For
 * the control loop; the socket never blocks.
 */
final class SystemdNotifier {
  private static final Logger LOG = LoggerFactory.getLogger(SystemdNotifier.class);

  /** The time allowed after the last client, for closing the servers and leaving the fleet. */
  private static final Duration EXIT = Duration.ofSeconds(10);

  private enum State {
    STARTING,
    READY,
    STOPPING,
    REPLACED
  }

  private final String socket = Objects.requireNonNullElse(System.getenv("NOTIFY_SOCKET"), "");
  private State state;

  /** A successor is announced by the node that it replaces, since systemd hears only that one. */
  SystemdNotifier(boolean successor) {
    state = successor ? State.READY : State.STARTING;
  }

  /** Makes another process the service's main one. This process then says nothing more. */
  void handOverTo(long pid) {
    send("MAINPID=" + pid);
    state = State.REPLACED;
  }

  /** Announces that the ports are open. */
  void ready() {
    if (state == State.STARTING) {
      state = State.READY;
      send("READY=1");
    }
  }

  /** Runs a reload between the two notices that {@code Type=notify-reload} waits for. */
  void reloading(Supplier<Future<?>> reload) {
    // On Linux, Java's clock is CLOCK_MONOTONIC.
    sendIfReady("RELOADING=1\nMONOTONIC_USEC=" + System.nanoTime() / 1000);
    reload.get().onComplete(done -> sendIfReady("READY=1"));
  }

  void stopping() {
    if (state == State.STARTING || state == State.READY) {
      state = State.STOPPING;
      send("STOPPING=1");
    }
  }

  /** Asks systemd for the time that the drain takes, in case the unit allows less. */
  void draining(Duration timeout) {
    stopping();
    send("STATUS=draining\nEXTEND_TIMEOUT_USEC=" + timeout.plus(EXIT).toNanos() / 1000);
  }

  private void sendIfReady(String notice) {
    if (state == State.READY) {
      send(notice);
    }
  }

  private void send(String notice) {
    if (socket.isEmpty() || state == State.REPLACED) {
      return;
    }
    try {
      write(notice.getBytes(US_ASCII));
    } catch (IOException | ChannelException e) {
      LOG.warn("cannot notify systemd at {}: {}", socket, Causes.of(e));
    }
  }

  /** Writes through Netty, since the JDK has no Unix datagram sockets. */
  private void write(byte[] notice) throws IOException {
    if (!Epoll.isAvailable()) {
      throw new IOException("the native transport is not loaded");
    }
    Socket datagrams = Socket.newSocketDomainDgram();
    try {
      datagrams.connect(new DomainSocketAddress(socket.replaceFirst("^@", "\0")));
      if (datagrams.send(ByteBuffer.allocateDirect(notice.length).put(notice), 0, notice.length)
          == 0) {
        throw new IOException("its queue is full");
      }
    } finally {
      datagrams.close();
    }
  }
}
