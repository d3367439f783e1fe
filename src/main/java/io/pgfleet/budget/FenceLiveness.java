package io.pgfleet.budget;

import java.util.List;
import java.util.Map;
import java.util.Set;

/** What the fences say of who is alive. It is for the control loop. */
public interface FenceLiveness {
  /** That of a node without a budget. */
  FenceLiveness NONE =
      new FenceLiveness() {
        @Override
        public void signAs(Set<Integer> marks) {}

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

  /** Whether anything is left of a node's claims. */
  enum Presence {
    /** A backend of theirs lives. */
    ALIVE,
    /** A census of each server that they were fenced on has just found none. */
    VANISHED,
    /** Each of those servers can be asked, and not all have just been. */
    PENDING,
    UNKNOWN
  }

  /** Has this node hold numbers on each fence, by which others know it without hearing it. */
  void signAs(Set<Integer> marks);

  /** The marks of the nodes that the last census of a working fence found, by tag. */
  Map<Integer, Set<Integer>> present();

  /** Without claims, it answers for the servers on which this node is fenced. */
  Presence find(List<Claim> claims);

  /** Takes each census now. */
  void recount();
}
