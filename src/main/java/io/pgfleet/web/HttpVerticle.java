package io.pgfleet.web;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import io.netty.channel.Channel;
import io.netty.handler.ssl.SslContext;
import io.netty.util.NetUtil;
import io.pgfleet.budget.Budget;
import io.pgfleet.common.Causes;
import io.pgfleet.common.ControlLoop;
import io.pgfleet.config.ConfigException;
import io.pgfleet.config.HostPort;
import io.pgfleet.config.Settings;
import io.pgfleet.console.Tables;
import io.pgfleet.fleet.Fleet;
import io.pgfleet.fleet.FleetReplies;
import io.pgfleet.fleet.Topic;
import io.pgfleet.net.Sockets;
import io.pgfleet.proxy.Proxy;
import io.pgfleet.proxy.login.OptionalProxyHeader;
import io.vertx.core.Future;
import io.vertx.core.VerticleBase;
import io.vertx.core.buffer.Buffer;
import io.vertx.core.http.HttpConnection;
import io.vertx.core.http.HttpServer;
import io.vertx.core.http.HttpServerOptions;
import io.vertx.core.http.HttpServerResponse;
import io.vertx.core.json.JsonObject;
import io.vertx.core.net.SocketAddress;
import io.vertx.ext.web.Router;
import io.vertx.ext.web.RoutingContext;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Owns the HTTP server on {@code http_listen}, its logins and the {@link LoopWatch}. This
 * verticle's loop answers the probes, so anything that grows with a table is rendered on a worker.
 */
public final class HttpVerticle extends VerticleBase {
  private static final Logger LOG = LoggerFactory.getLogger(HttpVerticle.class);
  private static final int MAX_CONNECTIONS = 256;
  private static final String CHARTS = "/META-INF/resources/webjars/uplot/1.6.30/dist/";
  private static final List<String> MODULES =
      List.of(
          "dashboard",
          "dom",
          "heading",
          "lists",
          "panels",
          "planner",
          "plots",
          "route",
          "views",
          "words");
  private static final Map<String, String> TYPES =
      Map.of("html", "text/html", "css", "text/css", "js", "text/javascript");

  private final ControlLoop control;
  private final Proxy proxy;
  private final Budget budget;
  private final Fleet fleet;
  private final Supplier<@Nullable String> whyNotReady;
  private final Tables tables;
  private final Metrics metrics;
  private final InetSocketAddress address;
  private final LoopWatch watch;
  private final StringBuilder scrapeText = new StringBuilder();
  private int connections;

  /**
   * Null if the server started without TLS. A reload can renew the certificate, but not remove it.
   */
  private @Nullable SslContext tls;

  public HttpVerticle(
      ControlLoop control,
      Proxy proxy,
      Budget budget,
      Fleet fleet,
      Supplier<@Nullable String> whyNotReady,
      Tables tables,
      Metrics metrics,
      InetSocketAddress address) {
    this.control = control;
    this.proxy = proxy;
    this.budget = budget;
    this.fleet = fleet;
    this.whyNotReady = whyNotReady;
    this.tables = tables;
    this.metrics = metrics;
    this.address = address;
    watch = new LoopWatch(control, proxy.listeners());
    tls = proxy.loaded().httpTls();
  }

  /** Starts the server. Vert.x closes it and cancels the timers when it undeploys the verticle. */
  @Override
  public Future<?> start() {
    HttpServerOptions options =
        new HttpServerOptions().setIdleTimeout(60).setHttp2ClearTextEnabled(false);
    options.setReusePort(proxy.config().get(Settings.SO_REUSEPORT));

    HttpServer server =
        vertx
            .createHttpServer(options)
            .requestHandler(routes(address.getAddress().isLoopbackAddress()))
            .exceptionHandler(
                failure -> LOG.debug("an HTTP connection failed: {}", Causes.of(failure)))
            .connectionHandler(this::accept);
    watch.start(vertx);

    String name =
        new HostPort(NetUtil.toAddressString(address.getAddress()), address.getPort()).toString();
    return server
        .listen(SocketAddress.inetSocketAddress(address))
        .onSuccess(up -> LOG.info("HTTP listening on {}", name))
        .recover(
            failure ->
                Future.failedFuture(
                    new ConfigException(
                        "http_listen: cannot listen on " + name + ": " + Causes.of(failure))));
  }

  /** TLS is added here and not by Vert.x, because a balancer's PROXY header comes before it. */
  private void accept(HttpConnection connection) {
    connection.closeHandler(closed -> connections--);
    if (++connections > MAX_CONNECTIONS) {
      connection.close();
      return;
    }
    Channel channel = Sockets.channelOf(connection);
    if (tls != null) {
      tls = requireNonNullElse(proxy.loaded().httpTls(), tls);
      channel.pipeline().addFirst(tls.newHandler(channel.alloc()));
    }
    InetAddress sender = ((InetSocketAddress) channel.remoteAddress()).getAddress();
    if (proxy.config().get(Settings.PROXY_PROTOCOL_NETWORKS).stream()
        .anyMatch(network -> network.contains(sender))) {
      channel.pipeline().addFirst(new OptionalProxyHeader());
    }
  }

  private Router routes(boolean loopback) {
    Router router = Router.router(vertx);
    router
        .route()
        .handler(
            request -> {
              request
                  .response()
                  .putHeader(
                      "Content-Security-Policy",
                      "default-src 'self'; img-src data:; frame-ancestors 'none'")
                  .putHeader("X-Content-Type-Options", "nosniff")
                  .putHeader("Cache-Control", "no-store");
              request.next();
            })
        .failureHandler(HttpVerticle::sendFailure);
    // Vert.x would log a stack trace for a path that it cannot decode.
    router.errorHandler(400, request -> request.response().setStatusCode(400).end());
    router.route("/healthz").handler(this::unlessStuck).handler(request -> request.end("ok\n"));
    router.route("/readyz").handler(this::unlessStuck).handler(this::sendReadiness);
    router.route().handler(this::unlessControlIsStuck);
    router.route().handler(new HttpAuthenticator(proxy, context, loopback));
    router.get("/metrics").handler(request -> send(request, scrape -> scrape.send(metrics)));
    router.get("/metrics/fleet").handler(request -> send(request, this::sendFleetMetrics));
    new Api(tables, context).mount(router);
    router
        .get("/api/v1/dashboard")
        .handler(new Dashboard(control, proxy, budget, fleet, tables, context));
    serveFile(router, "/", "index.html");
    serveFile(router, "/dashboard.css", "dashboard.css");
    serveFile(router, "/uplot.js", CHARTS + "uPlot.iife.min.js");
    serveFile(router, "/uplot.css", CHARTS + "uPlot.min.css");
    MODULES.forEach(name -> serveFile(router, "/" + name + ".js", name + ".js"));
    return router;
  }

  private static void serveFile(Router router, String path, String file) {
    String type = TYPES.get(file.substring(file.lastIndexOf('.') + 1)) + "; charset=utf-8";
    try (InputStream in = requireNonNull(HttpVerticle.class.getResourceAsStream(file), file)) {
      Buffer content = Buffer.buffer(in.readAllBytes());
      router
          .get(path)
          .handler(request -> request.response().putHeader("Content-Type", type).end(content));
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private Future<Void> sendFleetMetrics(Scrape scrape) {
    Future<FleetReplies> asked =
        control.call(
            () -> fleet.requests().askAll(Topic.METRICS, new JsonObject(), Tables.REPLY_TIMEOUT),
            context);
    return asked.compose(scrape::send);
  }

  private void sendReadiness(RoutingContext request) {
    String why = whyNotReady.get();
    request
        .response()
        .setStatusCode(why == null ? 200 : 503)
        .end(why == null ? "ready\n" : "not ready\n" + why + "\n");
  }

  private static void sendFailure(RoutingContext request) {
    if (request.failure() != null) {
      LOG.debug("an HTTP request failed: {}", Causes.of(request.failure()));
    }
    request.response().setStatusCode(request.statusCode() > 0 ? request.statusCode() : 500).end();
  }

  private void unlessStuck(RoutingContext request) {
    String stuck = watch.complaints();
    if (stuck.isEmpty()) {
      request.next();
    } else {
      request.response().setStatusCode(503).end(stuck);
    }
  }

  /** Refuses requests while the control loop is stuck, since they would pile up in its queue. */
  private void unlessControlIsStuck(RoutingContext request) {
    if (watch.isControlStuck()) {
      request.response().setStatusCode(503).end("the control loop is stuck; see /healthz\n");
    } else {
      request.next();
    }
  }

  private void send(RoutingContext request, Function<Scrape, Future<Void>> metricsText) {
    HttpServerResponse response =
        request.response().putHeader("Content-Type", "text/plain; version=0.0.4; charset=utf-8");
    metricsText
        .apply(new Scrape(tables, context, scrapeText, response))
        .onFailure(
            failure -> {
              if (response.closed() || failure instanceof IOException) {
                LOG.debug("a scrape was cut short: {}", Causes.of(failure));
              } else {
                LOG.error("metrics failed after an unexpected error", failure);
              }
              if (response.headWritten()) {
                // Closing before the last chunk tells the scraper that the text is incomplete.
                request.request().connection().close();
              } else {
                request.fail(500);
              }
            });
  }
}
