package io.pgfleet.budget;

import java.util.List;
import java.util.Map;
import java.util.Set;

/** Tells from the fences which nodes are alive. Only the control loop may use it. */
public interface FenceLiveness {
  /** The implementation for a node that has no budget, and therefore no fence. */
  FenceLiveness NONE =
      new FenceLiveness() {
        @Override
        public void setMarks(Set<Integer> marks) {}

        @Override
        public Map<Integer, Set<Integer>> present() {
          return Map.of();
        }

        @Override
        public Presence find(List<Claim> claims) {
          return Presence.UNKNOWN;
        }

        @Override
        public void recount() {}
      };

  /** Whether any backend that is listed in a node's claims still exists. */
  enum Presence {
    /** At least one of the claimed backends is alive. */
    ALIVE,
    /** A recent census of each claimed server has found none of the claimed backends. */
    VANISHED,
    /** Each claimed server has a working fence, but not all of them have a recent census. */
    PENDING,
    UNKNOWN
  }

  /** Sets the marks that identify this node on each fence, even to nodes that cannot reach it. */
  void setMarks(Set<Integer> marks);

  /** Returns the other nodes' marks, by tag, from the last census of each working fence. */
  Map<Integer, Set<Integer>> present();

  /** Looks for the claims' backends. An empty list stands for all of this node's fenced servers. */
  Presence find(List<Claim> claims);

  /** Makes every census due now. */
  void recount();
}
