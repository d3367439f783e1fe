package io.pgfleet.auth;

import static io.pgfleet.common.SystemUser.UID;
import static java.nio.file.LinkOption.NOFOLLOW_LINKS;

import com.ongres.scram.common.ScramFunctions;
import io.pgfleet.config.Config;
import io.pgfleet.config.Settings;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.security.SecureRandom;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Stores the random key of {@link SaltKey} for nodes without a cluster secret. All nodes of one
 * system user on a machine share the file. Its methods block.
 */
final class SaltKeyFile {
  private static final Logger LOG = LoggerFactory.getLogger(SaltKeyFile.class);
  private static final String NAME = "scram-salt.key";

  private SaltKeyFile() {}

  static byte[] readOrCreate(Config config) {
    // A container keeps only its volume, so a node outside a cluster keeps a copy in state_dir.
    String stateDir = config.get(Settings.STATE_DIR);
    Optional<Path> copy =
        stateDir.isEmpty() || !config.get(Settings.CLUSTER_LISTEN).isEmpty()
            ? Optional.empty()
            : Optional.of(Path.of(stateDir, NAME));
    byte[] offered =
        copy.flatMap(SaltKeyFile::read)
            .orElseGet(() -> ScramFunctions.salt(ScramSecret.KEY_BYTES, new SecureRandom()));
    Optional<byte[]> shared = Optional.empty();
    for (Path place : places()) {
      shared = shared.or(() -> createIfAbsent(place, offered));
    }
    byte[] key = shared.orElse(offered);
    if (copy.flatMap(file -> createIfAbsent(file, key)).isEmpty() && shared.isEmpty()) {
      LOG.warn(
          "cannot keep {} anywhere, so a restart shows strangers which users exist; set cluster_secret",
          NAME);
    }
    return key;
  }

  private static List<Path> places() {
    List<Path> places = new ArrayList<>();
    String systemd = System.getenv("STATE_DIRECTORY");
    if (systemd != null) {
      places.add(Path.of(systemd.split(":", 2)[0], NAME));
    }
    places.add(Path.of(System.getProperty("user.home"), ".local", "state", "pgfleet", NAME));
    places.add(Path.of(System.getProperty("java.io.tmpdir"), "pgfleet-" + UID + "-" + NAME));
    // Java gives "?" as the home folder of a user who has no account.
    return places.stream().filter(Path::isAbsolute).toList();
  }

  /** Writes the offered key unless the file exists, and returns the key that the file holds. */
  private static Optional<byte[]> createIfAbsent(Path file, byte[] offered) {
    if (!Files.exists(file, NOFOLLOW_LINKS)) {
      try {
        Path folder = file.toAbsolutePath().resolve("..").normalize();
        // A temporary file has mode 0600. Linking it is atomic and never replaces a file.
        Path draft =
            Files.createTempFile(
                Files.isDirectory(folder) ? folder : Files.createDirectories(folder), NAME, "");
        try {
          Files.write(draft, offered, StandardOpenOption.WRITE, StandardOpenOption.SYNC);
          Files.createLink(file, draft);
        } finally {
          Files.delete(draft);
        }
      } catch (IOException e) {
        LOG.debug("cannot create {}: {}", file, e.toString());
      }
    }
    return read(file);
  }

  /** Reads the key, but ignores a file owned by another user, who would know the key. */
  private static Optional<byte[]> read(Path file) {
    try {
      boolean ours =
          Files.isRegularFile(file, NOFOLLOW_LINKS)
              && Integer.toUnsignedLong((Integer) Files.getAttribute(file, "unix:uid")) == UID
              && Files.size(file) == ScramSecret.KEY_BYTES;
      return ours ? Optional.of(Files.readAllBytes(file)) : Optional.empty();
    } catch (IOException e) {
      return Optional.empty();
    }
  }
}
