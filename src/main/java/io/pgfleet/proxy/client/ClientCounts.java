package io.pgfleet.proxy.client;

/** How many client connections there are, and how many of them have yet to log in. */
public record ClientCounts(int connected, int loggingIn) {
  public static final ClientCounts NONE = new ClientCounts(0, 0);

  public ClientCounts plus(ClientCounts other) {
    return new ClientCounts(connected + other.connected, loggingIn + other.loggingIn);
  }
}
