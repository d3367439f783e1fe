package io.pgfleet.node.log;

import io.pgfleet.common.Causes;
import java.io.IOException;
import java.io.OutputStream;
import java.util.ArrayDeque;
import java.util.Queue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.LongAdder;
import java.util.function.Function;
import org.apache.commons.lang3.function.FailableSupplier;
import org.jspecify.annotations.Nullable;

/**
 * Queues log lines for one destination, which a dedicated thread opens and writes. Only that thread
 * blocks on the destination; a line that does not fit, or cannot be written, is dropped and
 * counted.
 *
 * <p>Logback's appenders cannot keep that count. {@code AsyncAppender} drops silently, limits
 * events and not bytes, and flushes only by stopping. {@code FileAppender} hides failed writes, and
 * opens its file on the caller's thread, which a pipe with no reader would block for ever.
 */
final class LogQueue {
  private static final int MAX_BYTES = 1 << 20;

  /** While the queue never empties, drops are reported this often. */
  private static final long REPORT_NANOS = TimeUnit.SECONDS.toNanos(1);

  private static final String TOO_SLOW = "they were not read fast enough";

  private final FailableSupplier<OutputStream, IOException> opener;
  private final Function<String, byte[]> warning;
  private final LongAdder dropped;

  // Guarded by this.
  private final Queue<byte[]> lines = new ArrayDeque<>();
  private int bytes;
  private boolean writing;
  private boolean closed;
  private long unreported;
  private String dropCause = TOO_SLOW;
  private @Nullable CompletableFuture<Void> opening;

  // Used only by the queue's thread.
  private @Nullable OutputStream out;
  private long reportedAt = System.nanoTime();

  private LogQueue(
      FailableSupplier<OutputStream, IOException> opener,
      Function<String, byte[]> warning,
      LongAdder dropped) {
    this.opener = opener;
    this.warning = warning;
    this.dropped = dropped;
  }

  /**
   * Creates a queue and starts its thread. The caller must then call {@link #open}.
   *
   * @param warning encodes a warning about this destination as a log line
   * @param dropped counts the lines that are lost
   */
  static LogQueue start(
      String name,
      FailableSupplier<OutputStream, IOException> opener,
      Function<String, byte[]> warning,
      LongAdder dropped) {
    LogQueue queue = new LogQueue(opener, warning, dropped);
    Thread thread = new Thread(queue::run, "log-" + name);
    thread.setDaemon(true);
    thread.start();
    return queue;
  }

  /** Reopens the destination before the next line. If that fails, the old stream stays in use. */
  synchronized CompletableFuture<Void> open() {
    if (opening == null) {
      opening = new CompletableFuture<>();
      notifyAll();
    }
    return opening;
  }

  synchronized void add(byte[] line) {
    if (closed || bytes + line.length > MAX_BYTES) {
      drop(1, TOO_SLOW);
    } else {
      lines.add(line);
      bytes += line.length;
      notifyAll();
    }
  }

  /** Waits until every line is written, or until the deadline, a {@link System#nanoTime} value. */
  synchronized void flush(long deadline) {
    try {
      while ((writing || !lines.isEmpty()) && deadline - System.nanoTime() > 0) {
        TimeUnit.NANOSECONDS.timedWait(this, deadline - System.nanoTime());
      }
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    }
  }

  /** Flushes, drops what is left, and lets the thread end. */
  synchronized void close(long deadline) {
    flush(deadline);
    closed = true;
    drop(lines.size(), TOO_SLOW);
    lines.clear();
    notifyAll();
  }

  private synchronized void drop(int count, String cause) {
    unreported += count;
    dropCause = cause;
    dropped.add(count);
  }

  private void run() {
    for (Runnable step = next(); step != null; step = next()) {
      step.run();
    }
    replace(null);
  }

  /** Waits for the next task, which the caller runs without the lock. Returns null once closed. */
  private synchronized @Nullable Runnable next() {
    writing = false;
    notifyAll();
    while (!closed && opening == null && lines.isEmpty()) {
      try {
        wait();
      } catch (InterruptedException e) {
        closed = true;
      }
    }
    if (closed) {
      return null;
    }
    CompletableFuture<Void> opened = opening;
    if (opened != null) {
      opening = null;
      return () -> reopen(opened);
    }
    byte[] line = lines.remove();
    bytes -= line.length;
    writing = true;
    return () -> write(line);
  }

  private void reopen(CompletableFuture<Void> opened) {
    try {
      replace(opener.get());
      opened.complete(null);
    } catch (IOException e) {
      opened.completeExceptionally(e);
    }
  }

  private void replace(@Nullable OutputStream next) {
    OutputStream before = out;
    out = next;
    try {
      if (before != null) {
        before.close();
      }
    } catch (IOException e) {
      drop(0, Causes.of(e));
    }
  }

  private void write(byte[] line) {
    String failure = send(line);
    if (failure != null) {
      drop(1, failure);
      return;
    }
    long count;
    String cause;
    synchronized (this) {
      count = lines.isEmpty() || System.nanoTime() - reportedAt > REPORT_NANOS ? unreported : 0;
      cause = dropCause;
    }
    if (count > 0 && send(warning.apply(count + " log lines were dropped: " + cause)) == null) {
      reportedAt = System.nanoTime();
      synchronized (this) {
        unreported -= count;
      }
    }
  }

  /** Returns the error, or null. A single write for each line keeps a shared pipe readable. */
  private @Nullable String send(byte[] line) {
    if (out == null) {
      return "the log could not be opened";
    }
    try {
      out.write(line);
      out.flush();
      return null;
    } catch (IOException e) {
      return Causes.of(e);
    }
  }
}
