package io.pgfleet.common;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import com.sun.security.auth.module.UnixSystem;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;

/** The system user that this process runs as. */
public final class SystemUser {
  public static final long UID = uid();

  private SystemUser() {}

  /**
   * Reads the user id from {@code /proc}, and asks Java only on a system without it. Java 17
   * returns root's id for a user that has no account, as is usual in a container.
   */
  private static long uid() {
    try {
      return Files.readAllLines(Path.of("/proc/self/status"), ISO_8859_1).stream()
          .filter(line -> line.startsWith("Uid:"))
          .map(line -> Long.parseLong(line.split("\\s+", 3)[1]))
          .findFirst()
          .orElseGet(() -> new UnixSystem().getUid());
    } catch (IOException noProc) {
      return new UnixSystem().getUid();
    }
  }
}
