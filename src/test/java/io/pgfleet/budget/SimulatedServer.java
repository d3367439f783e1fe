package io.pgfleet.budget;

import io.pgfleet.fixture.Timeline;
import io.vertx.core.Future;
import io.vertx.core.Promise;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.stream.Collectors;

/**
 * PostgreSQL as the fence sees it: backends, sessions with locks, and statements that take time.
 */
final class SimulatedServer {
  /** A backend, from the moment that its node decides to open it. */
  static final class Backend {
    final int pid;
    final Set<Integer> seenBy = new HashSet<>();
    ConnectionPermit permit;
    Line line;
    boolean alive;

    /**
     * Whether it falls under the promise's limit: its ticket was lost before some node had seen it.
     */
    boolean escaped;

    Backend(int pid) {
      this.pid = pid;
    }
  }

  private final Timeline time;
  private final Map<Integer, Backend> backends = new LinkedHashMap<>();
  private final Map<Integer, Set<Ticket>> sessions = new LinkedHashMap<>();
  private int serial;
  int peak;

  SimulatedServer(Timeline time) {
    this.time = time;
  }

  Backend open(Line line, ConnectionPermit permit) {
    Backend backend = new Backend(++serial);
    backend.line = line;
    backend.permit = permit;
    backends.put(backend.pid, backend);
    return backend;
  }

  void start(Backend backend) {
    backend.alive = true;
    peak =
        Math.max(
            peak,
            (int) backends.values().stream().filter(each -> each.alive && !each.escaped).count());
  }

  void end(Backend backend) {
    backends.remove(backend.pid);
  }

  void seen(int tag, Claim claim) {
    claim.pids().stream()
        .map(backends::get)
        .filter(Objects::nonNull)
        .forEach(backend -> backend.seenBy.add(tag));
  }

  /** One node's health connection. */
  final class Line implements Fence {
    private final int tag;
    private int session;
    private boolean dead;

    Line(int tag) {
      this.tag = tag;
    }

    /** The server ends the session, and the node learns of it at its next statement. */
    void lose(boolean forGood) {
      sessions.remove(session);
      dead = forGood;
      backends.values().stream()
          .filter(backend -> backend.line.equals(this))
          .forEach(backend -> ticketless.add(backend));
    }

    @Override
    public Future<Reading> exchange(Set<Ticket> take, Set<Ticket> drop) {
      Promise<Reading> reply = Promise.promise();
      if (session == 0 && !dead) {
        session = ++serial;
        sessions.put(session, new HashSet<>());
      }
      step(
          reply,
          () -> {
            sessions.get(session).addAll(take);
            sessions.get(session).removeAll(drop);
            step(
                reply,
                () -> {
                  Map<Integer, Set<Ticket>> tickets = readLocks();
                  step(
                      reply,
                      () -> {
                        Set<Integer> alive =
                            backends.values().stream()
                                .filter(backend -> backend.alive)
                                .map(backend -> backend.pid)
                                .collect(Collectors.toSet());
                        time.soon(
                            100,
                            () -> {
                              tickets
                                  .values()
                                  .forEach(
                                      held ->
                                          held.stream()
                                              .filter(ticket -> ticket.kind() == Ticket.BACKEND)
                                              .map(ticket -> backends.get(ticket.number()))
                                              .filter(Objects::nonNull)
                                              .forEach(backend -> backend.seenBy.add(tag)));
                              reply.complete(
                                  new Reading(session, tickets, alive, "server", 10_000, 10_000));
                            });
                      });
                });
          });
      return reply.future();
    }

    private Map<Integer, Set<Ticket>> readLocks() {
      ticketless.removeIf(
          backend ->
              !backends.containsKey(backend.pid)
                  || sessions
                      .getOrDefault(backend.line.session, Set.of())
                      .contains(new Ticket(Ticket.BACKEND, backend.pid)));
      ticketless.forEach(backend -> backend.escaped |= !backend.seenBy.contains(tag));
      Map<Integer, Set<Ticket>> tickets = new LinkedHashMap<>();
      sessions.forEach((pid, held) -> tickets.put(pid, Set.copyOf(held)));
      return tickets;
    }

    private void step(Promise<Reading> reply, Runnable action) {
      time.soon(
          50,
          () -> {
            if (sessions.containsKey(session)) {
              action.run();
            } else if (!dead) {
              session = 0;
              reply.fail("connection lost");
            }
          });
    }

    /** Whether the session is there, and so whether what the node opens now has a ticket. */
    boolean isUp() {
      return sessions.containsKey(session);
    }

    @Override
    public Future<?> end(Set<Integer> pids) {
      return Future.failedFuture("nobody evicts in the simulation");
    }

    @Override
    public void close() {
      lose(dead);
      session = 0;
    }
  }

  /** The backends whose tickets went with a session, until they have new ones. */
  final Set<Backend> ticketless = new LinkedHashSet<>();
}
