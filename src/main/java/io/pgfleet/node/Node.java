package io.pgfleet.node;

import io.pgfleet.budget.Budget;
import io.pgfleet.common.AlignedTimers;
import io.pgfleet.common.Causes;
import io.pgfleet.common.ControlLoop;
import io.pgfleet.common.Version;
import io.pgfleet.config.Config;
import io.pgfleet.config.ConfigException;
import io.pgfleet.config.HostPort;
import io.pgfleet.config.Settings;
import io.pgfleet.config.WatchMode;
import io.pgfleet.console.AbsentNodes;
import io.pgfleet.console.ConsoleVerticle;
import io.pgfleet.console.ConsoleWiring;
import io.pgfleet.console.EventLog;
import io.pgfleet.console.FileWarnings;
import io.pgfleet.console.PoolCommands;
import io.pgfleet.console.PushPreview;
import io.pgfleet.console.Pusher;
import io.pgfleet.console.ServerProbe;
import io.pgfleet.endpoint.Address;
import io.pgfleet.endpoint.DnsVerticle;
import io.pgfleet.endpoint.Health;
import io.pgfleet.endpoint.HealthConnection;
import io.pgfleet.fleet.Fact;
import io.pgfleet.fleet.Fleet;
import io.pgfleet.fleet.FleetStartup;
import io.pgfleet.fleet.Rollouts;
import io.pgfleet.node.log.Logs;
import io.pgfleet.pool.Endpoints;
import io.pgfleet.pool.PoolDeployer;
import io.pgfleet.pool.Pools;
import io.pgfleet.proxy.Listener;
import io.pgfleet.proxy.Proxy;
import io.pgfleet.proxy.client.Cancels;
import io.pgfleet.proxy.client.ConsoleHandler;
import io.pgfleet.proxy.client.IdleConnectionCloser;
import io.pgfleet.proxy.client.ProxyHost;
import io.pgfleet.web.HttpVerticle;
import io.pgfleet.web.MetricTables;
import io.pgfleet.web.Metrics;
import io.vertx.core.DeploymentOptions;
import io.vertx.core.Future;
import io.vertx.core.Vertx;
import io.vertx.core.json.JsonObject;
import java.net.InetSocketAddress;
import java.security.SecureRandom;
import java.time.Duration;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.TimeUnit;
import java.util.function.Supplier;
import org.apache.commons.lang3.exception.ExceptionUtils;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** One running pooler. It builds each of the node's parts from those it needs, and starts them. */
public final class Node implements ProxyHost {
  private static final Logger LOG = LoggerFactory.getLogger(Node.class);
  private static final long TICK_MILLIS = 100;

  private final StartupConfig startup;
  private final Launch launch;
  private final ControlLoop control;
  private final Proxy proxy;
  private final DnsVerticle dns;
  private final Health health;
  private final Fleet fleet;
  private final Budget budget;
  private final TimelineTracker timelines;
  private final Pools pools;
  private final Reloader reloader;
  private final Rollouts rollouts;
  private final EventWatch eventWatch;
  private final Ports ports;
  private final NodeLifecycle lifecycle;
  private final Readiness readiness;
  private final SignalActions signals;
  private final FileWatcher watcher;
  private final TrafficLog trafficLog;
  private final ConsoleVerticle console;
  private final CancelRoutes cancelRoutes;
  private final IdleConnectionCloser idleCloser;
  private final CatalogAnnouncer catalogAnnouncer;
  private final CompletableFuture<Integer> exit = new CompletableFuture<>();
  private boolean tickDue;

  /** Closes the HTTP port, if the node has one. */
  private Supplier<Future<?>> closeHttp = Future::succeededFuture;

  /**
   * What the command line asks beside the settings.
   *
   * @param succeeds whether the node replaces a running one, through {@link InPlaceRestart}
   * @param clusterAddress the index of the node's address in {@code cluster_listen}
   * @param successorCommand the command that starts this node's own successor
   */
  public record Launch(
      boolean quiet,
      boolean drainOnTerm,
      boolean drainOnInt,
      boolean succeeds,
      int clusterAddress,
      List<String> successorCommand) {}

  /** This runs as one task of the control loop, so no part calls back before all of them exist. */
  private Node(
      StartupConfig startup,
      Launch launch,
      ControlLoop control,
      int threads,
      Map<String, Long> digests) {
    this.startup = startup;
    this.launch = launch;
    this.control = control;
    Config config = startup.config();
    int tag = 1 + new SecureRandom().nextInt(Integer.MAX_VALUE);
    proxy = new Proxy(startup.loaded(), threads, tag, this);
    dns = new DnsVerticle(proxy::config, startup.resolver()::lookUp, this::endpointChanged);
    health = new Health(this::healthConnection, System::nanoTime, this::endpointChanged);
    fleet = new Fleet(control, tag, name(config, launch.clusterAddress));
    PoolRuntime loops = new PoolRuntime(control, proxy.listeners(), this::reviewBudget);
    budget = new Budget(tag, loops, fleet, health::lease);
    timelines =
        new TimelineTracker(control, fleet, startup.state(), startup.timelines(), this::recheck);
    pools =
        new Pools(
            config,
            loops,
            PoolDeployer.on(control.vertx()),
            budget,
            new Endpoints(dns.cache(), health, timelines),
            proxy::connectionFactory);
    fleet.watch(pools::wake);
    cancelRoutes = new CancelRoutes(control, proxy, dns.cache(), fleet);
    idleCloser = new FleetIdleConnectionCloser(control, pools, fleet);
    catalogAnnouncer = new CatalogAnnouncer(control, fleet, proxy.catalogs);

    reloader =
        new Reloader(
            control, proxy, pools, startup.sources(), digests, launch.quiet, this::reconfigured);
    HealthWarmUp warmUp = new HealthWarmUp(reloader, pools, dns.cache(), health);
    rollouts =
        new Rollouts(
            fleet,
            new NodeRolloutTarget(
                control, proxy, pools, budget, reloader, startup.state(), warmUp));
    AbsentNodes absent = new AbsentNodes(control, fleet, budget);
    ServerProbe probe = new ServerProbe(control, dns.cache());
    PushPreview preview = new PushPreview(control, reloader, probe, fleet);
    Pusher pusher = new Pusher(control, proxy, reloader, fleet, rollouts, absent, preview);
    shareFileDigests();

    EventLog events = new EventLog(fleet::name);
    SystemdNotifier systemd = new SystemdNotifier(launch.succeeds);
    eventWatch = new EventWatch(control, proxy, budget, fleet, absent, pools, health, events);
    ports = new Ports(config, proxy.listeners(), control, launch.succeeds);
    InPlaceRestart restart = new InPlaceRestart(control, proxy::config, pools.flags(), launch);
    lifecycle =
        new NodeLifecycle(
            control,
            proxy,
            pools,
            fleet,
            events,
            ports,
            systemd,
            () -> restart.startSuccessor().compose(this::handOver),
            exit);
    readiness = new Readiness(control, reloader, pools, fleet, rollouts, lifecycle, probe);
    PoolCommands poolCommands = new PoolCommands(control, proxy, pools, lifecycle);
    signals = new SignalActions(control, pools, lifecycle, reloader, poolCommands, systemd, launch);
    watcher = new FileWatcher(control, fleet, rollouts, lifecycle, reloader, pusher);
    trafficLog = new TrafficLog(pools, proxy);
    FileWarnings files = new FileWarnings(fleet, proxy, reloader, watcher::failures);
    console =
        new ConsoleVerticle(
            new ConsoleWiring(
                control,
                proxy,
                pools,
                budget,
                dns.cache(),
                health,
                fleet,
                rollouts,
                lifecycle,
                reloader,
                absent,
                files,
                pusher,
                events,
                trafficLog::trafficLater,
                Logs::dropped));
  }

  /** Runs a node until it is stopped, and gives its exit status. */
  public static int run(StartupConfig startup, Launch launch) {
    Config config = startup.config();
    Logs.apply(config, launch.quiet);
    PidFile pidFile = new PidFile(config);
    if (!launch.succeeds) {
      // A successor gets the folder only at the handover.
      startup.state().announce();
    }
    startup.state().tidy();
    Map<String, Long> digests = FileDigests.of(startup.loaded());
    WatchedFiles files =
        config.get(Settings.WATCH_FILES) == WatchMode.OFF ? null : WatchedFiles.read(config);
    int threads =
        config.get(Settings.THREADS) > 0
            ? config.get(Settings.THREADS)
            : Runtime.getRuntime().availableProcessors();
    Metrics metrics = config.get(Settings.HTTP_LISTEN).isEmpty() ? null : new Metrics();
    EventLoops loops = EventLoops.start(threads, metrics);
    ControlLoop control = new ControlLoop(loops.control().getOrCreateContext());
    Node node =
        CompletableFuture.supplyAsync(
                () -> new Node(startup, launch, control, threads, digests), control)
            .join();
    // Deployed in one call, the listeners get one loop each.
    Iterator<Listener> each = node.proxy.listeners().iterator();
    loops
        .listeners()
        .deployVerticle(each::next, new DeploymentOptions().setInstances(threads))
        .await();
    loops.control().deployVerticle(node.dns).await();
    control.execute(
        () ->
            node.start(pidFile, metrics, loops.admin())
                .onSuccess(up -> node.watcher.start(files))
                .onSuccess(
                    up ->
                        LOG.info(
                            "process up: {}, Java {}, {} event loops on {}",
                            Version.FULL,
                            Runtime.version().feature(),
                            threads,
                            loops.listeners().isNativeTransportEnabled()
                                ? "the native transport"
                                : "NIO"))
                .onFailure(node.exit::completeExceptionally));
    try {
      return node.exit.join();
    } catch (CompletionException e) {
      if (launch.succeeds) {
        System.out.println(Causes.of(e));
      }
      LOG.error(
          "cannot start: {}",
          e.getCause() instanceof ConfigException
              ? e.getCause().getMessage()
              : ExceptionUtils.getStackTrace(e.getCause()));
      return 1;
    } finally {
      node.ports.removeSocket();
      startup.state().tidy();
      pidFile.remove();
    }
  }

  private Future<Void> deployHttp(@Nullable Metrics metrics, Vertx admin) {
    if (metrics == null) {
      return Future.succeededFuture();
    }
    Config config = startup.config();
    HostPort place = config.get(Settings.HTTP_LISTEN).get(0);
    return ports
        .addresses(place.host(), startup.resolver())
        .recover(
            failure ->
                Future.failedFuture(
                    config.error(
                        Settings.HTTP_LISTEN,
                        "http_listen: \"" + place.host() + "\" has no address")))
        .map(found -> new InetSocketAddress(found.get(0), place.port()))
        .map(
            address ->
                new HttpVerticle(
                    control,
                    proxy,
                    budget,
                    fleet,
                    readiness::obstacle,
                    console.tables(),
                    metrics,
                    address))
        .compose(http -> control.when(admin.deployVerticle(http).toCompletionStage()))
        .onSuccess(id -> closeHttp = () -> control.when(admin.undeploy(id).toCompletionStage()))
        .mapEmpty();
  }

  /**
   * Starts the node. HTTP comes early, so that probes are answered while the node joins. A
   * successor opens no port until it is ready, since the node that it replaces serves them all.
   */
  private Future<?> start(PidFile pidFile, @Nullable Metrics metrics, Vertx admin) {
    return control
        .when(admin.deployVerticle(console).toCompletionStage())
        .onSuccess(deployed -> MetricTables.answerPeers(control, fleet, console.tables()))
        .compose(
            deployed ->
                launch.succeeds
                    ? join()
                        .compose(current -> awaitReadiness())
                        .compose(ready -> deployHttp(metrics, admin))
                    : deployHttp(metrics, admin)
                        .compose(
                            listening -> {
                              pidFile.check();
                              return join();
                            }))
        .compose(current -> ports.open(startup.resolver()))
        .map(
            open -> {
              pidFile.write();
              eventWatch.start(rollouts.history().head());
              lifecycle.started();
              if (launch.succeeds) {
                System.out.println(InPlaceRestart.READY);
              } else if (metrics != null) {
                readiness.await();
              }
              return true;
            })
        .recover(
            failure ->
                launch.succeeds
                    ? lifecycle.leaveFleet().transform(left -> Future.failedFuture(failure))
                    : Future.failedFuture(failure));
  }

  private Future<Void> join() {
    signals.install();
    AlignedTimers.every(control.vertx(), TICK_MILLIS, this::tick);
    FleetStartup membership = new FleetStartup(control, fleet, rollouts);
    return control
        .when(membership.join(startup.clusterSettings(), budget.liveness()).toCompletionStage())
        .compose(
            joined -> {
              pools.planAll();
              return membership.caughtUp();
            })
        .mapEmpty();
  }

  private Future<Void> awaitReadiness() {
    Duration limit = proxy.config().get(Settings.SERVER_CONNECT_TIMEOUT);
    return (limit.isZero()
            ? readiness.await()
            : readiness.await().timeout(limit.toMillis(), TimeUnit.MILLISECONDS))
        .recover(
            late ->
                Future.failedFuture(
                    new ConfigException("the node is not ready, since " + readiness.obstacle())));
  }

  private HealthConnection healthConnection(Address address) {
    return new HealthConnection(
        control.vertx(), address, proxy::healthLogin, proxy::healthPasswords);
  }

  /** Leaves to the successor all that only one process of a host may have. */
  private Future<Long> handOver(long successor) {
    ports.leaveSocket();
    return control
        .context()
        .executeBlocking(
            () -> {
              startup.state().handOver();
              return true;
            },
            false)
        .transform(handed -> closeHttp.get())
        .transform(closed -> Future.succeededFuture(successor));
  }

  private void tick() {
    health.checkDue();
    if (budget.isCensusDue()) {
      reviewBudget();
    }
    pools.sweepIfRested();
    trafficLog.tick(proxy.config());
  }

  /** The pools make each review, since they must first bring their demand up to date. */
  private void reviewBudget() {
    pools.wake();
  }

  private void endpointChanged(boolean overturned) {
    if (!tickDue) {
      tickDue = true;
      control.execute(
          () -> {
            tickDue = false;
            pools.planAll();
          });
    }
    if (overturned) {
      timelines.tell();
    }
  }

  private void recheck() {
    dns.cache().expire();
    health.expire();
    pools.planAll();
  }

  private void reconfigured() {
    shareFileDigests();
    eventWatch.reconfigured(rollouts.history().head());
    rollouts.retry();
  }

  /** The digests travel only on the cluster's encrypted link. */
  private void shareFileDigests() {
    fleet.share(Fact.FILE_DIGESTS, new JsonObject(new TreeMap<>(reloader.fileDigests())));
  }

  /** The name depends on the cluster address, so that a node and its successor never share one. */
  private static String name(Config config, int clusterAddress) {
    if (!config.get(Settings.NODE_NAME).isEmpty()) {
      return config.get(Settings.NODE_NAME) + (clusterAddress == 0 ? "" : "-b");
    }
    List<HostPort> cluster = config.get(Settings.CLUSTER_LISTEN);
    // The launcher passes the host's name, which Java would look up in DNS.
    return System.getProperty("pgfleet.host", "localhost")
        + ":"
        + (cluster.isEmpty()
            ? config.get(Settings.LISTEN_PORT)
            : cluster.get(clusterAddress).port());
  }

  @Override
  public Pools pools() {
    return pools;
  }

  @Override
  public ConsoleHandler console() {
    return console;
  }

  @Override
  public Cancels.Routes cancelRoutes() {
    return cancelRoutes;
  }

  @Override
  public IdleConnectionCloser idleCloser() {
    return idleCloser;
  }

  @Override
  public void catalogChanged(String database) {
    catalogAnnouncer.changed(database);
  }
}
