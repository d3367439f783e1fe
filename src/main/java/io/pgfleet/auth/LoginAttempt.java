package io.pgfleet.auth;

import java.net.InetAddress;
import java.security.cert.X509Certificate;
import java.util.Set;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * What is known about a client before it authenticates.
 *
 * @param address the client's address; null on a Unix socket
 * @param systemUser tests whether a name is that of the system user who owns the Unix socket peer
 * @param certificateNames the names in the client's verified certificate
 * @param ourCertificate the certificate that the node showed the client; null without TLS
 */
public record LoginAttempt(
    String user,
    String database,
    boolean physicalReplication,
    @Nullable InetAddress address,
    Predicate<String> systemUser,
    Set<String> certificateNames,
    @Nullable X509Certificate ourCertificate) {}
