package io.pgfleet.auth;

import io.netty.util.NetUtil;
import java.math.BigInteger;
import java.net.InetAddress;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** One line of {@code auth_hba_file}. A null network is any address. */
record HbaRule(
    Kind kind,
    List<HbaToken> databases,
    List<HbaToken> users,
    @Nullable Network network,
    Method method) {
  enum Kind {
    LOCAL,
    HOST,
    HOSTSSL,
    HOSTNOSSL
  }

  /** The addresses that equal {@code base} in every bit that is set in {@code mask}. */
  record Network(int bytes, BigInteger base, BigInteger mask) {
    String firstAddress() {
      byte[] address = new byte[bytes];
      for (int i = 0; i < bytes; i++) {
        address[i] = base.and(mask).shiftRight(8 * (bytes - 1 - i)).byteValue();
      }
      return NetUtil.bytesToIpAddress(address);
    }

    boolean contains(InetAddress address) {
      byte[] given = address.getAddress();
      return given.length == bytes && new BigInteger(1, given).xor(base).and(mask).signum() == 0;
    }
  }

  boolean matches(LoginAttempt attempt) {
    return matchesSocket(attempt)
        && databases.stream().anyMatch(word -> matchesDatabase(word, attempt))
        && users.stream().anyMatch(word -> word.covers(attempt.user()));
  }

  private boolean matchesSocket(LoginAttempt attempt) {
    InetAddress address = attempt.address();
    if (address == null || kind == Kind.LOCAL) {
      return address == null && kind == Kind.LOCAL;
    }
    boolean encrypted = attempt.ourCertificate() != null;
    return (kind == Kind.HOST || encrypted == (kind == Kind.HOSTSSL))
        && (network == null || network.contains(address));
  }

  private static boolean matchesDatabase(HbaToken word, LoginAttempt attempt) {
    if (attempt.physicalReplication() || word.is("replication")) {
      return attempt.physicalReplication() && word.is("replication");
    }
    return word.is("sameuser")
        ? attempt.database().equals(attempt.user())
        : word.covers(attempt.database());
  }
}
