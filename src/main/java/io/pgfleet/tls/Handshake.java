package io.pgfleet.tls;

import static java.util.Objects.requireNonNullElse;

import java.security.cert.CertificateParsingException;
import java.security.cert.X509Certificate;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import javax.naming.InvalidNameException;
import javax.naming.ldap.LdapName;
import javax.naming.ldap.Rdn;
import javax.net.ssl.SSLPeerUnverifiedException;
import javax.net.ssl.SSLSession;
import org.jspecify.annotations.Nullable;

/** What a finished handshake says about a connection. */
public record Handshake(SSLSession session) {
  private static final int DNS_NAME = 2;

  /** The protocol and the cipher, as the console shows them. */
  public String describe() {
    return session.getProtocol() + "/" + session.getCipherSuite();
  }

  public @Nullable X509Certificate peerCertificate() {
    try {
      return (X509Certificate) session.getPeerCertificates()[0];
    } catch (SSLPeerUnverifiedException e) {
      return null;
    }
  }

  /** Returns the common names and DNS names in the peer's certificate; empty if it sent none. */
  public Set<String> peerNames() {
    X509Certificate certificate = peerCertificate();
    if (certificate == null) {
      return Set.of();
    }
    Set<String> names = new HashSet<>();
    try {
      for (Rdn part : new LdapName(certificate.getSubjectX500Principal().getName()).getRdns()) {
        if (part.getType().equalsIgnoreCase("CN") && part.getValue() instanceof String name) {
          names.add(name);
        }
      }
      for (List<?> other :
          requireNonNullElse(certificate.getSubjectAlternativeNames(), List.<List<?>>of())) {
        if (other.get(0).equals(DNS_NAME)) {
          names.add((String) other.get(1));
        }
      }
    } catch (InvalidNameException | CertificateParsingException e) {
      return Set.of();
    }
    return names;
  }
}
