package io.pgfleet.fleet;

import static io.pgfleet.common.SystemUser.UID;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.Optional;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Finds the folders in which this system user's nodes keep files by default. It blocks. */
final class StateHome {
  private StateHome() {}

  /** The first folder of the unit's {@code StateDirectory}. */
  static Optional<Path> ofSystemd() {
    return Optional.ofNullable(System.getenv("STATE_DIRECTORY"))
        .flatMap(folders -> under(folders.split(":", 2)[0], ""));
  }

  static Optional<Path> ofUser() {
    return under(System.getenv("XDG_STATE_HOME"), "pgfleet")
        .or(() -> under(System.getenv("HOME"), ".local/state/pgfleet"))
        .or(() -> under(System.getProperty("user.home"), ".local/state/pgfleet"));
  }

  /** Java gives "?" as the home of a user without an account, and a relative path names no home. */
  private static Optional<Path> under(@Nullable String base, String below) {
    return Optional.ofNullable(base)
        .filter(path -> path.startsWith("/"))
        .map(path -> Path.of(path, below))
        .filter(StateHome::isForThisUser);
  }

  /**
   * After {@code user =}, setpriv or {@code sudo -E}, the variables still name the folders of the
   * user who ran the command. A folder of our own counts even while it is read-only, so that a
   * restart finds what it holds.
   */
  private static boolean isForThisUser(Path folder) {
    Path nearest =
        Stream.iterate(folder, Path::getParent).filter(Files::exists).findFirst().orElseThrow();
    try {
      return owner(nearest) == UID || (UID != 0 && Files.isWritable(nearest));
    } catch (IOException e) {
      return false;
    }
  }

  static long owner(Path file, LinkOption... options) throws IOException {
    return Integer.toUnsignedLong((Integer) Files.getAttribute(file, "unix:uid", options));
  }

  /** Makes the folder and its missing parents, for this user alone. */
  static void create(Path folder) throws IOException {
    if (!Files.isDirectory(folder)) {
      Files.createDirectories(
          folder,
          PosixFilePermissions.asFileAttribute(PosixFilePermissions.fromString("rwx------")));
    }
  }
}
