package io.pgfleet.fleet;

import java.io.EOFException;
import java.io.IOException;
import java.nio.ByteBuffer;
import javax.net.ssl.SSLEngine;
import javax.net.ssl.SSLEngineResult;
import javax.net.ssl.SSLEngineResult.HandshakeStatus;
import javax.net.ssl.SSLException;

/** TLS over a pair of buffers in each direction. One thread reads through it and another writes. */
final class Tunnel {
  private final SSLEngine engine;
  private final ByteBuffer plain;
  private boolean established;

  Tunnel(SSLEngine engine) throws SSLException {
    this.engine = engine;
    plain = ByteBuffer.allocate(engine.getSession().getApplicationBufferSize()).flip();
    engine.beginHandshake();
  }

  int recordBytes() {
    return engine.getSession().getPacketBufferSize();
  }

  /** Whether each side has proved that it has the cluster's secret. */
  synchronized boolean isEstablished() {
    return established;
  }

  /** Decrypts what it can, and says whether some is left for which there was no room. */
  synchronized boolean read(ByteBuffer encrypted, ByteBuffer to) throws IOException {
    while (true) {
      int count = Math.min(plain.remaining(), to.remaining());
      to.put(plain.slice(plain.position(), count));
      plain.position(plain.position() + count);
      if (plain.hasRemaining()) {
        return true;
      }
      SSLEngineResult result = engine.unwrap(encrypted, plain.clear());
      plain.flip();
      if (!progressed(result)) {
        return false;
      }
    }
  }

  /** Encrypts what it can, and says whether some is left for which there was no room. */
  synchronized boolean write(ByteBuffer from, ByteBuffer encrypted) throws IOException {
    while (wantsToWrite() || (established && from.hasRemaining())) {
      if (!progressed(engine.wrap(from, encrypted))) {
        return true;
      }
    }
    return false;
  }

  synchronized boolean wantsToWrite() {
    return engine.getHandshakeStatus() == HandshakeStatus.NEED_WRAP;
  }

  private boolean progressed(SSLEngineResult result) throws IOException {
    if (result.getStatus() == SSLEngineResult.Status.CLOSED) {
      throw new EOFException("the peer closed the TLS session");
    }
    established |= result.getHandshakeStatus() == HandshakeStatus.FINISHED;
    boolean worked = false;
    for (Runnable task = engine.getDelegatedTask();
        task != null;
        task = engine.getDelegatedTask()) {
      task.run();
      worked = true;
    }
    return worked || result.bytesConsumed() + result.bytesProduced() > 0;
  }
}
