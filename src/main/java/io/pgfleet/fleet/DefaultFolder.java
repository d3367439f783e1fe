package io.pgfleet.fleet;

import static java.nio.file.StandardOpenOption.CREATE;
import static java.nio.file.StandardOpenOption.WRITE;
import static java.util.Objects.requireNonNull;

import io.pgfleet.common.Causes;
import io.pgfleet.common.Digests;
import io.pgfleet.common.SystemUser;
import io.pgfleet.config.Assignment;
import io.pgfleet.config.Config;
import io.pgfleet.config.Setting;
import io.pgfleet.config.Settings;
import java.io.IOException;
import java.nio.channels.FileChannel;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The folder of a node that has no {@code state_dir} setting. Its methods block.
 *
 * <p>The folder's name comes from the path of the ini file, and from the variables that tell the
 * nodes of one file apart. Nothing inside the file counts, so no edit loses a push. Every later
 * release must arrive at the same name.
 *
 * <p>Only the process that holds the folder's lock writes there. A second process with the same
 * name and the same client address is taken for the first one's replacement: it reads the folder,
 * and takes the lock once the first has gone.
 */
final class DefaultFolder {
  private static final Logger LOG = LoggerFactory.getLogger(DefaultFolder.class);

  private static final List<Setting<?>> NAMING =
      List.of(
          Settings.NODE_NAME,
          Settings.CLUSTER_NAME,
          Settings.CLUSTER_LISTEN,
          Settings.LISTEN_ADDR,
          Settings.LISTEN_PORT,
          Settings.UNIX_SOCKET_DIR,
          Settings.PEER_ID);

  /** The byte of the lock file that the writing process locks. */
  private static final long WRITER_BYTE = 0;

  /** The file that gives the client address of the folder's last writer. */
  private static final String ADDRESS = "address";

  private enum FolderLock {
    HELD,
    TAKEN_AT_SAME_ADDRESS,
    TAKEN_AT_OTHER_ADDRESS
  }

  final Path path;

  /** What the names of all folders for this ini file begin with. */
  private final String filePrefix;

  private final String address;

  /** The holder locks this byte first, and so shows other processes its client address. */
  private final long addressByte;

  /** The lock file stays open for the life of the process, since closing it ends the lock. */
  private @Nullable FileChannel lock;

  private long generationsAtStart;

  /** Whether the stored generations were found as at the start, after the lock was taken. */
  private boolean current;

  private DefaultFolder(Path home, Config config, List<Assignment> overrides) {
    // Links are not followed, since a deployment replaces what they lead to.
    Path file = Path.of(config.get(Settings.CONFFILE)).toAbsolutePath().normalize();
    filePrefix = shortDigest(Stream.of(file.toString())) + "-";
    Stream<String> variables =
        NAMING.stream()
            .filter(setting -> overrides.stream().anyMatch(own -> own.key().equals(setting.name())))
            .map(setting -> setting.name() + "=" + config.show(setting));
    path = home.resolve("nodes").resolve(filePrefix + shortDigest(variables));
    address = config.show(Settings.LISTEN_ADDR) + ":" + config.show(Settings.LISTEN_PORT);
    addressByte = WRITER_BYTE + 1 + (Digests.of(Stream.of(address)) >>> 34);
  }

  /** Returns the default folder without creating it, or nothing if this user has none. */
  static Optional<DefaultFolder> of(Config config, List<Assignment> overrides) {
    return StateHome.ofSystemd()
        .or(StateHome::ofUser)
        .map(home -> new DefaultFolder(home, config, overrides));
  }

  private static String shortDigest(Stream<String> lines) {
    return "%012x".formatted(Digests.of(lines) >>> 16);
  }

  /**
   * Makes and locks the folder, as far as that can be done now.
   *
   * @return why the node must not even read the folder; null if it may
   */
  synchronized @Nullable String open() {
    try {
      StateHome.create(path);
    } catch (IOException e) {
      return "cannot create " + Causes.of(e);
    }
    try {
      if (StateHome.owner(path) != SystemUser.UID) {
        return path + " belongs to another user";
      }
      generationsAtStart = generations();
      FolderLock claim = tryLock();
      if (claim == FolderLock.TAKEN_AT_OTHER_ADDRESS) {
        return "a node at another address, which was started from the same file, uses " + path;
      } else if (claim == FolderLock.HELD) {
        Files.writeString(path.resolve(ADDRESS), address);
      }
      mentionOtherFolders();
    } catch (IOException e) {
      LOG.debug("cannot prepare {}: {}", path, Causes.of(e));
    }
    return null;
  }

  /** False if the path to the folder is closed to this user, or leads through a file. */
  boolean isReachable() {
    return Files.isDirectory(path) || Files.notExists(path);
  }

  /** Why this process cannot write the folder now; null if it can. */
  synchronized @Nullable String obstacle() {
    try {
      if (lock == null && tryLock() != FolderLock.HELD) {
        return "another process, which was started from the same file and variables, uses " + path;
      }
      if (!current && generationsAtStart != generations()) {
        return "another process has stored a push in "
            + path
            + " since this one started (restart this node to load it)";
      }
      current = true;
      return null;
    } catch (IOException e) {
      return "cannot write " + path + ": " + Causes.of(e);
    }
  }

  synchronized void unlock() {
    try {
      if (lock != null) {
        lock.close();
      }
    } catch (IOException e) {
      LOG.warn("cannot unlock {}: {}", path, Causes.of(e));
    }
  }

  private long generations() throws IOException {
    Path file = path.resolve(StateDir.GENERATIONS);
    return Digests.of(Files.isRegularFile(file) ? Files.readAllBytes(file) : new byte[0]);
  }

  private FolderLock tryLock() throws IOException {
    StateHome.create(path);
    FileChannel file = FileChannel.open(path.resolve("lock"), CREATE, WRITE);
    FolderLock claim;
    try {
      if (file.tryLock(addressByte, 1, false) == null) {
        claim = FolderLock.TAKEN_AT_SAME_ADDRESS;
      } else if (file.tryLock(WRITER_BYTE, 1, false) == null) {
        claim = FolderLock.TAKEN_AT_OTHER_ADDRESS;
      } else {
        claim = FolderLock.HELD;
      }
    } catch (IOException noLocks) {
      // On a file system without locks, the folder's name alone keeps nodes apart.
      claim = FolderLock.HELD;
    }
    if (claim == FolderLock.HELD) {
      lock = file;
    } else {
      file.close();
    }
    return claim;
  }

  /**
   * A node whose variables have changed, or whose file has moved, starts with a new folder. The log
   * names the folders that may have been its own.
   */
  private void mentionOtherFolders() throws IOException {
    if (Files.exists(path.resolve(StateDir.GENERATIONS))) {
      return;
    }
    try (DirectoryStream<Path> others =
        Files.newDirectoryStream(requireNonNull(path.getParent()))) {
      for (Path other : others) {
        if (Files.exists(other.resolve(StateDir.GENERATIONS)) && hasSameFileOrAddress(other)) {
          LOG.warn(
              "{} holds a configuration that was pushed to a node with the same ini file or client"
                  + " address; if that was this node, set state_dir to that folder",
              other);
        }
      }
    }
  }

  private boolean hasSameFileOrAddress(Path other) throws IOException {
    Path file = other.resolve(ADDRESS);
    return String.valueOf(other.getFileName()).startsWith(filePrefix)
        || (Files.isReadable(file) && Files.readString(file).equals(address));
  }
}
