package io.pgfleet.budget;

import io.pgfleet.config.Line;
import io.pgfleet.endpoint.Address;
import io.pgfleet.fixture.Timeline;
import io.vertx.core.Future;
import io.vertx.core.Promise;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;

/** The real budget of one node, with made-up pools, clock and board around it. */
final class SimulatedNode implements Budget.Clock, ClaimExchange {
  private static final Address SERVER = new Address("/server", null, 5432, false);
  private static final int SILENCE_MILLIS = 4000;

  private record Heard(List<Claim> claims, long sentAt) {}

  final SimulatedServer.Line line;
  final List<SimulatedPool> pools = new ArrayList<>();
  int side;
  boolean crashed;

  private final int tag;
  private final Timeline time;
  private final SimulatedServer server;
  private final List<SimulatedNode> fleet;
  private final Budget budget;
  private final Map<Integer, Heard> heard = new TreeMap<>();
  private List<Claim> posted = List.of();
  private boolean reviewDue;
  private boolean postDue;

  SimulatedNode(
      int tag,
      Timeline time,
      SimulatedServer server,
      List<SimulatedNode> fleet,
      int slots,
      Census census) {
    this.tag = tag;
    this.time = time;
    this.server = server;
    this.fleet = fleet;
    line = server.new Line(tag);
    budget =
        new Budget(
            tag, this, this, time.random, address -> new Fencing(address.toString(), line, census));

    budget.limit(
        Map.of(SERVER, new BudgetSettings(slots, false, 0, true, Duration.ofSeconds(1), false)));
    time.after(time.random.nextInt(250), this::tick);
  }

  void addPool(String name) {
    pools.add(new SimulatedPool(name));
    budget.account(SERVER).join(pools.get(pools.size() - 1));
  }

  /** Its busy backends outlive it for a while. */
  void crash() {
    crashed = true;
    line.lose(true);
    pools.forEach(
        pool ->
            pool.held.forEach(
                backend -> time.after(100 + time.random.nextInt(6000), () -> server.end(backend))));
  }

  private void tick() {
    if (!crashed) {
      post(posted);
      wakeIn(0);
      time.after(250, this::tick);
    }
  }

  @Override
  public long nanoTime() {
    return TimeUnit.MILLISECONDS.toNanos(time.millis());
  }

  @Override
  public void wakeIn(long nanos) {
    if (!reviewDue) {
      reviewDue = true;
      time.after(
          TimeUnit.NANOSECONDS.toMillis(nanos) + 1 + fleet.size() / 2,
          () -> {
            reviewDue = false;
            if (!crashed) {
              others().forEach(claim -> server.seen(tag, claim));
              budget.claims().forEach(claim -> server.seen(tag, claim));
              budget.review();
            }
          });
    }
  }

  @Override
  public void post(List<Claim> own) {
    posted = own;
    if (!postDue) {
      postDue = true;
      time.after(
          20,
          () -> {
            postDue = false;
            Heard announcement = new Heard(posted, time.millis());
            reachable()
                .forEach(
                    other ->
                        time.soon(
                            1500,
                            () ->
                                other.heard.merge(
                                    tag,
                                    announcement,
                                    (old, next) -> next.sentAt > old.sentAt ? next : old)));
          });
    }
  }

  private Stream<SimulatedNode> reachable() {
    return fleet.stream()
        .filter(other -> other.tag != tag && other.side == side && !other.crashed && !crashed);
  }

  @Override
  public Future<List<Claim>> postThenRead(List<Claim> own) {
    post(own);
    Promise<List<Claim>> read = Promise.promise();
    time.soon(
        200, () -> read.complete(reachable().flatMap(other -> other.posted.stream()).toList()));
    return read.future();
  }

  @Override
  public List<Claim> others() {
    return heard.values().stream()
        .filter(announcement -> time.millis() - announcement.sentAt < SILENCE_MILLIS)
        .flatMap(announcement -> announcement.claims.stream())
        .toList();
  }

  @Override
  public int missing() {
    return others().isEmpty() ? heard.size() : 0;
  }

  /** Clients that never stop asking, and the connections that they have been given. */
  final class SimulatedPool implements BudgetConsumer {
    private final String name;
    private final List<SimulatedServer.Backend> held = new ArrayList<>();
    private final Deque<SimulatedServer.Backend> serving = new ArrayDeque<>();
    private int demand;
    private long waitingSince;

    SimulatedPool(String name) {
      this.name = name;
    }

    void demand(int clients) {
      waitingSince = demand == 0 ? time.millis() : waitingSince;
      demand = clients;
    }

    /** How long its clients have gone without any connection. */
    long starvedMillis() {
      return demand == 0 || !serving.isEmpty() ? 0 : time.millis() - waitingSince;
    }

    @Override
    public PoolDemand want() {
      return new PoolDemand(
          name,
          demand,
          held.size(),
          0,
          0,
          held.isEmpty() && demand > 0 ? waitingSince : PoolDemand.NOT_STARVED);
    }

    @Override
    public int toOpen() {
      return Math.max(0, demand - held.size());
    }

    @Override
    public void keep(int share) {
      while (serving.size() > share) {
        SimulatedServer.Backend backend = serving.remove();
        waitingSince = time.millis();
        time.soon(
            300,
            () -> {
              server.end(backend);
              held.remove(backend);
              backend.permit.release();
              wakeIn(0);
            });
      }
    }

    @Override
    public void open(ConnectionPermit permit) {
      if (crashed) {
        return;
      }
      SimulatedServer.Backend backend = server.open(line, permit);
      held.add(backend);
      if (!line.isUp()) {
        server.ticketless.add(backend);
        backend.escaped = true;
      }
      time.soon(
          50,
          () -> {
            server.start(backend);
            time.soon(
                50,
                () -> {
                  permit.opened(backend.pid);
                  serving.add(backend);
                  wakeIn(0);
                });
          });
    }
  }
}
