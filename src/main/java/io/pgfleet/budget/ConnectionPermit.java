package io.pgfleet.budget;

import java.util.Set;

/** The right to one backend, from before it is opened until its stream has ended. */
public final class ConnectionPermit {
  private final Set<ConnectionPermit> holder;
  private Ticket ticket;

  ConnectionPermit(Set<ConnectionPermit> holder, Ticket opening) {
    this.holder = holder;
    this.ticket = opening;
    holder.add(this);
  }

  public void opened(int pid) {
    ticket = new Ticket(Ticket.BACKEND, pid);
  }

  public void release() {
    holder.remove(this);
  }

  Ticket ticket() {
    return ticket;
  }
}
