package io.pgfleet.node;

import io.pgfleet.stats.VertxMeters;
import io.pgfleet.web.Metrics;
import io.vertx.core.Vertx;
import io.vertx.core.VertxOptions;
import io.vertx.core.file.FileSystemOptions;
import org.jspecify.annotations.Nullable;

/**
 * A node's event loops. Vert.x deals its loops out to verticles in turn, so verticles that must
 * share one get a Vert.x that has no other. That also keeps rendering off the control loop's
 * workers.
 */
record EventLoops(Vertx listeners, Vertx control, Vertx admin) {
  private static final int WORKERS = 4;

  static EventLoops start(int threads, @Nullable Metrics metrics) {
    Vertx listeners = Vertx.vertx(options(threads));
    if (metrics == null) {
      return new EventLoops(listeners, Vertx.vertx(options(1)), Vertx.vertx(options(1)));
    }
    Vertx admin = metrics.vertx(options(1));
    return new EventLoops(listeners, VertxMeters.forControl(options(1)).build(), admin);
  }

  private static VertxOptions options(int loops) {
    return new VertxOptions()
        .setEventLoopPoolSize(loops)
        .setWorkerPoolSize(WORKERS)
        .setPreferNativeTransport(true)
        .setBlockedThreadCheckInterval(60_000)
        .setFileSystemOptions(
            new FileSystemOptions()
                .setClassPathResolvingEnabled(false)
                .setFileCachingEnabled(false));
  }
}
