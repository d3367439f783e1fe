package io.pgfleet.budget;

import io.pgfleet.endpoint.Address;
import io.pgfleet.endpoint.HealthConnection;
import io.vertx.core.Future;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Random;
import java.util.TreeMap;
import java.util.function.Function;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Holds this node's {@link ServerBudget} for each server, and posts the node's claims. */
public final class Budget {
  /** The time and the timer of the event loop that runs the budget. */
  public interface Clock {
    long nanoTime();

    /** Schedules a call of {@link #review} within this many nanoseconds. */
    void wakeIn(long nanos);
  }

  /** A node that holds tickets on a server, but whose claim on that server is unknown here. */
  public record Unreachable(String server, int tag, int used) {}

  /** This node's claim on a server, the fleet's budget there, and the permits now in use. */
  public record ServerStatus(Claim claim, int budget, int used) {}

  final int tag;
  final Clock clock;
  final ClaimExchange exchange;
  final Random random;
  private final Function<Address, Fencing> fences;
  private final Map<String, ServerBudget> accounts = new TreeMap<>();
  final FenceLivenessTracker liveness = new FenceLivenessTracker(this, accounts.values());
  private List<Claim> posted = List.of();

  /** {@code tag} is the random, positive number that identifies this node process. */
  public Budget(
      int tag,
      Clock clock,
      ClaimExchange exchange,
      Function<Address, HealthConnection.Lease> health) {
    this(
        tag,
        clock,
        exchange,
        new Random(),
        address ->
            new Fencing(
                address.toString(), new PostgresFence(health.apply(address)), new Census()));
  }

  Budget(
      int tag,
      Clock clock,
      ClaimExchange exchange,
      Random random,
      Function<Address, Fencing> fences) {
    this.tag = tag;
    this.clock = clock;
    this.exchange = exchange;
    this.random = random;
    this.fences = fences;
  }

  public ServerBudget account(Address address) {
    return accounts.computeIfAbsent(
        address.toString(), key -> new ServerBudget(this, key, fences.apply(address)));
  }

  /** Applies each listed server's budget settings, and removes the budget of any other server. */
  public void limit(Map<Address, BudgetSettings> servers) {
    accounts.values().forEach(account -> account.configure(BudgetSettings.NONE));
    servers.forEach((address, settings) -> account(address).configure(settings));
  }

  /** Tells every pool its share, and opens what the shares and the fence allow. */
  public void review() {
    Map<ServerBudget, @Nullable Claim> own = new LinkedHashMap<>();
    accounts.values().forEach(account -> own.put(account, account.claim()));
    List<Claim> everyone =
        with(own.values().stream().filter(Objects::nonNull).toList(), exchange.others());
    own.forEach((account, claim) -> account.review(claim, everyone));
    accounts.values().removeIf(ServerBudget::isUnused);
    List<Claim> current = claims();
    if (!current.equals(posted)) {
      posted = current;
      exchange.post(current);
    }
  }

  public List<Claim> claims() {
    return accounts.values().stream().map(ServerBudget::claim).filter(Objects::nonNull).toList();
  }

  public List<ServerStatus> statuses() {
    return accounts.values().stream().map(ServerBudget::status).filter(Objects::nonNull).toList();
  }

  /** Returns a server's connection limits, which are known only once its fence has been read. */
  public Optional<ServerLimits> limitsOf(String server) {
    return Optional.ofNullable(accounts.get(server)).flatMap(account -> account.fencing.limits());
  }

  public List<Unreachable> unreachable() {
    List<Unreachable> found = new ArrayList<>();
    accounts.forEach(
        (server, account) -> {
          for (Census.Stranger node : account.fencing.count().strangers()) {
            found.add(new Unreachable(server, node.tag(), node.pids().size()));
          }
        });
    return found;
  }

  /** Returns the fences' evidence of which other nodes are alive. */
  public FenceLiveness liveness() {
    return liveness;
  }

  /** Whether a review would take a census. */
  public boolean isCensusDue() {
    return accounts.values().stream().anyMatch(ServerBudget::isCensusDue);
  }

  /** Makes every census due now, and schedules a review. */
  public void recount() {
    accounts.values().forEach(ServerBudget::makeCensusDue);
    clock.wakeIn(0);
  }

  /** Terminates a node's backends on every fenced server, and returns their number. */
  public Future<Integer> evict(int node) {
    return Future.all(
            accounts.values().stream().map(account -> account.fencing.evict(node)).toList())
        .map(all -> all.<Integer>list().stream().mapToInt(Integer::intValue).sum());
  }

  Future<List<Claim>> postThenRead() {
    posted = claims();
    return exchange.postThenRead(posted).map(others -> with(claims(), others));
  }

  private static List<Claim> with(List<Claim> own, List<Claim> others) {
    return Stream.concat(own.stream(), others.stream()).toList();
  }

  long now() {
    return clock.nanoTime();
  }
}
