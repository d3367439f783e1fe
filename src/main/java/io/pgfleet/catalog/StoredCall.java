package io.pgfleet.catalog;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import io.netty.buffer.Unpooled;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.commons.lang3.ArrayUtils;
import org.apache.commons.lang3.StringUtils;

/**
 * Turns a call in a stored expression tree back into SQL that can be scanned. Each method takes the
 * tree's text from just after the call's {@code :funcid}.
 */
final class StoredCall {
  /** A constant that is not null, whose value the tree gives as decimal bytes. */
  private static final Pattern CONSTANT =
      Pattern.compile("\\{CONST [^{]*:constvalue \\d+ \\[ ([-\\d ]+) ]}");

  /** The size of the varlena header that comes before the bytes of a text value. */
  private static final int HEADER_BYTES = 4;

  private StoredCall() {}

  static String setConfig(String tree) {
    byte[] name = constant(tree, 0);
    byte[] local = constant(tree, 2);
    return "select set_config(%s, value, %b)"
        .formatted(
            name.length <= HEADER_BYTES
                ? "name"
                : "$name$"
                    + new String(name, HEADER_BYTES, name.length - HEADER_BYTES, ISO_8859_1)
                    + "$name$",
            ArrayUtils.contains(local, (byte) 1));
  }

  /**
   * Rebuilds a {@code currval} call. On a big-endian server the OID comes out wrong, so the
   * sequence counts as one that the client has not used.
   */
  static String currval(String tree) {
    byte[] oid = constant(tree, 0);
    return oid.length < Integer.BYTES
        ? "select currval(name)"
        : "select currval('%d')".formatted(Unpooled.wrappedBuffer(oid).readUnsignedIntLE());
  }

  /** Returns the bytes of an argument; empty if the argument is not a constant. */
  private static byte[] constant(String tree, int argument) {
    int index = 0;
    int depth = 0;
    for (int at = tree.indexOf(":args ("); at >= 0 && at < tree.length() && depth >= 0; at++) {
      char c = tree.charAt(at);
      if (c == '{' && depth++ == 0 && index++ == argument) {
        Matcher constant = CONSTANT.matcher(tree).region(at, tree.length());
        return constant.lookingAt() ? bytes(constant.group(1)) : new byte[0];
      }
      depth -= c == '}' ? 1 : 0;
      at += c == '\\' ? 1 : 0;
    }
    return new byte[0];
  }

  private static byte[] bytes(String decimals) {
    String[] each = StringUtils.split(decimals);
    byte[] bytes = new byte[each.length];
    for (int i = 0; i < each.length; i++) {
      bytes[i] = (byte) Integer.parseInt(each[i]);
    }
    return bytes;
  }
}
