package io.pgfleet.node;

import io.pgfleet.common.Causes;
import io.pgfleet.common.ControlLoop;
import io.pgfleet.config.Assignment;
import io.pgfleet.config.Config;
import io.pgfleet.config.Settings;
import io.pgfleet.config.WatchMode;
import io.pgfleet.console.Lifecycle;
import io.pgfleet.console.Pusher;
import io.pgfleet.fleet.Fact;
import io.pgfleet.fleet.Fleet;
import io.pgfleet.fleet.Generation;
import io.pgfleet.fleet.History;
import io.pgfleet.fleet.Rollouts;
import io.vertx.core.Future;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.TimeUnit;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Does what {@code watch_files} asks for, on the control loop. */
final class FileWatcher {
  private static final Logger LOG = LoggerFactory.getLogger(FileWatcher.class);
  private static final long POLL_MILLIS = 1000;

  /** A failed push is tried again after this long, since its cause may pass. */
  private static final long PUSH_RETRY_NANOS = TimeUnit.SECONDS.toNanos(3);

  private static final long REPORT_NANOS = TimeUnit.MINUTES.toNanos(1);

  /** Why something is not in effect, and when that was last logged. */
  private record Failure(String cause, long reportedAt) {}

  private final ControlLoop control;
  private final Fleet fleet;
  private final Rollouts rollouts;
  private final Lifecycle lifecycle;
  private final Reloader reloader;
  private final Pusher pusher;
  private final Map<String, Failure> failures = new TreeMap<>();
  private @Nullable FileVersions versions;
  private @Nullable WatchedFiles last;

  /** The digests with which a reload was last tried. */
  private long triedIni;

  private long triedNamed;
  private long triedCopy;
  private long pushAt;

  FileWatcher(
      ControlLoop control,
      Fleet fleet,
      Rollouts rollouts,
      Lifecycle lifecycle,
      Reloader reloader,
      Pusher pusher) {
    this.control = control;
    this.fleet = fleet;
    this.rollouts = rollouts;
    this.lifecycle = lifecycle;
    this.reloader = reloader;
    this.pusher = pusher;
  }

  /** Starts watching. {@code first} is null if the node started without {@code watch_files}. */
  void start(@Nullable WatchedFiles first) {
    triedIni = WatchedFiles.digest(reloader.sources().inFile());
    triedNamed = first == null ? 0 : first.named();
    later();
  }

  List<String> failures() {
    return failures.values().stream().map(Failure::cause).toList();
  }

  private void later() {
    control.vertx().setTimer(POLL_MILLIS, timer -> poll().onComplete(done -> later()));
  }

  private Future<?> poll() {
    Config config = reloader.current();
    WatchMode mode = config.get(Settings.WATCH_FILES);
    if (mode != WatchMode.PUSH && versions != null) {
      versions = null;
      fleet.share(Fact.WATCHED_INI, "");
    }
    if (mode == WatchMode.OFF || lifecycle.stopping() != null) {
      failures.clear();
      return Future.succeededFuture();
    }
    return control
        .context()
        .executeBlocking(() -> WatchedFiles.read(config), false)
        .compose(
            files -> {
              // A file that is being written differs from one look to the next.
              boolean steady = files.isAs(last);
              last = files;
              return steady ? apply(files, mode) : Future.succeededFuture();
            })
        .andThen(done -> report());
  }

  private Future<?> apply(WatchedFiles files, WatchMode mode) {
    if (files.empty() != null && files.named() != triedNamed) {
      fail(
          "empty",
          files.empty()
              + " is empty, as if half written, so no file is read; put a comment in it if that is meant");
      return Future.succeededFuture();
    }
    failures.remove("empty");
    return (mode == WatchMode.PUSH && files.ini() != null
            ? push(files, files.ini())
            : Future.succeededFuture(true))
        .compose(mayReadIni -> reload(files, mayReadIni));
  }

  /** A bad ini file does not hold up a renewed certificate. */
  private Future<?> reload(WatchedFiles files, boolean mayReadIni) {
    boolean iniInEffect = files.iniDigest() == WatchedFiles.digest(reloader.sources().inFile());
    boolean namedChanged = files.named() != triedNamed;
    boolean iniDue = mayReadIni && !iniInEffect && (namedChanged || files.iniDigest() != triedIni);
    triedNamed = files.named();
    if (iniInEffect || iniDue) {
      triedIni = files.iniDigest();
    }
    if (iniInEffect) {
      failures.remove("ini");
    }

    Supplier<Future<?>> named =
        () ->
            namedChanged ? attempt("named", reloader.reloadNamedFiles()) : Future.succeededFuture();
    return iniDue
        ? attempt("ini", reloader.reload())
            .onSuccess(done -> failures.remove("named"))
            .mapEmpty()
            .recover(failure -> named.get().mapEmpty())
        : named.get();
  }

  private Future<?> attempt(String what, Future<?> change) {
    return change
        .onSuccess(done -> failures.remove(what))
        .onFailure(failure -> fail(what, "a changed file is not in effect: " + Causes.of(failure)));
  }

  /** Pushes a changed file, and gives whether a reload may read it. It may not before the push. */
  private Future<Boolean> push(WatchedFiles files, List<Assignment> ini) {
    History history = rollouts.history();
    Generation.Content content =
        Generation.Content.ofFile(ini).withUsers(history.head().content().users());
    long copy = content.settingsDigest();
    fleet.share(Fact.WATCHED_INI, Long.toString(copy));
    FileVersions known =
        versions != null
            ? versions
            : new FileVersions(
                Generation.Content.ofFile(reloader.sources().inFile()).settingsDigest(),
                history.generations());
    versions = known;
    FileVersions.Comparison verdict =
        known.judge(copy, history.generations(), files.writtenAt(), everyoneHas(copy));
    if (verdict == FileVersions.Comparison.KNOWN) {
      failures.remove("push");
      return Future.succeededFuture(true);
    }
    if (verdict == FileVersions.Comparison.DOUBTFUL) {
      fail(
          "push",
          "its ini file may be older than the one that was last pushed, so it is not; FLEET PUSH applies it");
    } else if (rollouts.isSettled() && (copy != triedCopy || System.nanoTime() - pushAt > 0)) {
      triedCopy = copy;
      return pusher
          .push(
              new Pusher.Request(content, FileVersions.AUTHOR, Rollouts.Manner.PLAIN, true),
              history.head().number())
          .map(
              outcome -> {
                known.settle(copy, outcome.generation().number());
                failures.remove("push");
                outcome.warnings().forEach(LOG::warn);
                return true;
              })
          .otherwise(
              failure -> {
                // Of two nodes that keep meeting, one soon comes first.
                pushAt =
                    System.nanoTime()
                        + ThreadLocalRandom.current()
                            .nextLong(PUSH_RETRY_NANOS, 2 * PUSH_RETRY_NANOS);
                fail("push", "its changed ini file is not pushed yet: " + Causes.of(failure));
                return false;
              });
    }
    return Future.succeededFuture(false);
  }

  private boolean everyoneHas(long copy) {
    return fleet.livingMembers().stream()
        .allMatch(
            member -> member.isHeard() && Fact.WATCHED_INI.of(member).equals(Long.toString(copy)));
  }

  private void fail(String what, String cause) {
    Failure before = failures.get(what);
    if (before == null || !before.cause.equals(cause)) {
      failures.put(what, new Failure(cause, System.nanoTime() - REPORT_NANOS));
    }
  }

  private void report() {
    failures.replaceAll(
        (what, failure) -> {
          if (System.nanoTime() - failure.reportedAt < REPORT_NANOS) {
            return failure;
          }
          LOG.warn("watch_files: {}", failure.cause);
          return new Failure(failure.cause, System.nanoTime());
        });
  }
}
