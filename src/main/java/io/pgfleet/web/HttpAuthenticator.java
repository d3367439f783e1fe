package io.pgfleet.web;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNullElse;

import io.netty.util.NetUtil;
import io.pgfleet.auth.AuthRules;
import io.pgfleet.config.Settings;
import io.pgfleet.proxy.Proxy;
import io.pgfleet.proxy.server.LoadedConfig;
import io.vertx.core.Context;
import io.vertx.core.Handler;
import io.vertx.core.net.HostAndPort;
import io.vertx.ext.web.RoutingContext;
import java.util.Base64;
import java.util.HashMap;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * Admits the console's users by their password in {@code auth_file}. A server that listens on
 * loopback asks local callers for no password.
 */
final class HttpAuthenticator implements Handler<RoutingContext> {
  private static final int MAX_CHECKING = 8;
  private static final int MAX_REMEMBERED = 100;
  private static final Pattern BASIC =
      Pattern.compile("(?i)Basic +((?:[A-Z0-9+/]{4})*+(?:[A-Z0-9+/]{2}==|[A-Z0-9+/]{3}=)?)");

  private final Proxy proxy;
  private final Context context;
  private final boolean loopback;

  /** Caches accepted headers until the next reload, to avoid a key derivation for each request. */
  private final Map<String, AuthRules> admitted = new HashMap<>();

  private int checking;

  HttpAuthenticator(Proxy proxy, Context context, boolean loopback) {
    this.proxy = proxy;
    this.context = context;
    this.loopback = loopback;
  }

  @Override
  public void handle(RoutingContext request) {
    LoadedConfig loaded = proxy.loaded();
    String header = requireNonNullElse(request.request().getHeader("Authorization"), "");
    Matcher basic = BASIC.matcher(header);
    if ((loopback && isCalledLocally(request)) || loaded.access().equals(admitted.get(header))) {
      request.next();
    } else if (!basic.matches()) {
      challenge(request);
    } else if (checking >= MAX_CHECKING) {
      request.response().setStatusCode(429).end("too many logins are waiting; try again\n");
    } else {
      checking++;
      context
          .executeBlocking(
              () ->
                  knows(
                      loaded,
                      new String(Base64.getDecoder().decode(basic.group(1)), UTF_8).split(":", 2)),
              false)
          .otherwise(false)
          .onSuccess(
              known -> {
                checking--;
                if (!known) {
                  challenge(request);
                  return;
                }
                if (admitted.size() >= MAX_REMEMBERED) {
                  admitted.clear();
                }
                admitted.put(header, loaded.access());
                request.next();
              });
    }
  }

  /** Checks the Host header, since a foreign site can point its own DNS name at loopback. */
  private static boolean isCalledLocally(RoutingContext request) {
    HostAndPort host = request.request().authority();
    return host == null
        || host.host().equalsIgnoreCase("localhost")
        || NetUtil.createByteArrayFromIpAddressString(host.host()) != null;
  }

  private static boolean knows(LoadedConfig loaded, String[] login) {
    return login.length == 2
        && loaded.access().accepts(login[0], login[1].getBytes(UTF_8))
        && (loaded.config().get(Settings.ADMIN_USERS).contains(login[0])
            || loaded.config().get(Settings.STATS_USERS).contains(login[0]));
  }

  /** Asks for a login. The page gets a made-up scheme, so that the browser shows no prompt. */
  private static void challenge(RoutingContext request) {
    String scheme =
        "pgfleet".equals(request.request().getHeader("X-Requested-With")) ? "Page" : "Basic";
    request
        .response()
        .setStatusCode(401)
        .putHeader("WWW-Authenticate", scheme + " realm=\"pgfleet\", charset=\"UTF-8\"")
        .end("log in as one of stats_users or admin_users\n");
  }
}
