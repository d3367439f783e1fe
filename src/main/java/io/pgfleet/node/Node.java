package io.pgfleet.node;

import io.pgfleet.budget.Budget;
import io.pgfleet.common.AlignedTimers;
import io.pgfleet.config.Config;
import io.pgfleet.config.ConfigException;
import io.pgfleet.config.HostPort;
import io.pgfleet.config.Setting;
import io.pgfleet.config.Settings;
import io.pgfleet.config.WatchMode;
import io.pgfleet.console.ConsoleVerticle;
import io.pgfleet.console.EventLog;
import io.pgfleet.console.FileDrift;
import io.pgfleet.console.NodeComponents;
import io.pgfleet.console.NodeControl;
import io.pgfleet.console.Pusher;
import io.pgfleet.console.ServerCheck;
import io.pgfleet.console.Version;
import io.pgfleet.endpoint.DnsCache;
import io.pgfleet.endpoint.Health;
import io.pgfleet.fleet.Fleet;
import io.pgfleet.fleet.FleetVerticle;
import io.pgfleet.fleet.Generation;
import io.pgfleet.fleet.Rollouts;
import io.pgfleet.fleet.StateDir;
import io.pgfleet.node.log.Logs;
import io.pgfleet.pool.Endpoints;
import io.pgfleet.pool.Pools;
import io.pgfleet.proxy.Listener;
import io.pgfleet.proxy.Proxy;
import io.pgfleet.stats.Traffic;
import io.pgfleet.web.Metrics;
import io.pgfleet.web.Web;
import io.vertx.core.Context;
import io.vertx.core.DeploymentOptions;
import io.vertx.core.Future;
import io.vertx.core.Vertx;
import java.net.InetSocketAddress;
import java.security.SecureRandom;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.Executor;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import org.apache.commons.lang3.exception.ExceptionUtils;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** One running pooler: it deploys the verticles, and connects them. */
public final class Node implements NodeControl {
  private static final Logger LOG = LoggerFactory.getLogger(Node.class);
  private static final long TICK_MILLIS = 100;

  private final NodeComponents components;
  private final Reloader reloader;
  private final Ports ports;
  private final Health health;
  private final TimelineTracker timelines;
  private final FleetVerticle membership;
  private final ConsoleVerticle console;
  private final SystemdNotifier systemd = new SystemdNotifier();
  private final Shutdown shutdown;
  private final TrafficLog trafficLog;
  private final FileWatcher watcher;
  private final EventLog events;
  private final EventWatch eventWatch;
  private volatile boolean serving;
  private boolean tickDue;

  /** What the command line asks beside the settings. */
  public record Flags(boolean quiet, boolean drainOnTerm) {}

  private Node(
      StartupConfig startup,
      Flags flags,
      ControlVerticles verticles,
      Proxy proxy,
      StateDir state,
      Map<String, Long> digests,
      CompletableFuture<Integer> exit) {
    Context control = verticles.control.context();
    Config config = startup.config();
    membership = verticles.fleet;
    health = verticles.health.health();
    Fleet fleet = membership.fleet();
    Budget budget = verticles.budget.budget();
    DnsCache dns = verticles.dns.cache();
    timelines = new TimelineTracker(control, fleet, state, startup.timelines(), this::recheck);
    Endpoints endpoints = new Endpoints(dns, health, timelines);
    Pools pools = new Pools(config, verticles.control, budget, endpoints, proxy::connectionFactory);
    components = new NodeComponents(control, proxy, pools, budget, dns, fleet, this);
    reloader = new Reloader(control, proxy, pools, startup.sources(), digests, flags.quiet());
    events = new EventLog(fleet::name);
    eventWatch = new EventWatch(components, health, events);
    reloader.onChange(
        () -> {
          FileDrift.share(components);
          eventWatch.reconfigured(reloader.sources().history().head());
        });
    FileDrift.share(components);
    watcher = new FileWatcher(components, reloader, new Pusher(components));
    ports = new Ports(config, proxy.listeners(), control);
    shutdown = new Shutdown(components, ports, systemd, exit);
    trafficLog = new TrafficLog(pools, proxy);
    console = new ConsoleVerticle(components);
    pools.deployOn(control.owner());
    membership.rollOutTo(
        new NodeRolloutTarget(components, reloader, state, new HealthWarmUp(components, health)));
    Pusher.answerPeers(components);
    verticles.onEndpointChange(this::endpointChanged);
    verticles.budget.reviewBy(pools::wake);
    budget.use(fleet);
    fleet.judgeBy(budget.attendance());
    fleet.watch(pools::wake);
    proxy.serve(pools, console);
    CancelRoutes.connect(components);
    FleetIdleConnectionCloser.connect(components);
    CatalogAnnouncer.connect(components);
  }

  /** Runs a node until it is stopped, and gives its exit status. */
  public static int run(StartupConfig startup, Flags flags) {
    Config config = startup.config();
    Logs.apply(config, flags.quiet());
    PidFile pidFile = new PidFile(config);
    StateDir state = startup.state();
    state.announce();
    state.tidy();
    Map<String, Long> digests = FileDigests.of(startup.setup());
    WatchedFiles files =
        config.get(Settings.WATCH_FILES) == WatchMode.OFF ? null : WatchedFiles.read(config);
    int threads =
        config.get(Settings.THREADS) > 0
            ? config.get(Settings.THREADS)
            : Runtime.getRuntime().availableProcessors();
    int tag = 1 + new SecureRandom().nextInt(Integer.MAX_VALUE);
    Metrics metrics = config.get(Settings.HTTP_LISTEN).isEmpty() ? null : new Metrics();
    EventLoops loops = EventLoops.start(threads, metrics);
    Proxy proxy = new Proxy(startup.setup(), threads, tag);
    // Deployed in one call, the listeners get one loop each.
    Iterator<Listener> each = proxy.listeners().iterator();
    loops
        .listeners()
        .deployVerticle(each::next, new DeploymentOptions().setInstances(threads))
        .await();
    ControlVerticles verticles = new ControlVerticles(proxy, startup.resolver(), tag, name(config));
    verticles.deployOn(loops.control());
    Executor control = verticles.control.control();
    CompletableFuture<Integer> exit = new CompletableFuture<>();
    Node node =
        CompletableFuture.supplyAsync(
                () -> new Node(startup, flags, verticles, proxy, state, digests, exit), control)
            .join();
    control.execute(
        () ->
            Future.succeededFuture()
                .compose(now -> node.deployConsole(loops.admin()))
                .compose(deployed -> node.deployHttp(startup, metrics, loops.admin()))
                .compose(listening -> node.start(startup, flags, pidFile))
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
                .onFailure(exit::completeExceptionally));
    try {
      return exit.join();
    } catch (CompletionException e) {
      LOG.error(
          "cannot start: {}",
          e.getCause() instanceof ConfigException
              ? e.getCause().getMessage()
              : ExceptionUtils.getStackTrace(e.getCause()));
      return 1;
    } finally {
      node.ports.removeSocket();
      state.tidy();
      pidFile.remove();
    }
  }

  private Future<?> deployConsole(Vertx admin) {
    return components
        .onControlLoop(admin.deployVerticle(console).toCompletionStage())
        .onSuccess(deployed -> Web.answerPeers(components, console.tables()));
  }

  /** Before the node joins, so that probes are answered meanwhile. */
  private Future<?> deployHttp(StartupConfig startup, @Nullable Metrics metrics, Vertx admin) {
    if (metrics == null) {
      return Future.succeededFuture();
    }
    HostPort place = startup.config().get(Settings.HTTP_LISTEN).get(0);
    return ports
        .addresses(place.host(), startup.resolver())
        .recover(
            failure ->
                Future.failedFuture(
                    startup
                        .config()
                        .error(
                            Settings.HTTP_LISTEN,
                            "http_listen: \"" + place.host() + "\" has no address")))
        .map(found -> new InetSocketAddress(found.get(0), place.port()))
        .map(new Web(components, console.tables(), metrics)::verticle)
        .compose(http -> components.onControlLoop(admin.deployVerticle(http).toCompletionStage()));
  }

  private Future<?> start(StartupConfig startup, Flags flags, PidFile pidFile) {
    pidFile.check();
    new SignalActions(components, systemd, flags.drainOnTerm()).install();
    return components
        .onControlLoop(membership.join(startup.joining()).toCompletionStage())
        .compose(
            joined -> {
              components.pools().tick();
              AlignedTimers.every(components.control().owner(), TICK_MILLIS, this::sweep);
              return components.onControlLoop(membership.caughtUp().toCompletionStage());
            })
        .compose(current -> ports.open(startup.resolver()))
        .map(
            open -> {
              pidFile.write();
              serving = true;
              eventWatch.start();
              systemd.ready();

              return true;
            });
  }

  private void endpointChanged(boolean overturned) {
    if (!tickDue) {
      tickDue = true;
      components
          .control()
          .runOnContext(
              now -> {
                tickDue = false;
                components.pools().tick();
              });
    }
    if (overturned) {
      timelines.tell();
    }
  }

  private void recheck() {
    components.dns().expire();
    health.expire();
    components.pools().tick();
  }

  private void sweep() {
    components.pools().sweepIfRested();
    trafficLog.tick(components.proxy().config());
  }

  private static String name(Config config) {
    if (!config.get(Settings.NODE_NAME).isEmpty()) {
      return config.get(Settings.NODE_NAME);
    }
    List<HostPort> cluster = config.get(Settings.CLUSTER_LISTEN);
    // The launcher passes the host's name, which Java would look up in DNS.
    return System.getProperty("pgfleet.host", "localhost")
        + ":"
        + (cluster.isEmpty() ? config.get(Settings.LISTEN_PORT) : cluster.get(0).port());
  }

  @Override
  public Future<List<String>> reload() {
    return reloader.reload().onSuccess(reloaded -> rollouts().retry());
  }

  @Override
  public Future<List<String>> set(Setting<?> setting, String value) {
    return reloader.set(setting, value);
  }

  @Override
  public void stop(Stop how) {
    events.add(EventLog.Kind.STOPPING, how.name());
    shutdown.begin(how);
  }

  @Override
  public @Nullable Stop stopping() {
    return shutdown.stopping();
  }

  @Override
  public Supplier<Map<String, Traffic>> trafficLater() {
    return trafficLog.trafficLater();
  }

  @Override
  public List<EventLog.Event> events() {
    return events.all();
  }

  @Override
  public void note(EventLog.Kind kind, String detail) {
    events.add(kind, detail);
  }

  @Override
  public Map<String, ServerCheck> serverChecks() {
    return health.findings().entrySet().stream()
        .collect(
            Collectors.toMap(
                Map.Entry::getKey,
                each -> new ServerCheck(each.getValue().state(), health.lastError(each.getKey()))));
  }

  @Override
  public long droppedLogLines() {
    return Logs.dropped();
  }

  @Override
  public Rollouts rollouts() {
    return membership.rollouts();
  }

  @Override
  public List<String> changesTo(Generation.Content content) {
    return reloader.sources().changesTo(content);
  }

  @Override
  public Optional<Config> configUnder(Generation.Content content) {
    return Optional.of(reloader.sources().under(content));
  }

  @Override
  public Map<String, Long> fileDigests() {
    return reloader.digests();
  }

  @Override
  public List<String> watchFailures() {
    return watcher.failures();
  }

  @Override
  public Map<String, String> origins() {
    return reloader.sources().origins();
  }

  @Override
  public boolean isReady() {
    return serving && stopping() == null;
  }
}
