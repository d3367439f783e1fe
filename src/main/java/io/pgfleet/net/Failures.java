package io.pgfleet.net;

import io.pgfleet.common.Causes;
import io.pgfleet.memory.MemoryAccount;
import io.pgfleet.pool.CloseCause;
import io.pgfleet.pool.CloseReason;
import io.pgfleet.wire.ProtocolException;
import java.io.IOException;
import org.apache.commons.lang3.exception.ExceptionUtils;
import org.jspecify.annotations.Nullable;

/** Turns an exception into the reason why a connection ends. */
public final class Failures {
  /**
   * The cause for an OutOfMemoryError. The JVM exits when its heap is full, so one that is caught
   * must be about direct memory.
   */
  private static final CloseCause NO_BUFFER =
      CloseReason.OUT_OF_MEMORY.because("the pooler has no room for another network buffer");

  private Failures() {}

  /** Returns the cause for an exception that the handling of a connection's messages threw. */
  public static CloseCause of(Throwable thrown) {
    if (isOutOfMemory(thrown)) {
      return makeRoomForBuffers();
    } else if (thrown instanceof ProtocolException) {
      return CloseReason.PROTOCOL_VIOLATION.saying(Causes.of(thrown));
    } else if (thrown instanceof IndexOutOfBoundsException) {
      return CloseReason.PROTOCOL_VIOLATION.closeCause();
    }
    ConnectionLog.LOG.error("closing a connection after an unexpected error", thrown);
    return CloseReason.INTERNAL_ERROR.closeCause();
  }

  /** Returns the cause for the end of a server's stream, which is not always the server's doing. */
  public static CloseCause lossOfServer(@Nullable Throwable cause) {
    if (cause == null) {
      return CloseReason.SERVER_CRASHED.closeCause();
    }
    return isOutOfMemory(cause) ? makeRoomForBuffers() : crash(Causes.root(cause));
  }

  public static CloseCause crash(String cause) {
    return CloseReason.SERVER_CRASHED.saying(CloseReason.SERVER_CRASHED.text() + " " + cause);
  }

  /** Returns the cause for the end of a client's stream. */
  public static CloseCause lossOfClient(@Nullable Throwable cause) {
    if (cause != null && isOutOfMemory(cause)) {
      return makeRoomForBuffers();
    }
    return cause == null || cause instanceof IOException
        ? CloseReason.CLIENT_EOF.closeCause()
        : CloseReason.TLS_ERROR.because(Causes.root(cause));
  }

  public static CloseCause ofHandshake(Throwable cause) {
    return CloseReason.TLS_ERROR.saying("TLS handshake error: " + Causes.root(cause));
  }

  /** Without this, the clients that hold the memory would stay while every other one failed. */
  private static CloseCause makeRoomForBuffers() {
    MemoryAccount.NODE.evictAfterFailedAllocation();
    return NO_BUFFER;
  }

  private static boolean isOutOfMemory(Throwable failure) {
    return ExceptionUtils.indexOfType(failure, OutOfMemoryError.class) >= 0;
  }
}
