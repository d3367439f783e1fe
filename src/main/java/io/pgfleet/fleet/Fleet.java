package io.pgfleet.fleet;

import static java.util.Objects.requireNonNull;

import io.pgfleet.budget.Claim;
import io.pgfleet.budget.ClaimExchange;
import io.pgfleet.budget.FenceLiveness;
import io.pgfleet.common.Causes;
import io.pgfleet.common.ControlLoop;
import io.pgfleet.config.HostPort;
import io.pgfleet.net.Sockets;
import io.vertx.core.Future;
import io.vertx.core.Promise;
import io.vertx.core.json.JsonObject;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** This node's view of the fleet. Without cluster settings it is a fleet of one. */
public final class Fleet implements ClaimExchange, Peers {
  private static final Logger LOG = LoggerFactory.getLogger(Fleet.class);
  private static final long BEAT_MILLIS = 1000;

  /** Changes closer together than this share one announcement. */
  private static final long COALESCE_MILLIS = 20;

  /** After so long without a beat, the node may have missed every announcement of another. */
  private static final long STALL_NANOS = Roster.SILENCE_NANOS * 3 / 4;

  /**
   * A node that has stood still has been evicted, has noticed that, and has joined again within
   * this time.
   */
  private static final long THAW_NANOS = TimeUnit.SECONDS.toNanos(15);

  private static final Duration REPLY_TIMEOUT = Duration.ofSeconds(1);

  /** The parts that run only on a node with cluster settings. */
  private record Clustering(
      ClusterSettings joining,
      MemberSupervisor supervisor,
      SplitHealer healing,
      RosterUpkeep upkeep) {}

  private final ControlLoop control;
  private final int tag;
  private final Roster roster = new Roster();
  private final Requests requests;
  private final JsonObject facts = new JsonObject();
  private final List<Runnable> watchers = new ArrayList<>();
  private final List<Consumer<Member>> listeners = new ArrayList<>();
  private String name;
  private String address = "";
  private FenceLiveness fences = FenceLiveness.NONE;
  private @Nullable Clustering clustering;
  private boolean left;
  private List<Claim> claims = List.of();
  private @Nullable Cluster cluster;
  private long serial;

  /** When the last beat ran, and when the node last went on after standing still. */
  private long beatAt = System.nanoTime();

  private long thawedAt = beatAt - THAW_NANOS;

  private boolean postDue;

  public Fleet(ControlLoop control, int tag, String name) {
    this.control = control;
    this.tag = tag;
    this.name = name;
    requests = new Requests(this, control.context());
    requests.answer(
        Topic.FORGET_NODE,
        request -> {
          roster.forget(last -> last.name().equals(request.getString("name")), System.nanoTime());
          return Future.succeededFuture(new JsonObject());
        });
    requests.answer(
        Topic.GOODBYE,
        request -> {
          hear(NodeAnnouncement.decode(request.getString("notice")));
          return Future.succeededFuture(new JsonObject());
        });
  }

  /**
   * Completes when the first member runs and has read the map. The fences tell whether a silent
   * node is alive.
   */
  Future<Void> join(ClusterSettings joining, FenceLiveness liveness) {
    fences = liveness;
    address = joining.address;
    share(Fact.SPARE_ADDRESS, joining.spareAddress);
    fences.setMarks(Roster.marks(name, address));
    learn(joining.remembered);
    Promise<Void> joined = Promise.promise();
    MemberSupervisor supervisor =
        new MemberSupervisor(
            joining, tag, new Arrivals(), started -> control.execute(() -> use(started, joined)));
    Clustering running =
        new Clustering(
            joining,
            supervisor,
            new SplitHealer(joining, requests, roster, supervisor),
            new RosterUpkeep(control.context(), joining, roster));
    clustering = running;
    beatAt = System.nanoTime();
    control.vertx().setPeriodic(BEAT_MILLIS, timer -> beat(running));
    return running
        .upkeep
        .start()
        .compose(
            expected -> {
              running.healing.beat(running.upkeep.seeds());
              supervisor.start();
              return joined.future();
            });
  }

  private void use(@Nullable Cluster started, Promise<Void> joined) {
    cluster = left ? null : started;
    requireNonNull(clustering).healing.watch(cluster);
    if (cluster != null) {
      LOG.info("cluster listening on {} as node {}", address, name);
      postThenRead(claims).onComplete(read -> joined.tryComplete());
    }
  }

  /** Tells the other nodes that this one is leaving, so that they do not report it as lost. */
  public Future<Void> leave() {
    Cluster last = cluster;
    if (left || clustering == null) {
      return Future.succeededFuture();
    }
    left = true;
    String goodbye = notice(true);
    // The map may be held up for longer than an exit waits, or this node may be between two
    // members.
    Future<?> told =
        requests.askEvenIfSilent(
            livingMembers(), Topic.GOODBYE, JsonObject.of("notice", goodbye), REPLY_TIMEOUT);
    cluster = null;
    clustering.supervisor.stop();
    return Future.join(
            told,
            clustering.upkeep.stop(),
            last == null ? Future.succeededFuture() : control.when(last.leave(goodbye)))
        .mapEmpty();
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
    assert isOnControl();
    judge();
    boolean rejoining = isRejoining();
    return Stream.concat(
            Stream.of(new Member(tag, name, Member.Presence.HEARD, facts.copy())),
            roster.members().stream().map(member -> rejoining ? member.unreachable() : member))
        .sorted(Comparator.comparing(Member::name))
        .toList();
  }

  @Override
  public Future<JsonObject> ask(int node, Topic topic, JsonObject body, Duration timeout) {
    return requests.ask(node, topic, body, timeout);
  }

  @Override
  public void answer(Topic topic, Function<JsonObject, Future<JsonObject>> handler) {
    requests.answer(topic, handler);
  }

  /** Whether this node is replacing its Hazelcast member, and so cannot hear the others. */
  public boolean isRejoining() {
    return clustering != null
        && !left
        && !clustering.healing.hasMember()
        && !roster.heard().isEmpty();
  }

  /**
   * Whether the silence of other nodes is probably this node's own fault, since it has stood still,
   * is rejoining or has left.
   */
  public boolean isOutOfTouch() {
    noteStall();
    return left || isRejoining() || System.nanoTime() - thawedAt < THAW_NANOS;
  }

  private void noteStall() {
    long now = System.nanoTime();
    thawedAt = clustering != null && now - beatAt > STALL_NANOS ? now : thawedAt;
  }

  public boolean hasLeft() {
    return left;
  }

  /** Whether this node has joined every other node that answers it. */
  public boolean hasJoinedAll() {
    return clustering == null || clustering.healing.hasJoinedAll();
  }

  /** Makes every reachable node forget the silent node of this name. The result never fails. */
  public Future<?> forgetEverywhere(String node) {
    return requests.askAll(Topic.FORGET_NODE, JsonObject.of("name", node), REPLY_TIMEOUT);
  }

  /** Whether a process has just said goodbye or been evicted, and may still be on a fence. */
  public boolean isLeaving(int node) {
    return roster.isLeaving(node, System.nanoTime());
  }

  /** Whether the next censuses may show that a node is down or has left. */
  public boolean awaitsCensus() {
    judge();
    return roster.isUndecided(System.nanoTime())
        || fences.present().keySet().stream().anyMatch(this::isLeaving);
  }

  /** The configured addresses at which no node is known, such as one that was never started. */
  public List<String> vacantSeeds() {
    return seedsWithout(roster::knows);
  }

  /**
   * The configured addresses at which no node runs or is listed as silent, also if one has left.
   */
  public List<String> missingSeeds() {
    return left ? List.of() : seedsWithout(roster.addresses()::contains);
  }

  private List<String> seedsWithout(Predicate<String> node) {
    List<String> spares = members().stream().map(Fact.SPARE_ADDRESS::of).toList();
    return clustering == null
        ? List.of()
        : clustering.upkeep.seeds().stream()
            .filter(seed -> !node.test(seed) && !spares.contains(seed))
            .sorted()
            .toList();
  }

  /** Whether a node that is not heard may yet answer one that is starting. */
  public boolean awaitsPeers() {
    return !roster.awaited().isEmpty();
  }

  private void judge() {
    if (roster.heard().size() < roster.addresses().size()) {
      roster.judge(fences, System.nanoTime());
    }
  }

  @Nullable String addressOf(int node) {
    return roster.addressOf(node);
  }

  /** Makes a value part of this node's announcements. */
  @Override
  public <T> void share(Fact<T> fact, T value) {
    assert isOnControl();
    if (!value.equals(facts.getValue(fact.key))) {
      facts.put(fact.key, value);
      postSoon();
    }
  }

  /** Runs the watcher after each announcement from another node, and each second. */
  public void watch(Runnable watcher) {
    watchers.add(watcher);
  }

  /** Gives the listener each new announcement of another node, including the one in its goodbye. */
  public void listen(Consumer<Member> listener) {
    listeners.add(listener);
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
      // Between two members, the nodes that were just heard are still there.
      return roster.heard().isEmpty()
          ? Future.succeededFuture(List.of())
          : Future.failedFuture(new NoAnswerException());
    }
    return control
        .when(
            cluster
                .postThenRead(notice(false))
                .orTimeout(REPLY_TIMEOUT.toMillis(), TimeUnit.MILLISECONDS))
        .map(
            notices -> {
              notices.forEach(text -> hear(NodeAnnouncement.decode(text)));
              return others();
            });
  }

  @Override
  public List<Claim> others() {
    return roster.heard().stream().flatMap(announcement -> announcement.claims().stream()).toList();
  }

  @Override
  public int missing() {
    return roster.heard().isEmpty() ? roster.lost().size() : 0;
  }

  @Nullable Bus bus() {
    return clustering == null ? null : clustering.supervisor.bus();
  }

  private String notice(boolean leaving) {
    return new NodeAnnouncement(tag, ++serial, name, address, claims, facts, leaving).encode();
  }

  private void postSoon() {
    if (cluster != null && !postDue) {
      postDue = true;
      control.vertx().setTimer(COALESCE_MILLIS, timer -> postNow());
    }
  }

  private void postNow() {
    postDue = false;
    if (cluster != null) {
      cluster.post(notice(false));
    }
  }

  private void beat(Clustering running) {
    noteStall();
    beatAt = System.nanoTime();
    if (left) {
      return;
    }
    postSoon();
    roster.age(System.nanoTime());
    roster.judge(fences, System.nanoTime());
    roster.forgetIfDown(running.joining.spareAddress, System.nanoTime());
    share(Fact.ABSENCES, roster.absences().json());
    running.upkeep.beat(fences);
    running.healing.beat(running.upkeep.seeds());
    watchers.forEach(Runnable::run);
  }

  private void hear(@Nullable NodeAnnouncement announcement) {
    if (announcement == null || clustering == null) {
      return;
    }
    // The map may still hold the goodbye of a node that left before this one came.
    boolean isNews = !announcement.leaving() || addressOf(announcement.tag()) != null;
    if (announcement.tag() == tag) {
      clustering.healing.echoed();
    } else if (!announcement.address().equals(address)
        && roster.hear(announcement, System.nanoTime())) {

      learnFrom(announcement);
      if (isNews) {
        Member sender =
            new Member(
                announcement.tag(),
                announcement.name(),
                Member.Presence.HEARD,
                announcement.facts());
        listeners.forEach(listener -> listener.accept(sender));
      }
      watchers.forEach(Runnable::run);
    }
  }

  /**
   * Two nodes of one host and one port have the same default name, and add their addresses. It
   * takes an announcement that has just been posted: one that lies in the map may be of this node's
   * last process.
   */
  private void stepAsideFor(@Nullable NodeAnnouncement other) {
    if (other != null
        && clustering != null
        && clustering.joining.hasDefaultName
        && !other.address().equals(address)
        && (other.name().equals(name) || other.name().startsWith(name + "@"))) {
      name += "@" + HostPort.parse(address).host();
      LOG.info("another node has the same default node_name, so this one is {}", name);
      fences.setMarks(Roster.marks(name, address));
      postSoon();
    }
  }

  private void learnFrom(NodeAnnouncement announcement) {
    try {
      JsonObject told = Fact.ABSENCES.in(announcement.facts());
      if (!told.isEmpty()) {
        learn(Absences.of(told));
      }
    } catch (RuntimeException e) {
      LOG.debug("cannot read whom node {} misses: {}", announcement.name(), Causes.of(e));
    }
  }

  private void learn(Absences told) {
    if (!told.equals(Absences.NONE)) {
      roster.learn(
          told,
          NodeAnnouncement.unheard(tag, name, address),
          fences.present().keySet(),
          System.nanoTime());
    }
  }

  /** Brings what Hazelcast's threads deliver to the control loop. */
  private final class Arrivals implements Cluster.Inbox {
    @Override
    public void notice(String text) {
      NodeAnnouncement announcement = NodeAnnouncement.decode(text);
      control.execute(
          () -> {
            stepAsideFor(announcement);
            hear(announcement);
          });
    }

    @Override
    public void gone(String member) {
      control.execute(
          () -> {
            roster.lose(member);
            fences.recount();
            watchers.forEach(Runnable::run);
          });
    }

    @Override
    public CompletionStage<String> request(String text) {
      return control.submit(() -> requests.receive(text));
    }
  }

  private boolean isOnControl() {
    return Sockets.loopOf(control.context()).inEventLoop();
  }

  public List<Member> heardMembers() {
    return members().stream().filter(Member::isHeard).toList();
  }

  /**
   * Returns the members as an operator is told of them. A node counts as heard while it answers and
   * its announcements are only late.
   */
  public List<Member> reportedMembers() {
    long now = System.nanoTime();
    return members().stream()
        .map(
            member ->
                roster.isOnlyLate(member.tag(), now)
                    ? new Member(member.tag(), member.name(), Member.Presence.HEARD, member.facts())
                    : member)
        .toList();
  }

  /** Returns the members that are not known to be down. */
  public List<Member> livingMembers() {
    return members().stream().filter(member -> member.presence() != Member.Presence.DEAD).toList();
  }
}
