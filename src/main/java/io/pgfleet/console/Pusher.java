package io.pgfleet.console;

import io.pgfleet.auth.AuthRules;
import io.pgfleet.common.ControlLoop;
import io.pgfleet.config.ConfigException;
import io.pgfleet.config.Line;
import io.pgfleet.fleet.Fleet;
import io.pgfleet.fleet.Generation;
import io.pgfleet.fleet.Rollouts;
import io.pgfleet.proxy.Proxy;
import io.vertx.core.Future;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Stream;

/** Makes a generation on the control loop, unless it would change nothing or cannot work. */
public record Pusher(
    ControlLoop control,
    Proxy proxy,
    NodeConfig nodeConfig,
    Fleet fleet,
    Rollouts rollouts,
    AbsentNodes absent,
    PushPreview preview) {

  /**
   * Who asks for what.
   *
   * @param onlyIfChanged whether it makes no generation when no setting would change
   */
  public record Request(
      Generation.Content content, String user, Rollouts.Manner manner, boolean onlyIfChanged) {}

  /** {@code base} is the number of the generation that the content was made from. */
  public Future<Rollouts.Outcome> push(Request request, long base) {
    // Working out the changes parses every setting, which is too long for the control loop.
    return control
        .executeBlocking(() -> changes(request))
        .compose(
            changes ->
                request.manner == Rollouts.Manner.FORCE
                    ? roll(request, changes, request.manner, base)
                    : check(request).compose(found -> decide(request, changes, found, base)));
  }

  /** The preview can take seconds, in which a node may drop out and begin to rejoin. */
  private Future<PushPreview.Findings> check(Request request) {
    long start = System.nanoTime();
    return absent
        .awaitMembership(start)
        .compose(clear -> preview.of(request.content))
        .compose(found -> absent.awaitMembership(start).map(found));
  }

  private List<String> changes(Request request) {
    Map<String, List<Line>> users = request.content.users();
    if (request.manner != Rollouts.Manner.FORCE
        && !users.isEmpty()
        && proxy.loaded().access().users().contains(request.user)
        && !AuthRules.usersOf(users).contains(request.user)) {
      throw new ConfigException(
          "the pushed users lack "
              + request.user
              + ", who could not log in to roll that back; add the user, or use FORCE");
    }
    return nodeConfig.changesTo(request.content);
  }

  private Future<Rollouts.Outcome> decide(
      Request request, List<String> own, PushPreview.Findings found, long base) {
    if (!found.refusals().isEmpty()) {
      return Future.failedFuture(
          "nothing was changed: "
              + String.join("\n", found.refusals())
              + "; FORCE pushes it all the same");
    }
    List<String> changes = own.isEmpty() ? found.changes() : own;
    // After a whole file was pushed, all nodes share its settings, so this node's diff stands for
    // all.
    boolean known = found.complete() || rollouts.history().head().content().whole();
    if (request.onlyIfChanged && changes.isEmpty() && known && rollouts.divergence().isEmpty()) {
      return roll(request, changes, Rollouts.Manner.DRY_RUN, base).map(this::unchanged);
    }
    if (changes.isEmpty() && !rollouts.divergence().isEmpty()) {
      changes = List.of("the nodes' generations: diverged -> one");
    }
    return roll(request, changes, request.manner, base)
        .map(
            outcome ->
                new Rollouts.Outcome(
                    outcome.generation(),
                    outcome.results(),
                    Stream.concat(outcome.warnings().stream(), found.warnings().stream())
                        .toList()));
  }

  private Future<Rollouts.Outcome> roll(
      Request request, List<String> changes, Rollouts.Manner manner, long base) {
    return rollouts.history().head().number() == base
        ? rollouts.push(
            request.content,
            changes,
            request.user + "@" + fleet.name(),
            System.currentTimeMillis(),
            manner)
        : Future.failedFuture("nothing was changed: another push was quicker; try again");
  }

  private Rollouts.Outcome unchanged(Rollouts.Outcome rehearsed) {
    Generation head = rollouts.history().head();
    Map<String, String> results = new TreeMap<>(rehearsed.results());
    results.replaceAll((node, result) -> result.equals("valid") ? "unchanged" : result);
    return new Rollouts.Outcome(
        new Generation(
            head.number(), head.parent(), head.author(), head.time(), List.of(), head.content()),
        results,
        rehearsed.warnings());
  }
}
