package io.pgfleet.web;

import static java.util.Objects.requireNonNull;

import io.netty.util.NetUtil;
import io.pgfleet.config.Causes;
import io.pgfleet.config.ConfigException;
import io.pgfleet.config.HostPort;
import io.pgfleet.console.Parts;
import io.pgfleet.console.Sheet;
import io.pgfleet.console.Tables;
import io.pgfleet.proxy.Setup;
import io.vertx.core.Context;
import io.vertx.core.Future;
import io.vertx.core.Vertx;
import io.vertx.core.buffer.Buffer;
import io.vertx.core.http.HttpServer;
import io.vertx.core.http.HttpServerOptions;
import io.vertx.core.json.JsonArray;
import io.vertx.core.json.JsonObject;
import io.vertx.core.net.KeyCertOptions;
import io.vertx.core.net.ServerSSLOptions;
import io.vertx.core.net.SocketAddress;
import io.vertx.ext.web.Router;
import io.vertx.ext.web.RoutingContext;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.net.InetSocketAddress;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The HTTP server on {@code http_listen}. */
public final class Web {
  private static final Logger LOG = LoggerFactory.getLogger(Web.class);
  private static final String TOPIC = "metrics";
  private static final int MOST_CONNECTIONS = 256;
  private static final String CHARTS = "/META-INF/resources/webjars/uplot/1.6.30/dist/";
  private static final Map<String, String> FILES =
      Map.of(
          "/",
          "index.html",
          "/dashboard.css",
          "dashboard.css",
          "/dashboard.js",
          "dashboard.js",
          "/uplot.js",
          CHARTS + "uPlot.iife.min.js",
          "/uplot.css",
          CHARTS + "uPlot.min.css");
  private static final Map<String, String> TYPES =
      Map.of("html", "text/html", "css", "text/css", "js", "text/javascript");

  private final Parts parts;
  private final Tables tables;
  private final Metrics metrics;
  private final LoopWatch watch;
  private int connections;
  private Setup secured;

  public Web(Parts parts, Tables tables, Metrics metrics) {
    this.parts = parts;
    this.tables = tables;
    this.metrics = metrics;
    watch = new LoopWatch(this::onControlLoop, parts.proxy().listeners());
    secured = parts.proxy().setup();
  }

  /** Lets other nodes have this one's metrics, whether or not it listens itself. */
  public static void answerPeers(Parts parts, Tables tables) {
    parts.fleet().requests().answer(TOPIC, request -> own(tables));
  }

  private static Future<JsonObject> own(Tables tables) {
    List<String> names = Metric.ALL.stream().map(Metric::table).distinct().toList();
    return Future.all(names.stream().map(tables::local).toList())
        .map(
            sheets -> {
              JsonObject all = new JsonObject();
              IntStream.range(0, names.size())
                  .forEach(
                      i -> all.put(names.get(i), new JsonArray(sheets.<Sheet>resultAt(i).rows())));
              return all;
            });
  }

  /** Listens on the control loop, where a probe gets no answer while that loop is stuck. */
  public Future<?> listen(InetSocketAddress address) {
    return listen(address, parts.control());
  }

  /** Reads requests and answers {@code /healthz} on a loop. The rest goes to the control loop. */
  public Future<?> listen(InetSocketAddress address, Context loop) {
    CompletableFuture<HttpServer> listening = new CompletableFuture<>();
    loop.runOnContext(
        now ->
            Future.succeededFuture(address)
                .compose(this::serve)
                .onComplete(listening::complete, listening::completeExceptionally));
    return parts.here(listening);
  }

  private Future<HttpServer> serve(InetSocketAddress address) {
    Vertx vertx = parts.control().owner();
    HttpServerOptions options =
        new HttpServerOptions().setIdleTimeout(60).setHttp2ClearTextEnabled(false);
    KeyCertOptions keys = secured.httpTls();
    if (keys != null) {
      options.setSsl(true).setKeyCertOptions(keys);
    }
    HttpServer server =
        vertx
            .createHttpServer(options)
            .requestHandler(routes(address.getAddress().isLoopbackAddress()))
            .exceptionHandler(
                failure -> LOG.debug("an HTTP connection failed: {}", Causes.of(failure)))
            .connectionHandler(
                connection -> {
                  connection.closeHandler(closed -> connections--);
                  if (++connections > MOST_CONNECTIONS) {
                    connection.close();
                  }
                });
    watch.start(vertx);
    vertx.setPeriodic(1000, timer -> renewCertificate(server));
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

  private void renewCertificate(HttpServer server) {
    Setup now = parts.proxy().setup();
    KeyCertOptions keys = now.httpTls();
    if (keys != null && !now.equals(secured)) {
      secured = now;
      server.updateSSLOptions(new ServerSSLOptions().setKeyCertOptions(keys), true);
    }
  }

  private Router routes(boolean loopback) {
    Router router = Router.router(parts.control().owner());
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
        .failureHandler(
            request ->
                request
                    .response()
                    .setStatusCode(request.statusCode() > 0 ? request.statusCode() : 500)
                    .end());
    router.route("/healthz").handler(this::unlessStuck).handler(request -> request.end("ok\n"));
    router.route("/readyz").handler(this::unlessStuck);
    router.route().handler(this::toControlLoop);
    router
        .route("/readyz")
        .handler(
            request ->
                request
                    .response()
                    .setStatusCode(parts.host().isReady() ? 200 : 503)
                    .end(parts.host().isReady() ? "ready\n" : "not ready\n"));
    router.route().handler(new HttpAuthenticator(parts, loopback));
    router
        .get("/metrics")
        .handler(
            request ->
                send(
                    request,
                    own(tables)
                        .compose(
                            rows -> parts.control().executeBlocking(() -> metrics.local(rows)))));
    router
        .get("/metrics/fleet")
        .handler(
            request ->
                send(
                    request,
                    parts
                        .fleet()
                        .requests()
                        .askAll(TOPIC, new JsonObject(), Tables.PATIENCE)
                        .compose(
                            answers ->
                                parts.control().executeBlocking(() -> Metrics.fleet(answers)))));
    new Api(tables).mount(router);
    FILES.forEach(
        (path, file) -> {
          Buffer content = read(file);
          router
              .get(path)
              .handler(
                  request ->
                      request
                          .response()
                          .putHeader(
                              "Content-Type",
                              TYPES.get(file.substring(file.lastIndexOf('.') + 1))
                                  + "; charset=utf-8")
                          .end(content));
        });
    return router;
  }

  private void unlessStuck(RoutingContext request) {
    String stuck = watch.complaints();
    if (stuck.isEmpty()) {
      request.next();
    } else {
      request.response().setStatusCode(503).end(stuck);
    }
  }

  /** Requests are refused while that loop is stuck, since they would pile up in its queue. */
  private void toControlLoop(RoutingContext request) {
    if (watch.isControlStuck()) {
      request.response().setStatusCode(503).end("the control loop is stuck; see /healthz\n");
    } else {
      onControlLoop(request::next);
    }
  }

  private void onControlLoop(Runnable task) {
    parts.control().runOnContext(now -> task.run());
  }

  private static void send(RoutingContext request, Future<String> text) {
    text.onSuccess(
            body ->
                request
                    .response()
                    .putHeader("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
                    .end(body))
        .onFailure(
            failure -> {
              LOG.error("metrics failed after an unexpected error", failure);
              request.fail(500);
            });
  }

  private static Buffer read(String file) {
    try (InputStream in = requireNonNull(Web.class.getResourceAsStream(file), file)) {
      return Buffer.buffer(in.readAllBytes());
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
