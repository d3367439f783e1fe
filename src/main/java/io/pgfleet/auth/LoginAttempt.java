package io.pgfleet.auth;

import java.net.InetAddress;
import java.security.cert.X509Certificate;
import java.util.Set;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * What is known of a client before it proves anything.
 *
 * @param address null on a Unix socket
 * @param systemUser whether a name is that of the user at the other end of a Unix socket
 * @param certificateNames the names in its verified certificate
 * @param ourCertificate the one that we showed it; null without TLS
 */
public record LoginAttempt(
    String user,
    String database,
    boolean physicalReplication,
    @Nullable InetAddress address,
    Predicate<String> systemUser,
    Set<String> certificateNames,
    @Nullable X509Certificate ourCertificate) {}
