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

  /** The addresses that agree with a base wherever a mask has a bit. */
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

  boolean matches(Caller caller) {
    return matchesSocket(caller)
        && databases.stream().anyMatch(word -> matchesDatabase(word, caller))
        && users.stream().anyMatch(word -> word.covers(caller.user()));
  }

  private boolean matchesSocket(Caller caller) {
    InetAddress address = caller.address();
    if (address == null || kind == Kind.LOCAL) {
      return address == null && kind == Kind.LOCAL;
    }
    boolean encrypted = caller.ourCertificate() != null;
    return (kind == Kind.HOST || encrypted == (kind == Kind.HOSTSSL))
        && (network == null || network.contains(address));
  }

  private static boolean matchesDatabase(HbaToken word, Caller caller) {
    if (caller.physicalReplication() || word.is("replication")) {
      return caller.physicalReplication() && word.is("replication");
    }
    return word.is("sameuser")
        ? caller.database().equals(caller.user())
        : word.covers(caller.database());
  }
}
