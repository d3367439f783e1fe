package io.pgfleet.budget;

import static java.util.Objects.requireNonNull;

import io.vertx.core.Future;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Tracks this node's share and permits on one server, and runs the rounds that get new permits. */
public final class ServerBudget {
  private static final int UNLIMITED = Integer.MAX_VALUE;

  /** The capacity that {@code auto} assumes until the server answers: PostgreSQL's default. */
  private static final int USUAL_CAPACITY = 97;

  private static final long RETRY_NANOS = TimeUnit.MILLISECONDS.toNanos(20);

  final Fencing fencing;
  private final Budget budget;
  private final String address;
  private final Set<BudgetConsumer> consumers = new LinkedHashSet<>();
  private final Set<ConnectionPermit> permits = new LinkedHashSet<>();
  private BudgetSettings settings = BudgetSettings.NONE;
  private Map<String, Integer> shares = Map.of();
  private int slots;
  private int asking;

  /** The slots that this round asks for on behalf of pools with a {@code fleet_pool_size}. */
  private Map<BudgetConsumer, Integer> askingCapped = Map.of();

  /** The claims that this round read after it posted this node's, or null if it has read none. */
  private @Nullable List<Claim> confirmed;

  private int lastWholeShare;
  private int serial;
  private boolean inRound;
  private long askAt;
  private long censusAt;
  private long countedAt;

  ServerBudget(Budget budget, String address, Fencing fencing) {
    this.budget = budget;
    this.address = address;
    this.fencing = fencing;
    askAt = budget.now();
    censusAt = askAt;
  }

  public void join(BudgetConsumer borrower) {
    consumers.add(borrower);
  }

  public void leave(BudgetConsumer borrower) {
    consumers.remove(borrower);
  }

  /** Whether the server has a budget. */
  public boolean isLimited() {
    return settings.limited();
  }

  void configure(BudgetSettings next) {
    settings = next;
  }

  /** Returns the time at which the last successful census began. */
  long countedAt() {
    return countedAt;
  }

  boolean serves(Claim claim) {
    return claim.isOn(address, fencing.identity());
  }

  void makeCensusDue() {
    censusAt = budget.now();
  }

  boolean isCensusDue() {
    return usesFence() && !inRound && budget.now() - censusAt >= 0;
  }

  boolean isUnused() {
    return consumers.isEmpty() && permits.isEmpty() && !inRound && !settings.limited();
  }

  /** Returns this node's claim, or null if neither a budget nor a fleet-wide pool cap applies. */
  @Nullable Claim claim() {
    List<PoolDemand> wants =
        consumers.stream()
            .map(borrower -> borrower.want().holding(askingCapped.getOrDefault(borrower, 0)))
            .filter(demand -> demand.demand() + demand.held() + demand.minimum() > 0)
            .toList();
    if (!settings.limited() && wants.stream().allMatch(demand -> demand.cap() == 0)) {
      return null;
    }
    List<Integer> pids =
        permits.stream()
            .map(ConnectionPermit::ticket)
            .filter(ticket -> ticket.kind() == Ticket.BACKEND)
            .map(Ticket::number)
            .toList();
    int granted = shares.values().stream().mapToInt(Integer::intValue).sum();
    return new Claim(
        budget.tag,
        address,
        fencing.identity(),
        ownBudget(),
        fencing.works(),
        permits.size() - pids.size() + asking,
        pids,
        wants,
        granted);
  }

  Budget.@Nullable ServerStatus status() {
    Claim claim = claim();
    return claim == null
        ? null
        : new Budget.ServerStatus(claim, slots == UNLIMITED ? 0 : slots, permits.size());
  }

  private int ownBudget() {
    if (!settings.auto() || fencing.capacity() == 0) {
      return settings.fixed();
    }
    int auto = Math.max(1, fencing.capacity() - settings.direct() - fencing.count().present());
    return settings.fixed() > 0 ? Math.min(settings.fixed(), auto) : auto;
  }

  /** Recomputes the pools' shares, and starts a round if one is due. */
  void review(@Nullable Claim own, List<Claim> everyone) {
    if (!usesFence()) {
      fencing.close();
    }
    if (own == null) {
      for (BudgetConsumer borrower : List.copyOf(consumers)) {
        borrower.keep(UNLIMITED);
        for (int left = borrower.toOpen(); left > 0; left--) {
          borrower.open(new ConnectionPermit(permits, nextTicket()));
        }
      }
      return;
    }
    List<Claim> claims = sameServer(own, everyone);
    claims.forEach(fencing::note);
    slots =
        claims.stream()
            .mapToInt(Claim::budget)
            .filter(each -> each > 0)
            .min()
            .orElse(settings.auto() ? Math.max(1, USUAL_CAPACITY - settings.direct()) : UNLIMITED);
    divide(own, claims);
    consumers.forEach(borrower -> borrower.keep(share(borrower)));
    if (!inRound) {
      startRound(own, claims);
    }
  }

  /** Finds the claims that share our address or identity, and any that share theirs in turn. */
  private static List<Claim> sameServer(Claim own, List<Claim> everyone) {
    List<Claim> direct =
        everyone.stream().filter(claim -> own.isOn(claim.address(), claim.identity())).toList();
    Set<String> addresses = direct.stream().map(Claim::address).collect(Collectors.toSet());
    Set<String> identities =
        direct.stream()
            .map(Claim::identity)
            .filter(identity -> !identity.isEmpty())
            .collect(Collectors.toSet());
    return everyone.stream()
        .filter(
            claim -> addresses.contains(claim.address()) || identities.contains(claim.identity()))
        .toList();
  }

  private void divide(Claim own, List<Claim> claims) {
    Set<Integer> tags = claims.stream().map(Claim::tag).collect(Collectors.toSet());
    List<Census.Stranger> strangers =
        fencing.count().strangers().stream()
            .filter(stranger -> !tags.contains(stranger.tag()))
            .toList();
    int missing = budget.exchange.missing();
    if (!fencing.works() && slots != UNLIMITED && (missing > 0 || !strangers.isEmpty())) {
      // The fence is down and some nodes are out of reach, so this node keeps the count it had.
      int kept =
          lastWholeShare > 0
              ? lastWholeShare
              : Math.max(1, slots / (missing + tags.size() + strangers.size()));
      shares = Shares.of(own, List.of(own), Math.min(kept, slots), true);
      return;
    }
    long eager = strangers.stream().filter(Census.Stranger::hasDemand).count();
    long eagerKnown =
        claims.stream().filter(claim -> claim.demand() > 0).map(Claim::tag).distinct().count();
    int nodes = tags.size() + strangers.size();
    long idle = slots >= nodes ? nodes - eager - eagerKnown : 0;
    long forStrangers = eager == 0 ? 0 : (slots - idle) * eager / (eager + eagerKnown);
    forStrangers += slots >= nodes ? strangers.size() - eager : 0;
    int unclaimed = fencing.works() ? fencing.count().unclaimed() : 0;
    shares =
        Shares.of(
            own, claims, (int) Math.max(0, slots - Math.max(forStrangers, unclaimed)), eager == 0);
    lastWholeShare = Math.max(1, permits.size());
  }

  private int share(BudgetConsumer borrower) {
    return shares.getOrDefault(borrower.want().pool(), 0);
  }

  private int room(BudgetConsumer borrower) {
    return Math.max(0, Math.min(borrower.toOpen(), share(borrower) - borrower.want().held()));
  }

  /** Whether the pool may open one more. A capped pool gets only what other claims leave it. */
  private boolean mayOpen(BudgetConsumer borrower) {
    PoolDemand demand = borrower.want();
    if (demand.cap() == 0 || confirmed == null) {
      return demand.cap() == 0 && room(borrower) > 0;
    }
    int elsewhere =
        confirmed.stream()
            .filter(claim -> claim.tag() != budget.tag || !claim.address().equals(address))
            .flatMap(claim -> claim.wants().stream())
            .filter(other -> other.pool().equals(demand.pool()))
            .mapToInt(PoolDemand::held)
            .sum();
    return room(borrower) > 0
        && askingCapped.containsKey(borrower)
        && elsewhere + demand.held() < demand.cap();
  }

  private boolean usesFence() {
    return settings.limited()
        && settings.fenced()
        && !(settings.paused() && permits.isEmpty() && !inRound);
  }

  private void startRound(Claim own, List<Claim> claims) {
    long now = budget.now();
    Set<Ticket> wanted = standingTickets(own);
    int room = consumers.stream().mapToInt(this::room).sum();
    boolean untidy = fencing.works() && !fencing.holdsExactly(wanted);
    boolean censusDue = usesFence() && now - censusAt >= 0;
    if (room > 0 && now - askAt < 0) {
      budget.clock.wakeIn(askAt - now);
      room = 0;
    }
    if (room == 0 && !untidy && !censusDue) {
      return;
    }
    List<Ticket> fresh = Stream.generate(this::nextTicket).limit(room).toList();
    wanted.addAll(fresh);
    inRound = true;
    asking = room;
    askingCapped =
        room == 0
            ? Map.of()
            : consumers.stream()
                .filter(borrower -> borrower.want().cap() > 0 && room(borrower) > 0)
                .collect(Collectors.toMap(borrower -> borrower, this::room));
    confirmed = null;
    Future<Integer> byFence =
        fencing.works() || censusDue ? askFence(wanted, claims) : Future.succeededFuture(room);
    byFence
        .compose(
            fits -> fits > 0 && asking > 0 ? confirm(fits, claims) : Future.succeededFuture(fits))
        .onComplete(fits -> endRound(fresh, fits.succeeded() ? fits.result() : 0));
  }

  private Set<Ticket> standingTickets(Claim own) {
    Set<Ticket> tickets = new HashSet<>();
    tickets.add(new Ticket(Ticket.PRESENT, budget.tag));
    budget.liveness.markTickets().forEach(tickets::add);
    if (own.demand() > 0) {
      tickets.add(new Ticket(Ticket.DEMAND, budget.tag));
    }
    permits.forEach(permit -> tickets.add(permit.ticket()));
    return tickets;
  }

  /** Returns how many of the new tickets fit in the budget, or 0 if the fence fails. */
  private Future<Integer> askFence(Set<Ticket> wanted, List<Claim> claims) {
    long began = budget.now();
    return fencing
        .settle(wanted, () -> claims, began)
        .onSuccess(inPlace -> countedAt = began)
        .map(
            inPlace ->
                inPlace
                    ? Math.min(slots, ownBudget())
                        - (fencing.maxBackends() - asking)
                        - owedToOthers(claims)
                    : 0)
        .otherwise(0)
        .andThen(done -> censusAt = budget.now() + settings.interval().toNanos());
  }

  /** Counts the slots kept free for nodes that have none, even if a third is slow to shrink. */
  private int owedToOthers(List<Claim> claims) {
    Map<Integer, Integer> used =
        claims.stream().collect(Collectors.toMap(Claim::tag, Claim::used, Integer::sum));
    used.remove(budget.tag);
    return permits.isEmpty() || slots <= used.size() + fencing.count().unclaimed()
        ? 0
        : Collections.frequency(used.values(), 0);
  }

  /** Checks the claims too, as the fence cannot see pool caps or what unfenced nodes open. */
  private Future<Integer> confirm(int fits, List<Claim> claims) {
    if (slots != UNLIMITED
        && (!fencing.works()
            || claims.stream().anyMatch(claim -> !claim.fenced() && claim.tag() != budget.tag))) {
      return checkClaims().map(more -> Math.min(fits, more));
    }
    return askingCapped.isEmpty()
        ? Future.succeededFuture(fits)
        : checkClaims().map(fits).otherwise(fits);
  }

  /** Posts the enlarged claim, reads the others, and returns how many requested slots fit. */
  private Future<Integer> checkClaims() {
    return budget
        .postThenRead()
        .andThen(read -> confirmed = read.result())
        .map(
            everyone ->
                slots
                    - sameServer(requireNonNull(claim()), everyone).stream()
                        .mapToInt(Claim::used)
                        .sum()
                    + asking);
  }

  private void endRound(List<Ticket> fresh, int fits) {
    inRound = false;
    asking = 0;
    int before = permits.size();
    // Hand out one slot at a time, to the pool that holds the fewest and has waited the longest.
    for (Ticket ticket : fresh.subList(0, Math.max(0, Math.min(fits, fresh.size())))) {
      consumers.stream()
          .filter(this::mayOpen)
          .min(
              Comparator.comparing(
                  BudgetConsumer::want,
                  Comparator.comparingInt(PoolDemand::held)
                      .thenComparingLong(PoolDemand::starvedSince)))
          .ifPresent(borrower -> borrower.open(new ConnectionPermit(permits, ticket)));
    }
    if (fits < fresh.size()
        || (!askingCapped.isEmpty() && permits.size() - before < fresh.size())) {
      askAt = budget.now() + RETRY_NANOS / 2 + budget.random.nextLong(RETRY_NANOS * 2);
    }
    askingCapped = Map.of();
    budget.clock.wakeIn(0);
  }

  private Ticket nextTicket() {
    return new Ticket(Ticket.OPENING, serial++ & Integer.MAX_VALUE);
  }
}
