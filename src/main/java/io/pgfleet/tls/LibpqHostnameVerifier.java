package io.pgfleet.tls;

import io.netty.util.AsciiString;
import io.netty.util.NetUtil;
import java.nio.ByteBuffer;
import java.security.cert.CertificateException;
import java.security.cert.X509Certificate;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;
import javax.net.ssl.HostnameVerifier;
import javax.net.ssl.SSLPeerUnverifiedException;
import javax.net.ssl.SSLSession;
import org.bouncycastle.asn1.ASN1OctetString;
import org.bouncycastle.asn1.ASN1String;
import org.bouncycastle.asn1.x500.style.BCStyle;
import org.bouncycastle.asn1.x509.Extension;
import org.bouncycastle.asn1.x509.GeneralName;
import org.bouncycastle.asn1.x509.GeneralNames;
import org.bouncycastle.cert.X509CertificateHolder;
import org.bouncycastle.cert.jcajce.JcaX509CertificateHolder;
import org.jspecify.annotations.Nullable;

/**
 * Matches a host against a server's certificate as libpq 15 and later do under {@code verify-full}.
 * The JDK and pgjdbc each have different rules. pgjdbc instantiates this class by name.
 */
public final class LibpqHostnameVerifier implements HostnameVerifier {
  @Override
  public boolean verify(String host, SSLSession session) {
    try {
      check(
          List.of(host.replaceFirst("^\\[(.*)]$", "$1")),
          (X509Certificate) session.getPeerCertificates()[0]);
      return true;
    } catch (SSLPeerUnverifiedException | CertificateException e) {
      return false;
    }
  }

  /** Throws unless the certificate matches one of these host names or addresses. */
  public static void check(List<String> hosts, X509Certificate certificate)
      throws CertificateException {
    List<String> examined = new ArrayList<>();
    try {
      X509CertificateHolder parsed = new JcaX509CertificateHolder(certificate);
      if (hosts.stream().anyMatch(host -> isFor(host, parsed, examined))) {
        return;
      }
    } catch (IllegalArgumentException e) {
      throw new CertificateException("the server certificate's names cannot be read");
    }
    throw new CertificateException(
        "server certificate for %s does not match host name \"%s\""
            .formatted(examined.stream().distinct().limit(5).toList(), String.join(",", hosts)));
  }

  private static boolean isFor(
      String host, X509CertificateHolder certificate, List<String> examined) {
    byte[] address = address(host);
    int ownKind = address == null ? GeneralName.dNSName : GeneralName.iPAddress;
    GeneralNames alternatives =
        GeneralNames.fromExtensions(certificate.getExtensions(), Extension.subjectAlternativeName);
    boolean commonNameCounts = true;
    for (GeneralName name : alternatives == null ? new GeneralName[0] : alternatives.getNames()) {
      commonNameCounts &= name.getTagNo() != ownKind;
      if (name.getTagNo() == GeneralName.dNSName) {
        if (matches(((ASN1String) name.getName()).getString(), host, examined)) {
          return true;
        }
      } else if (name.getTagNo() == GeneralName.iPAddress) {
        byte[] listed = ASN1OctetString.getInstance(name.getName()).getOctets();
        // This throws if the length is not that of an IPv4 or IPv6 address.
        examined.add(NetUtil.bytesToIpAddress(listed));
        if (Arrays.equals(listed, address)) {
          return true;
        }
      }
    }
    return commonNameCounts
        && commonName(certificate).filter(name -> matches(name, host, examined)).isPresent();
  }

  /** Returns the first common name, which is the only one that libpq checks. */
  private static Optional<String> commonName(X509CertificateHolder certificate) {
    return Stream.of(certificate.getSubject().getRDNs())
        .flatMap(part -> Stream.of(part.getTypesAndValues()))
        .filter(part -> part.getType().equals(BCStyle.CN))
        .findFirst()
        .map(part -> part.getValue() instanceof ASN1String text ? text.getString() : null);
  }

  /** Whether a certificate name matches the host. A wildcard covers exactly the first label. */
  private static boolean matches(String name, String host, List<String> examined) {
    if (name.indexOf(0) >= 0) {
      throw new IllegalArgumentException("a name with a zero byte");
    }
    examined.add(name);
    int dot = host.indexOf('.');
    return AsciiString.contentEqualsIgnoreCase(name, host)
        || (name.length() > 2
            && name.startsWith("*.")
            && dot > 0
            && AsciiString.contentEqualsIgnoreCase(name.substring(1), host.substring(dot)));
  }

  /** Parses an IP address, in any {@code inet_aton} form such as 127.1; null for a host name. */
  private static byte @Nullable [] address(String host) {
    if (host.contains(":")) {
      return NetUtil.createByteArrayFromIpAddressString(host);
    }
    String[] parts = host.split("\\.", -1);
    long value = 0;
    for (int i = 0; i < parts.length; i++) {
      if (i > 3 || !parts[i].matches("0[0-7]{0,11}|[1-9]\\d{0,9}|0[xX]\\p{XDigit}{1,8}")) {
        return null;
      }
      int bits = i == parts.length - 1 ? 32 - 8 * i : 8;
      long part = Long.decode(parts[i]);
      if (part >>> bits != 0) {
        return null;
      }
      value = value << bits | part;
    }
    return ByteBuffer.allocate(4).putInt((int) value).array();
  }
}
