package io.pgfleet.console;

import static java.util.Objects.requireNonNull;

import io.pgfleet.stats.QueryId;
import io.pgfleet.stats.QueryLimit;
import io.vertx.core.json.JsonArray;
import io.vertx.core.json.JsonObject;
import java.util.Comparator;
import java.util.HashMap;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.BinaryOperator;
import java.util.stream.Collectors;

/**
 * The latest order for each statement that has been limited. Every node announces all the orders
 * that it knows, and of two for one statement the later wins, so the nodes agree again after a
 * split. An order that has ended is kept, so that a node which missed the end cannot bring the
 * limit back.
 */
final class LimitOrders {
  static final int MAX_LIMITS = 100;
  private static final int MAX_ENDED = 50;

  private record Order(long givenMillis, QueryLimit.Terms terms) {
    static final Comparator<Order> BY_TIME =
        Comparator.comparingLong(Order::givenMillis).thenComparing(order -> order.terms.toString());

    static Order of(JsonArray json) {
      return new Order(
          json.getLong(0),
          new QueryLimit.Terms(json.getInteger(1), json.getLong(2), json.getString(3)));
    }

    JsonArray json() {
      return JsonArray.of(givenMillis, terms.maxRunning(), terms.expiresMillis(), terms.author());
    }

    boolean hasEnded(long now) {
      return terms.expiresMillis() != 0 && terms.expiresMillis() <= now;
    }
  }

  private final Map<QueryId, Order> orders = new HashMap<>();

  /** Records an order as later than any known one, even if another node's clock is ahead. */
  void give(QueryId id, QueryLimit.Terms terms, long now) {
    Order last = orders.get(id);
    orders.put(id, new Order(last == null ? now : Math.max(now, last.givenMillis + 1), terms));
  }

  /** Orders the end of a limit, as an expiry that every clock has passed. */
  void end(QueryId id, String author, long now) {
    give(id, new QueryLimit.Terms(0, 1, author), now);
  }

  void merge(JsonObject others) {
    for (String id : others.fieldNames()) {
      orders.merge(
          requireNonNull(QueryId.parse(id)),
          Order.of(others.getJsonArray(id)),
          BinaryOperator.maxBy(Order.BY_TIME));
    }
  }

  /** Returns the limits that hold now, and forgets all but the latest of those that have ended. */
  Map<QueryId, QueryLimit.Terms> inForce(long now) {
    orders.entrySet().stream()
        .filter(order -> order.getValue().hasEnded(now))
        .sorted(Map.Entry.comparingByValue(Order.BY_TIME.reversed()))
        .skip(MAX_ENDED)
        .map(Map.Entry::getKey)
        .toList()
        .forEach(orders::remove);
    return orders.entrySet().stream()
        .filter(order -> !order.getValue().hasEnded(now))
        .collect(Collectors.toMap(Map.Entry::getKey, order -> order.getValue().terms));
  }

  JsonObject json() {
    JsonObject json = new JsonObject(new TreeMap<>());
    orders.forEach((id, order) -> json.put(id.toString(), order.json()));
    return json;
  }
}
