package io.pgfleet.proxy.login;

import io.pgfleet.pool.CloseReason;
import io.pgfleet.proxy.client.ClientConnection;
import io.pgfleet.proxy.client.ClientPhase;
import io.pgfleet.proxy.client.Timeouts;
import io.pgfleet.proxy.server.SocketView;
import org.jspecify.annotations.Nullable;

/** A phase before the client has been let in. All of them share {@code client_login_timeout}. */
abstract class LoginPhase implements ClientPhase {
  final ClientConnection connection;

  LoginPhase(ClientConnection connection) {
    this.connection = connection;
  }

  @Override
  public @Nullable Runnable overdue(Timeouts.Cache timeouts, long now) {
    return now - connection.connectedAt > timeouts.global().login()
        ? () -> connection.close(CloseReason.CLIENT_LOGIN_TIMEOUT)
        : null;
  }

  @Override
  public boolean isLoggingIn() {
    return true;
  }

  @Override
  public SocketView view() {
    return connection.view(
        isLoggingIn() ? "login" : "active_cancel_req", connection.connectedAt, 0, 0, "", 0);
  }
}
