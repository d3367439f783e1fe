package io.pgfleet.budget;

import java.util.List;

/**
 * One node's use of, and demand for, one server.
 *
 * @param tag the random number of the node's process, which its tickets carry too
 * @param identity the server's system identifier and start time, or empty if they are unknown
 * @param budget the server's budget according to this node, or 0 if there is none
 * @param opening the backends that are being opened or requested, and have no pid yet
 * @param granted the share of the budget that the node has computed for itself
 */
public record Claim(
    int tag,
    String address,
    String identity,
    int budget,
    boolean fenced,
    int opening,
    List<Integer> pids,
    List<PoolDemand> wants,
    int granted) {
  public int used() {
    return opening + pids.size();
  }

  public int demand() {
    return wants.stream().mapToInt(PoolDemand::demand).sum();
  }

  boolean isOn(String serverAddress, String serverIdentity) {
    return address.equals(serverAddress)
        || (!identity.isEmpty() && identity.equals(serverIdentity));
  }
}
