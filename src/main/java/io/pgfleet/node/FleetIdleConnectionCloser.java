package io.pgfleet.node;

import io.netty.util.NetUtil;
import io.pgfleet.common.ControlLoop;
import io.pgfleet.endpoint.Address;
import io.pgfleet.fleet.Fleet;
import io.pgfleet.fleet.Topic;
import io.pgfleet.pool.Pool;
import io.pgfleet.pool.Pools;
import io.pgfleet.proxy.client.IdleConnectionCloser;
import io.vertx.core.Future;
import io.vertx.core.json.JsonObject;
import java.net.InetAddress;
import java.time.Duration;
import java.util.concurrent.CompletionStage;
import java.util.function.Predicate;
import java.util.function.ToIntBiFunction;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Closes a database's idle connections on every node, in two steps: whether any node has a client
 * of it, and then the closing. So a connected client is in the way of a DROP DATABASE, as it would
 * be without a pooler. A node that does not answer keeps its connections, and PostgreSQL says so.
 */
final class FleetIdleConnectionCloser implements IdleConnectionCloser {
  private static final Logger LOG = LoggerFactory.getLogger(FleetIdleConnectionCloser.class);
  private static final Duration TIMEOUT = Duration.ofSeconds(1);

  /** With this many requests to the fleet under way, no more are sent. */
  private static final int MAX_ASKED = 256;

  private final ControlLoop control;
  private final Pools pools;
  private final Fleet fleet;
  private int asked;

  FleetIdleConnectionCloser(ControlLoop control, Pools pools, Fleet fleet) {
    this.control = control;
    this.pools = pools;
    this.fleet = fleet;
    answer(Topic.COUNT_DATABASE_CLIENTS, (pool, server) -> pool.clients());
    answer(Topic.CLOSE_IDLE_CONNECTIONS, Pool::closeIdle);
    answer(
        Topic.FORGET_DATABASE,
        (pool, server) -> {
          pool.forgetLogins();
          return 0;
        });
  }

  /** Answers with the sum over this node's pools of the database, under any entry's name. */
  private void answer(Topic topic, ToIntBiFunction<Pool, Predicate<Address>> action) {
    fleet.answer(
        topic,
        request -> {
          int sum = 0;
          for (Pool pool : pools.unordered()) {
            if (concerns(request, pool)) {
              sum += action.applyAsInt(pool, address -> isServer(request, address));
            }
          }
          return Future.succeededFuture(JsonObject.of("count", sum));
        });
  }

  private static JsonObject request(String database, Address server) {
    return JsonObject.of(
        "database", database, "host", server.host(), "port", server.port(), "place", place(server));
  }

  private static boolean concerns(JsonObject request, Pool pool) {
    return pool.settings().database().serverName().equals(request.getString("database"))
        && pool.reaches(address -> isServer(request, address));
  }

  private static boolean isServer(JsonObject request, Address address) {
    return address.port() == request.getInteger("port")
        && (address.host().equals(request.getString("host"))
            || place(address).equals(request.getString("place")));
  }

  /** A server's Unix socket and its usual loopback addresses count as one. */
  private static String place(Address address) {
    InetAddress ip = address.ip();
    return ip == null || ip.equals(NetUtil.LOCALHOST4) || ip.equals(NetUtil.LOCALHOST6)
        ? "local"
        : NetUtil.toAddressString(ip);
  }

  @Override
  public CompletionStage<Outcome> vacate(String database, Address server, Pool own) {
    return control.submit(() -> vacate(request(database, server), own).otherwise(Outcome.CLOSING));
  }

  private Future<Outcome> vacate(JsonObject request, Pool own) {
    int itself = concerns(request, own) ? 1 : 0;
    return ask(Topic.COUNT_DATABASE_CLIENTS, request)
        .compose(
            clients ->
                clients > itself
                    ? Future.succeededFuture(Outcome.IN_USE)
                    : ask(Topic.CLOSE_IDLE_CONNECTIONS, request)
                        .map(left -> left > itself ? Outcome.CLOSING : Outcome.VACANT));
  }

  @Override
  public void forget(String database, Address server) {
    control.execute(() -> ask(Topic.FORGET_DATABASE, request(database, server)));
  }

  /** Asks every node, and gives the sum of their answers. */
  private Future<Integer> ask(Topic topic, JsonObject request) {
    if (asked == MAX_ASKED) {
      return Future.failedFuture("too many requests");
    }
    asked++;
    return fleet
        .requests()
        .askAll(topic, request, TIMEOUT)
        .andThen(done -> asked--)
        .map(
            answers -> {
              answers.complaints().forEach(complaint -> LOG.debug("{}: {}", topic, complaint));
              return answers.given().values().stream()
                  .mapToInt(answer -> answer.getInteger("count"))
                  .sum();
            });
  }
}
