package io.pgfleet.proxy.client;

import java.nio.ByteBuffer;
import java.security.MessageDigest;
import java.security.SecureRandom;
import org.jspecify.annotations.Nullable;

/**
 * The two layouts of a cancel key. Nothing in a key says which it has, so a request is read both
 * ways.
 *
 * <p><b>Ours.</b> The first four bytes, which clients take for a process id, are a zero bit, 14
 * bits that name the node, 2 that are not compared, and 15 random ones. The rest is random.
 *
 * <p><b>PgBouncer's.</b> Eight bytes. The second and third are the {@code peer_id}, low byte first,
 * and the last two bits count the hops that are left. We fix the first byte, so that a node that
 * reads the key our way finds the same node number in each, and the id is above every real one.
 */
final class CancelKeys {
  static final int SHORT = 8;
  static final int LONG = 36;
  static final int NODE_MASK = 0x3FFF;

  private static final SecureRandom RANDOM = new SecureRandom();
  private static final int NODE_SHIFT = 17;
  private static final int RANDOM_BITS = (1 << 15) - 1;

  /** Release 0.2.0 clears these bits in each key that it sends over the cluster. */
  private static final int IGNORED_BITS = 3 << 15;

  private static final int TTL = 3;
  private static final byte FIRST_BYTE = 0x7E;

  private CancelKeys() {}

  static byte[] ofNode(int node, int length) {
    byte[] key = new byte[length];
    RANDOM.nextBytes(key);
    ByteBuffer.wrap(key).putInt(0, node << NODE_SHIFT | (processId(key) & RANDOM_BITS) | 1);
    return key;
  }

  /** Makes a key in PgBouncer's layout. It is short, since PgBouncer forwards no other. */
  static byte[] ofPeer(int peerId) {
    byte[] key = new byte[SHORT];
    RANDOM.nextBytes(key);
    key[0] = FIRST_BYTE;
    key[1] = (byte) peerId;
    key[2] = (byte) (peerId >> 8);
    key[7] |= TTL;
    return key;
  }

  /** What {@link #node} gives for every key of {@link #ofPeer}. */
  static int nodeOfPeer(int peerId) {
    return FIRST_BYTE << 7 | (peerId & 0xFF) >> 1;
  }

  private static int processId(byte[] key) {
    return ByteBuffer.wrap(key).getInt();
  }

  static int node(byte[] key) {
    return processId(key) >>> NODE_SHIFT & NODE_MASK;
  }

  /** Returns the peer id in a key, or 0 if the key cannot have PgBouncer's layout. */
  static int peer(byte[] key) {
    return key.length == SHORT ? (key[1] & 0xFF) | (key[2] & 0xFF) << 8 : 0;
  }

  /** Whether {@link #ofPeer} could have made it. */
  static boolean isOfPeer(byte[] key) {
    return key.length == SHORT && key[0] == FIRST_BYTE;
  }

  /**
   * Returns the key as it is forwarded to the peer that {@link #peer} names, or null if it has been
   * forwarded too often.
   */
  static byte @Nullable [] towardsPeer(byte[] key) {
    byte[] next = key.clone();
    next[7]--;
    return (key[7] & TTL) == 0 ? null : next;
  }

  /** The first eight bytes, without the bits that forwarding may change. */
  static long index(byte[] key) {
    return ByteBuffer.wrap(key).getLong() & ~((long) IGNORED_BITS << 32 | TTL);
  }

  /** Whether a request has this key, whichever way it came. */
  static boolean opens(byte[] issued, byte[] request) {
    byte[] restored = request.clone();
    ByteBuffer.wrap(restored)
        .putInt(0, (processId(request) & ~IGNORED_BITS) | (processId(issued) & IGNORED_BITS));
    if (isOfPeer(issued) && (issued[7] & TTL) == TTL) {
      restored[7] |= TTL;
    }
    return MessageDigest.isEqual(issued, restored);
  }
}
