package io.pgfleet.budget;

import io.vertx.core.Future;
import java.util.List;

/** Exchanges claims with the other nodes. Its futures complete on the control loop. */
public interface ClaimExchange {

  /** Posts this node's claims, without waiting. */
  void post(List<Claim> own);

  /** Posts this node's claims and, once they are visible, reads the other nodes' claims. */
  Future<List<Claim>> postThenRead(List<Claim> own);

  /** Returns the claims last received from the other nodes. */
  List<Claim> others();

  /** Returns the number of lost nodes if this node hears from no other node, and otherwise 0. */
  int missing();
}
