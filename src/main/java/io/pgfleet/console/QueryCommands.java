package io.pgfleet.console;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import io.pgfleet.common.ControlLoop;
import io.pgfleet.fleet.Fact;
import io.pgfleet.fleet.Fleet;
import io.pgfleet.fleet.Member;
import io.pgfleet.fleet.Topic;
import io.pgfleet.proxy.Proxy;
import io.pgfleet.stats.QueryId;
import io.pgfleet.stats.QueryLimit;
import io.pgfleet.stats.QueryTotals;
import io.vertx.core.Future;
import io.vertx.core.json.JsonObject;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import java.util.function.Supplier;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Cancels and limits one statement on every node. It runs on the control loop. */
final class QueryCommands {
  private static final String CANCEL = "FLEET CANCEL QUERY";
  private static final String LIMIT = "FLEET LIMIT QUERY";
  private static final String UNLIMIT = "FLEET UNLIMIT QUERY";
  private static final String LIMIT_USAGE = "<id> TO <n> [FOR <seconds>]";
  private static final Pattern TERMS =
      Pattern.compile("(?i)to (\\d{1,6})(?: for ([1-9]\\d{0,6}))?");
  private static final Duration REPLY_TIMEOUT = Duration.ofSeconds(2);

  private static final TableLayout<Map.Entry<Member, JsonObject>> CANCELLED =
      new TableLayout<Map.Entry<Member, JsonObject>>()
          .text("node", answer -> answer.getKey().name())
          .int4("cancelled", answer -> answer.getValue().getInteger("cancelled"));

  private final ControlLoop control;
  private final Proxy proxy;
  private final Fleet fleet;
  private final EventLog events;
  private final LimitOrders orders = new LimitOrders();
  private Map<QueryId, QueryLimit.Terms> obeyed = Map.of();

  /** Completes when the last change has reached the clients that were running or queued. */
  private Future<?> applied = Future.succeededFuture();

  private long expiryTimer = -1;

  QueryCommands(ControlLoop control, Proxy proxy, Fleet fleet, EventLog events) {
    this.control = control;
    this.proxy = proxy;
    this.fleet = fleet;
    this.events = events;
    fleet.answer(Topic.CANCEL_QUERY, this::cancelHere);
    fleet.answer(
        Topic.QUERY_LIMITS,
        request -> {
          orders.merge(request);
          obey();
          return applied.map(done -> new JsonObject());
        });
    fleet.watch(
        () -> {
          fleet.members().forEach(member -> orders.merge(Fact.QUERY_LIMITS.of(member)));
          obey();
        });
  }

  List<Command> all() {
    return List.of(
        Command.admin(CANCEL, "<id>", this::cancel),
        Command.admin(LIMIT, LIMIT_USAGE, this::limit),
        Command.admin(UNLIMIT, "<id>", this::unlimit));
  }

  private static QueryId idOf(Command.Call call) {
    QueryId id = QueryId.parse(requireNonNullElse(call.first(), ""));
    if (id == null) {
      throw new CommandException(
          "invalid command: expected a query_id of 16 hexadecimal digits, as SHOW FLEET QUERIES or ACTIVITY has it");
    }
    return id;
  }

  private String author(Command.Call call) {
    return call.user() + "@" + fleet.name();
  }

  private Future<Reply> cancel(Command.Call call) {
    JsonObject request = JsonObject.of("id", idOf(call).toString(), "by", author(call));
    return fleet
        .requests()
        .ask(fleet.livingMembers(), Topic.CANCEL_QUERY, request, REPLY_TIMEOUT)
        .map(
            answers ->
                new Reply()
                    .warnings(answers.complaints())
                    .warnings(
                        answers.given().values().stream()
                                .allMatch(answer -> answer.getInteger("cancelled") == 0)
                            ? List.of("the statement was not running")
                            : List.of())
                    .table(CANCELLED.fill(answers.given().entrySet()))
                    .complete(CANCEL));
  }

  private Future<JsonObject> cancelHere(JsonObject request) {
    QueryId id = requireNonNull(QueryId.parse(request.getString("id")));
    return control
        .when(proxy.cancelQuery(id))
        .map(
            count -> {
              if (count > 0) {
                events.add(
                    EventLog.Kind.QUERY_CANCELLED,
                    "query %s: %d cancelled by %s".formatted(id, count, request.getString("by")));
              }
              return JsonObject.of("cancelled", count);
            });
  }

  private Future<Reply> limit(Command.Call call) {
    QueryId id = idOf(call);
    Matcher terms =
        TERMS.matcher(String.join(" ", call.arguments().subList(1, call.arguments().size())));
    if (!terms.matches()) {
      throw new CommandException(
          "invalid command: expected "
              + LIMIT
              + " "
              + LIMIT_USAGE
              + ", with n below a million, and whole seconds from 1 to 9999999");
    } else if (obeyed.size() >= LimitOrders.MAX_LIMITS && !obeyed.containsKey(id)) {
      throw new CommandException(
          "the fleet has " + LimitOrders.MAX_LIMITS + " limits already; end one with " + UNLIMIT);
    }
    long now = System.currentTimeMillis();
    long expires =
        terms.group(2) == null
            ? 0
            : now + TimeUnit.SECONDS.toMillis(Long.parseLong(terms.group(2)));
    orders.give(
        id, new QueryLimit.Terms(Integer.parseInt(terms.group(1)), expires, author(call)), now);
    return tellAll(LIMIT);
  }

  private Future<Reply> unlimit(Command.Call call) {
    QueryId id = idOf(call);
    if (!obeyed.containsKey(id)) {
      throw new CommandException("query " + id + " has no limit; see SHOW FLEET LIMITS");
    }
    orders.end(id, author(call), System.currentTimeMillis());
    return tellAll(UNLIMIT);
  }

  /**
   * A silent node only causes a warning, since it takes the order from the announcements when it is
   * back.
   */
  private Future<Reply> tellAll(String command) {
    return fleet
        .requests()
        .ask(fleet.livingMembers(), Topic.QUERY_LIMITS, orders.json(), REPLY_TIMEOUT)
        .map(answers -> new Reply().warnings(answers.complaints()).complete(command));
  }

  private void obey() {
    Map<QueryId, QueryLimit.Terms> due = orders.inForce(System.currentTimeMillis());
    fleet.share(Fact.QUERY_LIMITS, orders.json());
    if (!due.equals(obeyed)) {
      logChanges(due);
      obeyed = due;
      proxy.queryLimits.replace(due);
      applied =
          control
              .when(proxy.applyQueryLimits().thenCompose(done -> proxy.queries()))
              .compose(seen -> control.executeBlocking(() -> describe(seen)));
      awaitExpiry();
    }
  }

  /**
   * Gives each limit the text of its statement, if this node has run that. It decodes every row, so
   * it runs on a worker.
   */
  private boolean describe(List<Supplier<QueryTotals>> seen) {
    for (Supplier<QueryTotals> shape : seen) {
      QueryTotals row = shape.get();
      QueryLimit limit = proxy.queryLimits.of(row.id());
      if (limit != null) {
        limit.describe(row.query());
      }
    }
    return true;
  }

  private void awaitExpiry() {
    control.vertx().cancelTimer(expiryTimer);
    obeyed.values().stream()
        .mapToLong(QueryLimit.Terms::expiresMillis)
        .filter(millis -> millis != 0)
        .min()
        .ifPresent(
            first ->
                expiryTimer =
                    control
                        .vertx()
                        .setTimer(
                            Math.max(1, first - System.currentTimeMillis()),
                            timer -> {
                              obey();
                              awaitExpiry();
                            }));
  }

  private void logChanges(Map<QueryId, QueryLimit.Terms> due) {
    due.forEach(
        (id, terms) -> {
          if (!terms.equals(obeyed.get(id))) {
            events.add(
                EventLog.Kind.QUERY_LIMITED,
                "query %s: at most %d at once on each node, by %s"
                    .formatted(id, terms.maxRunning(), terms.author()));
          }
        });
    obeyed.keySet().stream()
        .filter(id -> !due.containsKey(id))
        .forEach(
            id ->
                events.add(EventLog.Kind.QUERY_UNLIMITED, "query " + id + " is no longer limited"));
  }
}
