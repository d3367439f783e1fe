package io.pgfleet.fleet;

import io.pgfleet.budget.Board;
import io.pgfleet.budget.Claim;
import io.pgfleet.config.HostPort;
import io.vertx.core.Context;
import io.vertx.core.Future;
import io.vertx.core.json.JsonObject;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.TimeUnit;
import java.util.function.Function;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** This node's view of the fleet. Without cluster settings it is a fleet of one. */
public final class Fleet implements Board, Peers {
  private static final Logger LOG = LoggerFactory.getLogger(Fleet.class);
  private static final long BEAT_MILLIS = 1000;

  /** Changes closer together than this share one notice. */
  private static final long COALESCE_MILLIS = 20;

  private static final Duration PATIENCE = Duration.ofSeconds(1);

  private final Context control;
  private final int tag;
  private final String name;
  private final Roster roster = new Roster();
  private final RefusalProbe prober = new RefusalProbe();
  private final Requests requests;
  private final JsonObject facts = new JsonObject();
  private final List<Runnable> watchers = new ArrayList<>();
  private String address = "";
  private List<Claim> claims = List.of();
  private @Nullable Cluster cluster;
  private long serial;
  private boolean postDue;

  public Fleet(Context control, int tag, String name) {
    this.control = control;
    this.tag = tag;
    this.name = name;
    requests = new Requests(this, control);
  }

  /** Completes when the member runs and has read the map. */
  public Future<Void> join(Joining joining) {
    address = Seeds.text(joining.listen);
    control.owner().setPeriodic(BEAT_MILLIS, timer -> beat());
    return control
        .executeBlocking(joining.seeds::find)
        .compose(
            seeds -> {
              seeds.stream()
                  .map(Seeds::text)
                  .filter(seed -> !seed.equals(address))
                  .forEach(seed -> roster.expect(seed, System.nanoTime()));
              return Future.fromCompletionStage(joining.start(tag, new Arrivals()), control);
            })
        .compose(
            started -> {
              cluster = started;
              roster.lost().forEach(this::probe);
              LOG.info("cluster listening on {} as node {}", address, name);
              return postThenRead(claims).otherwiseEmpty();
            })
        .mapEmpty();
  }

  /** Says goodbye, so that the others neither wait for this node nor miss it. */
  public Future<Void> leave() {
    Cluster last = cluster;
    cluster = null;
    return last == null
        ? Future.succeededFuture()
        : Future.fromCompletionStage(last.leave(notice(true)), control);
  }

  @Override
  public int tag() {
    return tag;
  }

  public String name() {
    return name;
  }

  public Requests requests() {
    return requests;
  }

  @Override
  public List<Member> members() {
    return Stream.concat(
            Stream.of(new Member(tag, name, Member.Presence.HEARD, facts.copy())),
            roster.members().stream())
        .sorted(Comparator.comparing(Member::name))
        .toList();
  }

  @Override
  public Future<JsonObject> ask(int node, String topic, JsonObject body, Duration timeout) {
    return requests.ask(node, topic, body, timeout);
  }

  @Override
  public void answer(String topic, Function<JsonObject, Future<JsonObject>> handler) {
    requests.answer(topic, handler);
  }

  /** Stops counting a silent node. */
  public void forget(int node) {
    roster.forget(node);
  }

  /** Whether a node has said goodbye, been found dead, or been given up. */
  public boolean hasGone(int node) {
    return roster.hasGone(node);
  }

  /** Makes a value part of this node's notices. */
  @Override
  public void share(String topic, Object value) {
    if (!value.equals(facts.getValue(topic))) {
      facts.put(topic, value);
      postSoon();
    }
  }

  /** Runs the watcher after each notice from another node, and each second. */
  public void watch(Runnable watcher) {
    watchers.add(watcher);
  }

  @Override
  public void post(List<Claim> own) {
    claims = own;
    postSoon();
  }

  @Override
  public Future<List<Claim>> postThenRead(List<Claim> own) {
    claims = own;
    if (cluster == null) {
      return Future.succeededFuture(List.of());
    }
    return Future.fromCompletionStage(
            cluster
                .postThenRead(notice(false))
                .orTimeout(PATIENCE.toMillis(), TimeUnit.MILLISECONDS),
            control)
        .map(
            notices -> {
              notices.forEach(text -> hear(Notice.decode(text)));
              return others();
            });
  }

  @Override
  public List<Claim> others() {
    return roster.heard().stream().flatMap(notice -> notice.claims().stream()).toList();
  }

  @Override
  public int missing() {
    return roster.heard().isEmpty() ? roster.lost().size() : 0;
  }

  @Nullable Cluster cluster() {
    return cluster;
  }

  private String notice(boolean leaving) {
    return new Notice(tag, ++serial, name, address, claims, facts, leaving).encode();
  }

  private void postSoon() {
    if (cluster != null && !postDue) {
      postDue = true;
      control
          .owner()
          .setTimer(
              COALESCE_MILLIS,
              timer -> {
                postDue = false;
                if (cluster != null) {
                  cluster.post(notice(false));
                }
              });
    }
  }

  private void beat() {
    postSoon();
    roster.age(System.nanoTime());
    roster.lost().forEach(this::probe);
    // Keeps the way to each node known and open, since finding it needs a map that may be blocked.
    roster
        .heard()
        .forEach(notice -> requests.ask(notice.tag(), "ping", new JsonObject(), PATIENCE));
    watchers.forEach(Runnable::run);
  }

  /** A refusal tells a dead process from a frozen or cut off one, which may still be serving. */
  private void probe(String lost) {
    prober.ifRefused(HostPort.parse(lost), () -> control.runOnContext(now -> roster.bury(lost)));
  }

  private void hear(@Nullable Notice notice) {
    if (notice != null && notice.tag() != tag && !notice.address().equals(address)) {
      roster.hear(notice, System.nanoTime());
      watchers.forEach(Runnable::run);
    }
  }

  /** Brings what Hazelcast's threads deliver to the control loop. */
  private final class Arrivals implements Cluster.Inbox {
    @Override
    public void notice(String text) {
      Notice notice = Notice.decode(text);
      control.runOnContext(now -> hear(notice));
    }

    @Override
    public void gone(String member) {
      control.runOnContext(
          now -> {
            roster.lose(member);
            roster.lost().forEach(Fleet.this::probe);
            watchers.forEach(Runnable::run);
          });
    }

    @Override
    public CompletionStage<String> request(String text) {
      CompletableFuture<String> reply = new CompletableFuture<>();
      control.runOnContext(now -> requests.receive(text).onSuccess(reply::complete));
      return reply;
    }
  }
}
