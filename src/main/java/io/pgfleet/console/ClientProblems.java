package io.pgfleet.console;

import io.pgfleet.console.Problem.Kind;
import io.pgfleet.pool.CloseReason;
import io.pgfleet.proxy.client.SessionStateUsage;
import io.pgfleet.proxy.server.DisconnectCounters;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** Finds the clients that wait or are turned away. Only one thread at a time may use it. */
final class ClientProblems {
  /** A short queue is a pool at work, and is a problem only if it lasts. */
  private static final long SHORT_WAIT_MILLIS = 50;

  private static final Duration LASTING = Duration.ofSeconds(3);
  private static final long LONG_WAIT_MILLIS = 500;
  private static final long ALARMING_WAIT_MILLIS = 1000;

  /** Closes that an operator has asked for, by a command or a setting. */
  private static final Set<String> INTENDED =
      Stream.of(
              CloseReason.ADMINISTRATOR_COMMAND,
              CloseReason.DATABASE_MOVED,
              CloseReason.KILLED,
              CloseReason.CLIENT_IDLE_TIMEOUT)
          .map(CloseReason::label)
          .collect(Collectors.toUnmodifiableSet());

  private Map<String, Long> refusedBefore = Map.of();

  /** Returns the present problems, with the refusals since the last call. */
  List<Problem> find(
      List<PoolSample> pools, DisconnectCounters disconnectCounters, SessionStateUsage stateUsage) {
    List<Problem> found = new ArrayList<>();
    List<Map.Entry<SessionStateUsage.Key, SessionStateUsage.Usage>> pinners =
        pools.stream().anyMatch(pool -> pool.pins() != null) ? stateUsage.rows() : List.of();
    for (PoolSample pool : pools) {
      if (pool.loginError() != null) {
        String cause =
            pool.loginError()
                .replaceFirst(
                    "^server login has been failing, cached error: (.*) \\(server_login_retry\\)$",
                    "$1");
        found.add(
            Problem.error(
                    Kind.LOGIN_FAILING,
                    name(pool),
                    "Pool " + name(pool) + " cannot log in to PostgreSQL: " + cause)
                .in(pool.key().database(), pool.key().user()));
      }
      if (pool.pins() != null) {
        found.add(pinned(pool, pool.pins(), pinners));
      }
      if (pool.limitedBy() != null && pool.waitMillis() >= SHORT_WAIT_MILLIS) {
        found.add(waiting(pool, pool.limitedBy()));
      }
    }
    Map<String, Long> refused = refused(disconnectCounters);
    refused.forEach(
        (reason, count) -> {
          long more = count - refusedBefore.getOrDefault(reason, 0L);
          if (more > 0) {
            found.add(
                Problem.warning(
                        Kind.REFUSED,
                        reason,
                        "Clients are refused"
                            + (reason.equals(CloseReason.OTHER_LABEL)
                                ? " at login; the log says why"
                                : ": " + reason))
                    .affecting(more));
          }
        });
    refusedBefore = refused;
    return found;
  }

  private static Problem pinned(
      PoolSample pool,
      PoolSample.PinnedClients pins,
      List<Map.Entry<SessionStateUsage.Key, SessionStateUsage.Usage>> pinners) {
    String detail = PinProblem.detail(name(pool), pool, pins, pinners);
    return (pins.blocking() && pool.waitMillis() >= ALARMING_WAIT_MILLIS
            ? Problem.error(Kind.PINNED, name(pool), detail)
            : Problem.warning(Kind.PINNED, name(pool), detail))
        .in(pool.key().database(), pool.key().user())
        .affecting(pool.waiting());
  }

  private static Problem waiting(PoolSample pool, String limit) {
    String detail =
        "Clients wait for pool %s, limited by %s"
            .formatted(name(pool), Problem.limitInWords(limit));
    boolean alarming = pool.waitMillis() >= ALARMING_WAIT_MILLIS && !limit.equals("pause");
    return (alarming
            ? Problem.error(Kind.WAITING, name(pool), detail)
            : Problem.warning(Kind.WAITING, name(pool), detail))
        .in(pool.key().database(), pool.key().user())
        .affecting(pool.waiting())
        .after(
            Math.max(pool.waitMillis(), pool.peakWaitMillis()) >= LONG_WAIT_MILLIS
                ? Duration.ZERO
                : LASTING);
  }

  private static Map<String, Long> refused(DisconnectCounters disconnectCounters) {
    return disconnectCounters.rows().stream()
        .filter(
            row ->
                row.getKey().told()
                    && (row.getKey().atLogin() || !INTENDED.contains(row.getKey().reason())))
        .collect(Collectors.toMap(row -> row.getKey().reason(), Map.Entry::getValue, Long::sum));
  }

  private static String name(PoolSample pool) {
    return pool.key().database() + "/" + pool.key().user();
  }
}
