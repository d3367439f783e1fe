package io.pgfleet.node;

import io.pgfleet.budget.Budget;
import io.pgfleet.config.Config;
import io.pgfleet.config.ConfigException;
import io.pgfleet.config.HostPort;
import io.pgfleet.config.Setting;
import io.pgfleet.config.Settings;
import io.pgfleet.console.Console;
import io.pgfleet.console.Host;
import io.pgfleet.console.Parts;
import io.pgfleet.console.Tables;
import io.pgfleet.console.Version;
import io.pgfleet.endpoint.DnsCache;
import io.pgfleet.endpoint.Health;
import io.pgfleet.endpoint.HealthConnection;
import io.pgfleet.fleet.Fleet;
import io.pgfleet.fleet.Generation;
import io.pgfleet.fleet.Joining;
import io.pgfleet.fleet.Member;
import io.pgfleet.fleet.Rollouts;
import io.pgfleet.fleet.StateDir;
import io.pgfleet.pool.Endpoints;
import io.pgfleet.pool.Pools;
import io.pgfleet.proxy.Proxy;
import io.pgfleet.proxy.Setup;
import io.pgfleet.stats.Traffic;
import io.pgfleet.web.Metrics;
import io.pgfleet.web.Web;
import io.vertx.core.Context;
import io.vertx.core.Deployable;
import io.vertx.core.DeploymentOptions;
import io.vertx.core.Future;
import io.vertx.core.Vertx;
import io.vertx.core.VertxOptions;
import java.net.InetSocketAddress;
import java.security.SecureRandom;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.TimeUnit;
import org.apache.commons.lang3.exception.ExceptionUtils;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** One running pooler. */
public final class Node implements Host {
  private static final Logger LOG = LoggerFactory.getLogger(Node.class);
  private static final long TICK_MILLIS = 100;

  /** How long a start waits for the cluster, before the node serves alone and keeps trying. */
  private static final long JOIN_SECONDS = 15;

  private final Parts parts;
  private final Reloader reloader;
  private final Ports ports;
  private final Health health;
  private final TimelineTracker timelines;
  private final Rollouts rollouts;
  private final Tables tables;
  private boolean serving;
  private int ticks;
  private final Shutdown shutdown;
  private final TrafficLog trafficLog;

  /** What the command line asks beside the settings. */
  public record Flags(boolean quiet, boolean drainOnTerm) {}

  private Node(
      Checked checked,
      Flags flags,
      ControlLoop loop,
      Proxy proxy,
      StateDir state,
      int tag,
      CompletableFuture<Integer> exit) {
    Context control = loop.context();
    Config config = checked.config();
    Fleet fleet = new Fleet(control, tag, name(config));
    timelines = new TimelineTracker(control, fleet, state, checked.timelines(), this::recheck);
    health =
        new Health(
            address ->
                new HealthConnection(control.owner(), address, () -> healthLogin(proxy.setup())),
            System::nanoTime,
            this::endpointChanged);
    Budget budget = new Budget(tag, loop, health::lease);
    DnsCache dns =
        new DnsCache(
            name -> Future.fromCompletionStage(checked.resolver().lookUp(name), control),
            System::nanoTime,
            this::endpointChanged);
    Pools pools =
        new Pools(config, loop, budget, new Endpoints(dns, health, timelines), proxy::dialer);
    parts = new Parts(control, proxy, pools, budget, dns, fleet, this);
    reloader = new Reloader(control, proxy, pools, checked.sources(), flags.quiet());
    rollouts = new Rollouts(fleet, new NodeSite(parts, reloader, state));
    ports = new Ports(config, proxy.listeners(), control);
    shutdown = new Shutdown(parts, ports, exit);
    trafficLog = new TrafficLog(pools, proxy);
    loop.serve(proxy.listeners(), pools::wake);
    budget.use(fleet);
    fleet.watch(pools::wake);
    tables = new Tables(parts);
    proxy.serve(pools, new Console(parts, tables));
    Web.answerPeers(parts, tables);
    CancelRoutes.connect(parts);
  }

  /** Runs a node until it is stopped, and gives its exit status. */
  public static int run(Checked checked, Flags flags) {
    Config config = checked.config();
    Logs.apply(config, flags.quiet());
    PidFile pidFile = new PidFile(config);
    StateDir state = new StateDir(config);
    state.tidy();
    int threads =
        config.get(Settings.THREADS) > 0
            ? config.get(Settings.THREADS)
            : Runtime.getRuntime().availableProcessors();
    int tag = 1 + new SecureRandom().nextInt(Integer.MAX_VALUE);
    Metrics metrics = config.get(Settings.HTTP_LISTEN).isEmpty() ? null : new Metrics();
    int loops = threads + (metrics == null ? 1 : 2);
    VertxOptions options =
        new VertxOptions()
            .setEventLoopPoolSize(loops)
            .setWorkerPoolSize(4)
            .setPreferNativeTransport(true)
            .setBlockedThreadCheckInterval(60_000)
            .setFileSystemOptions(
                new io.vertx.core.file.FileSystemOptions()
                    .setClassPathResolvingEnabled(false)
                    .setFileCachingEnabled(false));
    Vertx vertx = metrics == null ? Vertx.vertx(options) : metrics.vertx(options);
    Proxy proxy = new Proxy(checked.setup(), threads, tag);
    ControlLoop loop = new ControlLoop();
    HttpLoop http = new HttpLoop();
    // Deployed in one call, the verticles get one loop each. The last is left out without HTTP.
    List<Deployable> verticles = new ArrayList<>(List.of(loop));
    verticles.addAll(proxy.listeners());
    verticles.add(http);
    Iterator<Deployable> each = verticles.iterator();
    vertx.deployVerticle(each::next, new DeploymentOptions().setInstances(loops)).await();
    CompletableFuture<Integer> exit = new CompletableFuture<>();
    Node node =
        CompletableFuture.supplyAsync(
                () -> new Node(checked, flags, loop, proxy, state, tag, exit), loop.control())
            .join();
    loop.control()
        .execute(
            () ->
                Future.succeededFuture()
                    .compose(now -> node.listenForHttp(checked, metrics, http))
                    .compose(listening -> node.start(checked, flags, pidFile))
                    .onSuccess(
                        up ->
                            LOG.info(
                                "process up: {}, Java {}, {} event loops on {}",
                                Version.FULL,
                                Runtime.version().feature(),
                                threads,
                                vertx.isNativeTransportEnabled() ? "the native transport" : "NIO"))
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

  /** Before the node joins, so that probes are answered meanwhile. */
  private Future<?> listenForHttp(Checked checked, @Nullable Metrics metrics, HttpLoop http) {
    if (metrics == null) {
      return Future.succeededFuture();
    }
    HostPort place = checked.config().get(Settings.HTTP_LISTEN).get(0);
    return ports
        .addresses(place.host(), checked.resolver())
        .recover(
            failure ->
                Future.failedFuture(
                    checked
                        .config()
                        .error(
                            Settings.HTTP_LISTEN,
                            "http_listen: \"" + place.host() + "\" has no address")))
        .compose(
            found ->
                new Web(parts, tables, metrics)
                    .listen(new InetSocketAddress(found.get(0), place.port()), http.context()));
  }

  private Future<?> start(Checked checked, Flags flags, PidFile pidFile) {
    pidFile.check();
    new SignalActions(parts, flags.drainOnTerm()).install();
    Joining joining = checked.joining();
    Future<?> joined = Future.succeededFuture();
    if (joining != null) {
      joining.checkPorts();
      joined =
          parts
              .fleet()
              .join(joining)
              .compose(member -> peersHeard())
              .timeout(JOIN_SECONDS, TimeUnit.SECONDS)
              .onFailure(
                  late -> LOG.warn("the cluster has not answered; serving alone until it does"))
              .otherwiseEmpty();
    }
    return joined
        .compose(
            ready -> {
              parts.control().owner().setPeriodic(1, TICK_MILLIS, timer -> tick());
              return parts.until(rollouts::isCurrent);
            })
        .compose(current -> ports.open(checked.resolver()))
        .map(
            open -> {
              pidFile.write();
              serving = true;
              return true;
            });
  }

  /**
   * Completes when every member that was named is heard or found dead, or some time after one is
   * heard.
   */
  private Future<Void> peersHeard() {
    long deadline = System.nanoTime() + TimeUnit.SECONDS.toNanos(3);
    return parts.until(
        () ->
            parts.fleet().members().stream()
                    .noneMatch(member -> member.presence() == Member.Presence.LOST)
                || (System.nanoTime() > deadline && parts.fleet().missing() == 0));
  }

  private void endpointChanged(boolean overturned) {
    parts.control().runOnContext(now -> parts.pools().tick());
    if (overturned) {
      timelines.tell();
    }
  }

  private void recheck() {
    parts.dns().expire();
    health.expire();
    parts.pools().tick();
  }

  private void tick() {
    if (ticks++ % 3 == 0) {
      rollouts.tick();
    }
    parts.pools().tickIfRested();
    trafficLog.tick(parts.proxy().config());
  }

  private static HealthConnection.Login healthLogin(Setup setup) {
    String user = setup.config().healthUser();
    return new HealthConnection.Login(setup.config(), user, setup.access().secret(user));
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
    return reloader.reload().onSuccess(reloaded -> rollouts.retry());
  }

  @Override
  public Future<List<String>> set(Setting<?> setting, String value) {
    return reloader.set(setting, value);
  }

  @Override
  public void stop(Stop how) {
    shutdown.begin(how);
  }

  @Override
  public @Nullable Stop stopping() {
    return shutdown.stopping();
  }

  @Override
  public Map<String, Traffic> traffic() {
    return trafficLog.traffic();
  }

  @Override
  public long droppedLogLines() {
    return Logs.dropped();
  }

  @Override
  public Rollouts rollouts() {
    return rollouts;
  }

  @Override
  public List<String> changesTo(Generation.Content content) {
    return reloader.sources().changesTo(content);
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
