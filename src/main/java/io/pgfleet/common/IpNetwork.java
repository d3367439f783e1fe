package io.pgfleet.common;

import io.netty.util.NetUtil;
import java.math.BigInteger;
import java.net.InetAddress;

/** The addresses that share their first bits with a base, as in {@code 10.0.0.0/24}. */
public record IpNetwork(InetAddress base, int bits) {
  /** Parses a network or a single address. A host name is refused, so no DNS lookup happens. */
  public static IpNetwork parse(String text) {
    int slash = text.indexOf('/');
    InetAddress base =
        NetUtil.createInetAddressFromIpAddressString(slash < 0 ? text : text.substring(0, slash));
    if (base == null) {
      throw new IllegalArgumentException();
    }
    int most = base.getAddress().length * Byte.SIZE;
    int bits = slash < 0 ? most : Integer.parseInt(text.substring(slash + 1));
    if (bits < 0 || bits > most) {
      throw new IllegalArgumentException();
    }
    return new IpNetwork(base, bits);
  }

  /** Whether the address is in this network. An address of the other IP family never is. */
  public boolean contains(InetAddress address) {
    byte[] own = base.getAddress();
    byte[] other = address.getAddress();
    return own.length == other.length
        && new BigInteger(1, own).xor(new BigInteger(1, other)).bitLength()
            <= own.length * Byte.SIZE - bits;
  }

  @Override
  public String toString() {
    return NetUtil.toAddressString(base) + "/" + bits;
  }
}
