package io.pgfleet.budget;

/**
 * What one pool on one node asks of one server.
 *
 * @param demand linked and waiting clients, capped by the pool's limits
 * @param held connections that are open, opening or closing
 * @param minimum the connections that the pool keeps open if no other pool wants the slots
 * @param cap the pool's limit for the whole fleet, or 0 if there is none
 * @param starvedSince when the oldest client began to wait, in epoch milliseconds, or {@link
 *     #NOT_STARVED} if the pool holds a connection
 */
public record PoolDemand(
    String pool, int demand, int held, int minimum, int cap, long starvedSince) {
  public static final long NOT_STARVED = Long.MAX_VALUE;

  PoolDemand holding(int more) {
    return more == 0 ? this : new PoolDemand(pool, demand, held + more, minimum, cap, starvedSince);
  }
}
