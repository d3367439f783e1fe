package io.pgfleet.budget;

import io.vertx.core.Future;
import java.util.List;

/** Where nodes post their claims. Its futures complete on the control loop. */
public interface ClaimExchange {
  /** The board of a node that has no cluster settings. */
  ClaimExchange ALONE =
      new ClaimExchange() {
        @Override
        public void post(List<Claim> own) {}

        @Override
        public Future<List<Claim>> postThenRead(List<Claim> own) {
          return Future.succeededFuture(List.of());
        }

        @Override
        public List<Claim> others() {
          return List.of();
        }

        @Override
        public int missing() {
          return 0;
        }
      };

  /** Posts this node's claims, without waiting. */
  void post(List<Claim> own);

  /** Gives the other nodes' claims as they stand after ours can be seen. */
  Future<List<Claim>> postThenRead(List<Claim> own);

  /** The other nodes' claims, as last heard. */
  List<Claim> others();

  /** While this node hears from nobody, how many nodes it knows of; otherwise 0. */
  int missing();
}
