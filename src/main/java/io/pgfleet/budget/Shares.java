package io.pgfleet.budget;

import static java.util.Objects.requireNonNull;

import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.PriorityQueue;
import java.util.TreeMap;
import java.util.function.ToIntFunction;

/** Divides slots max-min fairly between pools, then between nodes, the same on every node. */
final class Shares {
  /** One pool's demand on one node, and the slots given to it so far. */
  private static final class Bid {
    final Claim claim;
    final PoolDemand want;
    final Group group;
    int given;

    Bid(Claim claim, PoolDemand want, Group group) {
      this.claim = claim;
      this.want = want;
      this.group = group;
    }
  }

  /** The bids of one pool, across all nodes. */
  private static final class Group {
    final PriorityQueue<Bid> open =
        new PriorityQueue<>(Comparator.<Bid>comparingInt(bid -> bid.given).thenComparing(TIES));
    int cap = Integer.MAX_VALUE;
    int given;
  }

  /** Breaks ties. A slot moves only to a bid that has none, since a move costs a new connection. */
  private static final Comparator<Bid> TIES =
      Comparator.<Bid>comparingLong(bid -> bid.want.starvedSince())
          .thenComparingInt(bid -> bid.given - bid.want.held())
          .thenComparingInt(bid -> bid.claim.tag())
          .thenComparing(bid -> bid.want.pool())
          .thenComparing(bid -> bid.claim.address());

  private final List<Bid> bids = new ArrayList<>();
  private final Map<String, Group> groups = new HashMap<>();
  private int left;

  private Shares(int slots, List<Claim> claims) {
    left = slots;
    for (Claim claim : claims) {
      for (PoolDemand want : claim.wants()) {
        Group group = groups.computeIfAbsent(want.pool(), pool -> new Group());
        group.cap = want.cap() > 0 ? Math.min(group.cap, want.cap()) : group.cap;
        bids.add(new Bid(claim, want, group));
      }
    }
  }

  /**
   * Returns each pool's share for the claim {@code own}.
   *
   * @param keepSpare whether slots that nobody wants may stay with idle connections
   */
  static Map<String, Integer> of(Claim own, List<Claim> claims, int slots, boolean keepSpare) {
    Shares shares = new Shares(slots, claims);
    shares.oneForEachNode(claims);
    shares.fill(PoolDemand::demand);
    if (keepSpare) {
      shares.fill(PoolDemand::held);
      shares.fill(PoolDemand::minimum);
    }
    Map<String, Integer> result = new HashMap<>();
    for (Bid bid : shares.bids) {
      if (bid.claim.tag() == own.tag() && bid.claim.address().equals(own.address())) {
        result.put(bid.want.pool(), bid.given);
      }
    }
    return result;
  }

  /** Reserves one slot for each node, so that its first client never waits for another node. */
  private void oneForEachNode(List<Claim> claims) {
    Map<Integer, List<Bid>> byNode = new TreeMap<>();
    claims.forEach(claim -> byNode.put(claim.tag(), new ArrayList<>()));
    bids.forEach(bid -> requireNonNull(byNode.get(bid.claim.tag())).add(bid));
    if (left < byNode.size()) {
      return;
    }
    left -= byNode.size();
    for (List<Bid> own : byNode.values()) {
      own.stream()
          // A capped pool has too few slots to keep an idle one on every node.
          .filter(
              bid ->
                  bid.group.cap == Integer.MAX_VALUE
                      || (bid.want.demand() > 0 && bid.group.cap >= byNode.size()))
          .filter(bid -> bid.want.demand() + bid.want.held() + bid.want.minimum() > 0)
          .min(
              Comparator.<Bid, Boolean>comparing(bid -> bid.want.demand() == 0).thenComparing(TIES))
          .ifPresentOrElse(
              Shares::give,
              () -> left += own.stream().anyMatch(bid -> bid.want.demand() > 0) ? 1 : 0);
    }
  }

  /** Gives slots one at a time to the pool that has fewest, until each bid has its target. */
  private void fill(ToIntFunction<PoolDemand> target) {
    PriorityQueue<Group> turn =
        new PriorityQueue<>(
            Comparator.<Group>comparingInt(group -> group.given)
                .thenComparing(group -> group.open.element(), TIES));
    groups.values().forEach(group -> group.open.clear());
    bids.stream()
        .filter(bid -> bid.given < target.applyAsInt(bid.want))
        .forEach(bid -> bid.group.open.add(bid));
    groups.values().stream().filter(Shares::takesMore).forEach(turn::add);
    for (; left > 0 && !turn.isEmpty(); left--) {
      Group group = turn.remove();
      Bid bid = group.open.remove();
      give(bid);
      if (bid.given < target.applyAsInt(bid.want)) {
        group.open.add(bid);
      }
      if (takesMore(group)) {
        turn.add(group);
      }
    }
  }

  private static boolean takesMore(Group group) {
    return !group.open.isEmpty() && group.given < group.cap;
  }

  private static void give(Bid bid) {
    bid.given++;
    bid.group.given++;
  }
}
