package io.pgfleet.proxy.client;

import static org.assertj.core.api.Assertions.assertThat;

import java.nio.ByteBuffer;
import java.util.HexFormat;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class CancelKeysTest {
  @ParameterizedTest
  @ValueSource(ints = {1, 2, 255, 256, 16_383})
  void aPeersKeyIsLaidOutAsPgBouncersAndSurvivesEitherWay(int id) {
    byte[] key = CancelKeys.ofPeer(id);
    assertThat(key).hasSize(8);
    assertThat(Byte.toUnsignedInt(key[1]) + 256 * key[2]).isEqualTo(id);
    assertThat(key[7] & 3).isEqualTo(3);
    assertThat(ByteBuffer.wrap(key).getInt()).isGreaterThan(1 << 22);
    assertThat(CancelKeys.node(key)).isEqualTo(CancelKeys.nodeOfPeer(id));
    byte[] fromLastRelease =
        ByteBuffer.wrap(key.clone()).putInt(0, ByteBuffer.wrap(key).getInt() & ~(3 << 15)).array();
    for (byte[] arrived : new byte[][] {CancelKeys.towardsPeer(key), fromLastRelease}) {
      assertThat(CancelKeys.index(arrived)).isEqualTo(CancelKeys.index(key));
      assertThat(CancelKeys.opens(key, arrived)).isTrue();
      arrived[7] ^= 4;
      assertThat(CancelKeys.opens(key, arrived)).isFalse();
    }
  }

  @Test
  void aKeyOfPgBouncersIsForwardedThreeTimes() {
    byte[] key = HexFormat.of().parseHex("112c0144556677ab");
    assertThat(CancelKeys.peer(key)).isEqualTo(300);
    byte[] last = CancelKeys.towardsPeer(CancelKeys.towardsPeer(CancelKeys.towardsPeer(key)));
    assertThat(last).asHexString().isEqualTo("112C0144556677A8");
    assertThat(CancelKeys.towardsPeer(last)).isNull();
  }
}
