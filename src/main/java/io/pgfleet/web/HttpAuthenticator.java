package io.pgfleet.web;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNullElse;

import io.netty.util.NetUtil;
import io.pgfleet.auth.AuthRules;
import io.pgfleet.auth.AuthStep;
import io.pgfleet.common.LogFields;
import io.pgfleet.config.Database;
import io.pgfleet.config.Settings;
import io.pgfleet.proxy.Proxy;
import io.pgfleet.proxy.client.OldPasswordLogins;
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
import org.apache.commons.lang3.StringUtils;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Admits the console's users by their password in {@code auth_file}. A server that listens on
 * loopback asks local callers for no password.
 */
final class HttpAuthenticator implements Handler<RoutingContext> {
  private static final Logger LOG = LoggerFactory.getLogger(HttpAuthenticator.class);
  private static final AuthStep REFUSED = new AuthStep.Refuse("not a user of the console");
  private static final int MAX_LOGGED_CHARACTERS = 128;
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
      String[] login = new String(Base64.getDecoder().decode(basic.group(1)), UTF_8).split(":", 2);
      checking++;
      context
          .executeBlocking(() -> check(loaded, login), false)
          .otherwise(REFUSED)
          .onSuccess(
              outcome -> {
                checking--;
                String address = request.request().remoteAddress().hostAddress();
                if (!(outcome instanceof AuthStep.Admit admit)) {
                  // Without a colon, the text may be a password.
                  LOG.warn(
                      "HTTP login refused: user={} addr={}",
                      LogFields.of(
                          "user",
                          login.length == 2
                              ? StringUtils.abbreviate(login[0], MAX_LOGGED_CHARACTERS)
                              : ""),
                      LogFields.of("addr", address));
                  challenge(request);
                  return;
                }
                if (admit.oldPassword()) {
                  proxy.oldPasswordLogins.count(
                      new OldPasswordLogins.Caller(
                          login[0],
                          Database.CONSOLE,
                          "(http)",
                          address,
                          loaded.access().oldPasswordExpiry(login[0])));
                } else {
                  remember(header, loaded.access());
                }
                request.next();
              });
    }
  }

  private void remember(String header, AuthRules rules) {
    if (admitted.size() >= MAX_REMEMBERED) {
      admitted.clear();
    }
    admitted.put(header, rules);
  }

  /** Checks the Host header, since a foreign site can point its own DNS name at loopback. */
  private static boolean isCalledLocally(RoutingContext request) {
    HostAndPort host = request.request().authority();
    return host == null
        || host.host().equalsIgnoreCase("localhost")
        || NetUtil.createByteArrayFromIpAddressString(host.host()) != null;
  }

  private static AuthStep check(LoadedConfig loaded, String[] login) {
    AuthStep outcome =
        login.length == 2 ? loaded.access().check(login[0], login[1].getBytes(UTF_8)) : REFUSED;
    return loaded.config().get(Settings.ADMIN_USERS).contains(login[0])
            || loaded.config().get(Settings.STATS_USERS).contains(login[0])
        ? outcome
        : REFUSED;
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
