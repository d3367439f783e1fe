package io.pgfleet.common;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.netty.util.NetUtil;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class IpNetworkTest {
  @ParameterizedTest
  @CsvSource({
    "10.0.0.0/23, 10.0.1.255, true",
    "10.0.0.0/23, 10.0.2.0, false",
    "10.0.0.9, 10.0.0.9, true",
    "10.0.0.9, 10.0.0.8, false",
    "0.0.0.0/0, 255.1.1.1, true",
    "0.0.0.0/0, ::1, false",
    "::/0, 10.0.0.1, false",
    "fd00::/8, fdff::1, true",
    "fd00::/8, ff00::1, false"
  })
  void itHoldsTheAddressesWithItsPrefix(String network, String address, boolean inside) {
    assertThat(
            IpNetwork.parse(network)
                .contains(NetUtil.createInetAddressFromIpAddressString(address)))
        .isEqualTo(inside);
  }

  @ParameterizedTest
  @ValueSource(strings = {"localhost", "10.0.0.0/33", "10.0.0.0/-1", "10.0.0.0/", "::/129", "*"})
  void anythingElseIsRefused(String text) {
    assertThatThrownBy(() -> IpNetwork.parse(text)).isInstanceOf(IllegalArgumentException.class);
  }
}
