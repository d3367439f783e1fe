package io.pgfleet.budget;

/**
 * What one pool on one node asks of one server.
 *
 * @param demand linked and waiting clients, capped by the pool's limits
 * @param held connections that are open, opening or closing
 * @param minimum what it would keep open if nobody wanted the slots
 * @param cap the pool's limit for the whole fleet; 0 for none
 * @param starvedSince while it holds nothing, when its oldest client began to wait, in epoch
 *     milliseconds; otherwise {@link #FED}
 */
public record PoolDemand(
    String pool, int demand, int held, int minimum, int cap, long starvedSince) {
  public static final long FED = Long.MAX_VALUE;

  PoolDemand holding(int more) {
    return more == 0 ? this : new PoolDemand(pool, demand, held + more, minimum, cap, starvedSince);
  }
}
