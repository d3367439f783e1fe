package io.pgfleet.pool;

import static org.assertj.core.api.Assertions.assertThat;

import io.pgfleet.budget.Budget;
import io.pgfleet.budget.LoneBudget;
import io.pgfleet.config.Assignment;
import io.pgfleet.config.Config;
import io.pgfleet.config.Section;
import io.pgfleet.endpoint.DnsCache;
import io.pgfleet.endpoint.Health;
import io.pgfleet.endpoint.HealthConnection;
import io.vertx.core.Future;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.Set;
import java.util.concurrent.Executor;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;

/**
 * A node's pools without sockets or threads. Tasks run when the test says, on a clock of its own.
 */
final class SimulatedPools implements Pools.Loops, Budget.Clock {
  final Pools pools;
  final Loop control = new Loop();
  final List<Loop> lanes;
  final List<Connection> connections = new ArrayList<>();

  /** Whether the control loop runs each task the moment it is given one. */
  boolean eagerControl;

  /** Whether the next logins fail. */
  boolean serverDown;

  /** The pools whose timer is set. */
  final Set<Scheduler> timed = new HashSet<>();

  private final String settings;
  private final Config config;
  private long now = 1_000_000_000_000L;
  private int pids;

  /** One thread's tasks. */
  final class Loop implements Pools.Loop {
    private record Timer(long at, Runnable task) {}

    final Queue<Runnable> tasks = new ArrayDeque<>();
    private final List<Timer> timers = new ArrayList<>();

    @Override
    public void execute(Runnable task) {
      tasks.add(task);
    }

    @Override
    public boolean isCurrent() {
      return true;
    }

    @Override
    public void schedule(Runnable task, long nanos) {
      timers.add(new Timer(now + nanos, task));
    }

    void run() {
      while (!tasks.isEmpty()) {
        tasks.remove().run();
      }
    }
  }

  /** A client that is in the queue, has a connection, or neither. */
  final class Client extends Waiter {
    final Lane lane;
    boolean waiting;
    Connection connection;

    private Client(Lane lane) {
      this.lane = lane;
    }

    Client of(String application) {
      lane.enrol(this, application);
      return this;
    }

    Client acquire() {
      waiting = true;
      lane.acquire(this, now);
      return this;
    }

    void giveUp() {
      waiting = false;
      lane.abandon(this);
    }

    void release() {
      Connection held = connection;
      connection = null;
      held.client = null;
      lane.release(held, now);
    }

    @Override
    protected void serve(Slot slot, long at) {
      Connection given = (Connection) slot;
      assertThat(waiting).as("it is served once").isTrue();
      assertThat(given.client).as("the connection is nobody else's").isNull();
      assertThat(given.lane()).as("both are on one loop").isSameAs(lane);
      assertThat(lane.pool().lendingStopped).as("the pool is paused").isFalse();
      assertThat(given.open).as("the connection is open").isTrue();
      waiting = false;
      connection = given;
      given.client = this;
    }

    @Override
    protected void refuse(CloseCause why) {
      assertThat(waiting).as("only a waiter is refused").isTrue();
      waiting = false;
    }
  }

  /** A server connection, each step of which takes a task. */
  final class Connection extends Slot {
    Client client;
    boolean open;

    /** Whether its server closes it while it is between two loops. */
    boolean diesInTransit;

    private Connection(Slot.OpenRequest order) {
      super(order);
    }

    private Loop loop() {
      return lanes.get(lane().index());
    }

    @Override
    protected void connect() {
      loop()
          .execute(
              () -> {
                if (serverDown) {
                  failed(CloseReason.CONNECT_FAILED.closeCause(), false);
                  close(CloseReason.CONNECT_FAILED.closeCause());
                } else {
                  open = true;
                  opened(++pids);
                }
              });
    }

    @Override
    protected void close(CloseCause why) {
      if (status() != Status.CLOSING) {
        open = false;
        withdraw();
        if (client != null) {
          client.connection = null;
          client = null;
        }
        loop()
            .execute(
                () -> {
                  connections.remove(this);
                  ended();
                });
      }
    }

    @Override
    protected void sever(CloseCause why) {
      close(why);
    }

    @Override
    protected void moveTo(int loop, Runnable arrived) {
      lanes
          .get(loop)
          .execute(
              () -> {
                if (diesInTransit) {
                  close(CloseReason.SERVER_CRASHED.closeCause());
                }
                arrived.run();
              });
    }
  }

  PoolDeployer deployer = (scheduler, beat) -> scheduler::stop;

  /** The settings follow the host in the entry of the database {@code app}. */
  SimulatedPools(int loops, String settings) {
    this(loops, settings, Map.of());
  }

  /** With the lines of {@code [applications]}. */
  SimulatedPools(int loops, String settings, Map<String, String> applications) {
    lanes = Stream.generate(Loop::new).limit(loops).toList();
    this.settings = settings;
    config = configWith(applications);
    Health health =
        new Health(
            address -> new HealthConnection(null, address, null, null),
            this::nanoTime,
            changed -> {});
    DnsCache dns =
        new DnsCache(name -> Future.failedFuture("no names"), this::nanoTime, changed -> {});
    ConnectionFactory connectionFactory =
        new ConnectionFactory() {
          @Override
          public Slot create(Slot.OpenRequest order) {
            Connection connection = new Connection(order);
            connections.add(connection);
            return connection;
          }

          @Override
          public void forget() {}
        };
    pools =
        new Pools(
            config,
            this,
            (scheduler, beat) -> deployer.deploy(scheduler, beat),
            LoneBudget.of(this, health),
            new Endpoints(dns, health, null),
            key -> connectionFactory);
  }

  private Config configWith(Map<String, String> applications) {
    List<Assignment> lines = new ArrayList<>();
    lines.add(
        new Assignment(Section.DATABASES, "app", ("host=127.0.0.1 " + settings).strip(), "test"));
    applications.forEach(
        (name, line) -> lines.add(new Assignment(Section.APPLICATIONS, name, line, "test")));
    return Config.of("test", lines);
  }

  void reload(Map<String, String> applications) {
    pools.configure(configWith(applications));
  }

  /** Gives each pool the timer that its verticle would, on this clock. */
  SimulatedPools withTimers() {
    deployer =
        (scheduler, beat) -> {
          scheduler.start(() -> setTimer(scheduler));
          return scheduler::stop;
        };
    return this;
  }

  private void setTimer(Scheduler scheduler) {
    if (timed.add(scheduler)) {
      control.schedule(
          () -> {
            timed.remove(scheduler);
            scheduler.wake();
          },
          pools.nanosToNextBeat());
    }
  }

  Client client(String user, int loop) {
    return new Client(pools.enter(config.database("app"), user).lane(loop));
  }

  /** The loops that have a task to run. */
  List<Loop> busyLoops() {
    return Stream.concat(Stream.of(control), lanes.stream())
        .filter(loop -> !loop.tasks.isEmpty())
        .toList();
  }

  /** Runs every task, with the clock standing still. */
  void settle() {
    while (!busyLoops().isEmpty()) {
      busyLoops().forEach(Loop::run);
    }
  }

  /** Moves the clock, and queues the timers that are then due. */
  void advance(long millis) {
    now += TimeUnit.MILLISECONDS.toNanos(millis);
    Stream.concat(Stream.of(control), lanes.stream())
        .forEach(
            loop -> loop.timers.removeIf(timer -> timer.at <= now && loop.tasks.add(timer.task)));
  }

  @Override
  public boolean isOnControl() {
    return true;
  }

  @Override
  public Executor control() {
    return task -> {
      if (eagerControl) {
        task.run();
      } else {
        control.execute(task);
      }
    };
  }

  @Override
  public List<Pools.Loop> loops() {
    return List.copyOf(lanes);
  }

  @Override
  public long nanoTime() {
    return now;
  }

  @Override
  public long epochMillis() {
    return now / 1_000_000;
  }

  @Override
  public void wakeIn(long nanos) {
    control.schedule(pools::wake, nanos);
  }
}
