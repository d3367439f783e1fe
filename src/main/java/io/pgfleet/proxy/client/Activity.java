package io.pgfleet.proxy.client;

import io.pgfleet.sql.SessionStateKind;
import io.pgfleet.stats.ApplicationKey;
import io.pgfleet.stats.Shape;
import java.net.InetSocketAddress;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * A server connection that a client holds, at one moment.
 *
 * @param login the user that the client logged in as, which a forced one hides
 * @param remote null for a Unix socket
 * @param shape of the statement that runs, or else of the last one
 * @param pins the state for which the client keeps the connection between transactions
 */
public record Activity(
    ApplicationKey application,
    long clientId,
    String login,
    @Nullable InetSocketAddress remote,
    int backendPid,
    String state,
    long heldNanos,
    long transactionNanos,
    long queryNanos,
    @Nullable Shape shape,
    Set<SessionStateKind> pins) {}
