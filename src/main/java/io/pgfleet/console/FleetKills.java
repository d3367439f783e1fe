package io.pgfleet.console;

import io.netty.util.NetUtil;
import io.pgfleet.common.ControlLoop;
import io.pgfleet.config.Database;
import io.pgfleet.fleet.Fleet;
import io.pgfleet.fleet.FleetReplies;
import io.pgfleet.fleet.Member;
import io.pgfleet.fleet.Topic;
import io.pgfleet.pool.CloseReason;
import io.pgfleet.proxy.Proxy;
import io.pgfleet.proxy.server.SocketView;
import io.vertx.core.Future;
import io.vertx.core.json.JsonObject;
import java.net.InetAddress;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.function.Predicate;

/** Closes chosen clients, on whichever node they are. */
final class FleetKills {
  private static final String MANY = "FLEET KILL_CLIENTS";
  private static final String USAGE = "application_name|user|addr = <value>";
  private static final Duration REPLY_TIMEOUT = Duration.ofSeconds(2);
  private static final TableLayout<Map.Entry<Member, JsonObject>> RESULTS =
      new TableLayout<Map.Entry<Member, JsonObject>>()
          .text("node", answer -> answer.getKey().name())
          .int4("killed", answer -> answer.getValue().getInteger("killed"));

  private final ControlLoop control;
  private final Proxy proxy;
  private final Fleet fleet;
  private final EventLog events;

  FleetKills(ControlLoop control, Proxy proxy, Fleet fleet, EventLog events) {
    this.control = control;
    this.proxy = proxy;
    this.fleet = fleet;
    this.events = events;
    fleet.answer(Topic.KILL_CLIENTS, this::killHere);
  }

  List<Command> all() {
    return List.of(
        Command.admin("FLEET KILL_CLIENT", "<node> <id>", this::killOne),
        Command.admin(MANY, USAGE, this::killMany));
  }

  private Future<Reply> killOne(Command.Call call) {
    List<String> words = call.arguments();
    if (words.size() < 2 || !words.get(1).matches("\\d{1,18}")) {
      throw new CommandException(
          "invalid command: expected FLEET KILL_CLIENT <node> <id>, as SHOW FLEET ACTIVITY or CLIENTS has them");
    }
    List<Member> named =
        fleet.members().stream().filter(member -> member.name().equals(words.get(0))).toList();
    if (named.isEmpty()) {
      throw new CommandException("no such node: " + CommandTokenizer.brief(words.get(0)));
    }
    return ask(named, "id", words.get(1), call)
        .map(
            answers -> {
              if (answers.given().isEmpty()) {
                throw new CommandException(String.join("\n", answers.complaints()));
              } else if (killed(answers) == 0) {
                throw new CommandException("client not found");
              }
              return Reply.done("FLEET KILL_CLIENT");
            });
  }

  private Future<Reply> killMany(Command.Call call) {
    List<String> words = call.arguments();
    String key = words.isEmpty() ? "" : CommandTokenizer.name(words.get(0));
    if (words.size() < 3
        || !words.get(1).equals("=")
        || !Set.of("application_name", "user", "addr").contains(key)) {
      throw new CommandException("invalid command: expected " + MANY + " " + USAGE);
    }
    String value = words.get(2);
    if (key.equals("addr")
        && !value.equals("unix")
        && NetUtil.createInetAddressFromIpAddressString(value) == null) {
      throw new CommandException("addr takes one IP address, or unix");
    }
    List<Member> living = fleet.livingMembers();
    return ask(living, key, value, call)
        .map(
            answers ->
                new Reply()
                    .warnings(answers.complaints())
                    .warnings(killed(answers) == 0 ? List.of("no client matched") : List.of())
                    .table(RESULTS.fill(answers.given().entrySet()))
                    .complete(MANY));
  }

  private Future<FleetReplies> ask(
      List<Member> members, String key, String value, Command.Call call) {
    JsonObject request =
        JsonObject.of("key", key, "value", value, "by", call.user() + "@" + fleet.name());
    return fleet.requests().ask(members, Topic.KILL_CLIENTS, request, REPLY_TIMEOUT);
  }

  private static int killed(FleetReplies answers) {
    return answers.given().values().stream().mapToInt(answer -> answer.getInteger("killed")).sum();
  }

  private Future<JsonObject> killHere(JsonObject request) {
    String key = request.getString("key");
    String value = request.getString("value");
    Future<List<Long>> ids =
        control.when(
            key.equals("application_name")
                ? proxy.disconnectApplication(value, CloseReason.KILLED.closeCause())
                : proxy.disconnect(matching(key, value), CloseReason.KILLED.closeCause()));
    return ids.map(
        closed -> {
          if (!closed.isEmpty()) {
            events.add(
                EventLog.Kind.CLIENTS_KILLED,
                "%d with %s = %s, by %s"
                    .formatted(
                        closed.size(),
                        key,
                        CommandTokenizer.quote(CommandTokenizer.brief(value)),
                        request.getString("by")));
          }
          return JsonObject.of("killed", closed.size());
        });
  }

  /** Console clients match only by id, so that an operator does not end their own session. */
  private static Predicate<SocketView> matching(String key, String value) {
    if (key.equals("id")) {
      long id = Long.parseLong(value);
      return client -> client.id() == id;
    }
    InetAddress address = NetUtil.createInetAddressFromIpAddressString(value);
    return client ->
        !client.database().equals(Database.CONSOLE)
            && !client.state().equals("login")
            && (key.equals("user")
                ? client.user().equals(value)
                : Objects.equals(
                    address, client.remote() == null ? null : client.remote().getAddress()));
  }
}
