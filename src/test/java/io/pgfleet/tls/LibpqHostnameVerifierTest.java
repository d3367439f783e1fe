package io.pgfleet.tls;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowable;

import io.pgfleet.fixture.Authority;
import java.io.InputStream;
import java.nio.file.Files;
import java.security.cert.CertificateFactory;
import java.security.cert.X509Certificate;
import java.util.List;
import java.util.stream.Stream;
import org.bouncycastle.asn1.x509.GeneralName;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class LibpqHostnameVerifierTest {
  private static final Authority AUTHORITY = new Authority();

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          db_1        | CN=db_1          |                  | true
          DB.test     | CN=x             | dns=db.TEST      | true
          db.test     | CN=db.test       | dns=other.test   | false
          db.test     | CN=db.test       | ip=10.0.0.1      | true
          db.test.    | CN=x             | dns=db.test      | false
          a_b.test    | CN=x             | dns=*.test       | true
          a.test      | CN=*.test        |                  | true
          a.b.test    | CN=x             | dns=*.test       | false
          test        | CN=x             | dns=*.test       | false
          db1.test    | CN=x             | dns=db*.test     | false
          a.b.test    | CN=x             | dns=a.*.test     | false
          db          | CN=x             | dns=*            | false
          second      | CN=first,CN=second |                | false
          first       | CN=first,CN=second |                | true
          db          | O=db             |                  | false
          10.0.0.1    | CN=10.0.0.1      |                  | true
          10.0.0.1    | CN=10.0.0.1      | dns=db.test      | true
          10.0.0.1    | CN=10.0.0.1      | ip=10.0.0.2      | false
          10.0.0.1    | CN=x             | dns=10.0.0.1     | true
          10.0.0.1    | CN=x             | dns=a ip=10.0.0.1 | true
          10.1        | CN=x             | ip=10.0.0.1      | true
          0xa.0.0.01  | CN=x             | ip=10.0.0.1      | true
          10.0.0.257  | CN=x             | ip=10.0.1.1      | false
          2001:DB8:0::1 | CN=x           | ip=2001:db8::1   | true
          2001:db8::2 | CN=x             | ip=2001:db8::1   | false
          """)
  void aHostMatchesAsInLibpq(String host, String subject, String alternatives, boolean matches)
      throws Exception {
    GeneralName[] names =
        Stream.ofNullable(alternatives)
            .flatMap(all -> Stream.of(all.split(" ")))
            .map(
                name ->
                    new GeneralName(
                        name.startsWith("ip") ? GeneralName.iPAddress : GeneralName.dNSName,
                        name.substring(name.indexOf('=') + 1)))
            .toArray(GeneralName[]::new);
    try (InputStream pem = Files.newInputStream(AUTHORITY.issue(subject, 1, names).certificate())) {
      X509Certificate certificate =
          (X509Certificate) CertificateFactory.getInstance("X.509").generateCertificate(pem);
      Throwable refusal =
          catchThrowable(() -> LibpqHostnameVerifier.check(List.of(host), certificate));
      if (matches) {
        assertThat(refusal).isNull();
      } else {
        assertThat(refusal).hasMessageContaining("does not match host name");
      }
    }
  }
}
