package io.pgfleet.fleet;

import io.pgfleet.budget.FenceLiveness;
import io.pgfleet.common.Causes;
import io.pgfleet.config.HostPort;
import io.vertx.core.Context;
import io.vertx.core.Future;
import java.util.Set;
import java.util.stream.Collectors;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Gives the roster what DNS and the fences show, and stores the roster in {@code state_dir}. */
final class RosterUpkeep {
  private static final Logger LOG = LoggerFactory.getLogger(RosterUpkeep.class);

  private final Context control;
  private final ClusterSettings joining;
  private final Roster roster;
  private final RefusalProbe refusals = new RefusalProbe();
  private Set<String> seeds = Set.of();
  private boolean lookingUp;
  private Absences stored;
  private Future<?> storing = Future.succeededFuture();

  RosterUpkeep(Context control, ClusterSettings joining, Roster roster) {
    this.control = control;
    this.joining = joining;
    this.roster = roster;
    stored = joining.remembered;
  }

  /** The other addresses that the settings gave last. */
  Set<String> seeds() {
    return seeds;
  }

  /** Completes when the roster expects every configured member. */
  Future<?> start() {
    return lookUp()
        .onSuccess(
            found -> {
              seeds.forEach(seed -> roster.expect(seed, System.nanoTime()));
              roster.listed(found.inDns());
              probe();
            });
  }

  private Future<Seeds.Found> lookUp() {
    lookingUp = true;
    return Future.fromCompletionStage(joining.seeds.find(), control)
        .andThen(over -> lookingUp = false)
        .onSuccess(
            found -> {
              seeds =
                  found.all().stream()
                      .filter(seed -> !seed.equals(joining.address))
                      .collect(Collectors.toSet());
              // An answer that lacks this node is no list of the fleet.
              if (found.inDns().contains(joining.address)) {
                roster.listed(found.inDns());
              }
            });
  }

  /** To be called each second. */
  void beat(FenceLiveness fences) {
    if (!lookingUp) {
      lookUp();
    }
    if (!roster.lost().isEmpty()) {
      fences.recount();
    }
    probe();
    if (storing.isComplete()) {
      store(roster.toRemember(true));
    }
  }

  private void probe() {
    for (String lost : roster.awaited()) {
      refusals.ifRefused(
          HostPort.parse(lost), () -> control.runOnContext(now -> roster.refused(lost)));
    }
  }

  /**
   * Stores the roster a last time. The nodes that run now may leave too, and could not tell this
   * node.
   */
  Future<?> stop() {
    return storing.transform(earlier -> store(roster.toRemember(false))).otherwiseEmpty();
  }

  private Future<?> store(Absences members) {
    if (!members.equals(stored)) {
      stored = members;
      storing =
          control
              .executeBlocking(
                  () -> {
                    joining.state.keep(members);
                    return true;
                  },
                  false)
              .onFailure(
                  failure ->
                      LOG.warn(
                          "a restart would forget the fleet's members: {}", Causes.of(failure)));
    }
    return storing;
  }
}
