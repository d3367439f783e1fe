package io.pgfleet.common;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.nio.ByteBuffer;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** Computes digests to compare contents. A digest of a secret is secret too: never show it. */
public final class Digests {
  private Digests() {}

  public static long of(byte[] content) {
    try {
      return ByteBuffer.wrap(MessageDigest.getInstance("SHA-256").digest(content)).getLong();
    } catch (NoSuchAlgorithmException e) {
      throw new IllegalStateException(e);
    }
  }

  public static long of(Stream<String> lines) {
    return of(lines.collect(Collectors.joining("\n")).getBytes(UTF_8));
  }
}
