package io.pgfleet.fleet;

import static java.nio.charset.StandardCharsets.US_ASCII;
import static java.nio.file.LinkOption.NOFOLLOW_LINKS;
import static java.util.Objects.requireNonNull;

import io.pgfleet.common.Causes;
import io.pgfleet.common.SystemUser;
import io.pgfleet.config.ConfigException;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.FileAlreadyExistsException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.security.SecureRandom;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The generated secret of a fleet on loopback that was given none. One system user's nodes share it
 * through a file. The methods block, and throw {@link ConfigException}.
 */
final class LoopbackSecret {
  private static final Logger LOG = LoggerFactory.getLogger(LoopbackSecret.class);
  private static final String NAME = "loopback.secret";
  private static final int RANDOM_BYTES = 32;
  private static final int MAX_FILE_BYTES = 128;
  private static final int GROUP_AND_OTHERS = 0077;
  private static final int OTHERS_WRITE = 0002;
  private static final int STICKY = 01000;

  private LoopbackSecret() {}

  /** The user's folder comes before systemd's, which differs from one unit to the next. */
  private static List<Path> places() {
    return Stream.concat(
            Stream.of(StateHome.ofUser(), StateHome.ofSystemd())
                .flatMap(Optional::stream)
                .map(folder -> folder.resolve(NAME)),
            Stream.of(
                Path.of(
                        System.getProperty("java.io.tmpdir"),
                        "pgfleet-" + SystemUser.UID + "-" + NAME)
                    .toAbsolutePath()))
        .toList();
  }

  /** Throws if a node would refuse the secret file that it tries first. It creates nothing. */
  static void check() {
    Path file = places().get(0);
    if (Files.exists(file, NOFOLLOW_LINKS)) {
      read(file);
    }
  }

  static String readOrCreate() {
    List<String> failures = new ArrayList<>();
    for (Path file : places()) {
      try {
        if (!Files.exists(file, NOFOLLOW_LINKS)) {
          create(file);
        }
        String secret = read(file);
        LOG.info("cluster_secret is not set; only nodes that can read {} can join", file);
        return secret;
      } catch (IOException e) {
        failures.add(Causes.of(e));
      }
    }
    throw new ConfigException(
        "cannot keep a generated secret for the cluster ("
            + String.join("; ", failures)
            + "); set cluster_secret or cluster_secret_file");
  }

  /** A temporary file has mode 0600, and a link to it appears whole and replaces nothing. */
  private static void create(Path file) throws IOException {
    byte[] random = new byte[RANDOM_BYTES];
    new SecureRandom().nextBytes(random);
    Path folder = folderOf(file);
    StateHome.create(folder);
    Path draft = Files.createTempFile(folder, NAME, null);
    try {
      Files.writeString(
          draft,
          HexFormat.of().formatHex(random) + "\n",
          StandardOpenOption.WRITE,
          StandardOpenOption.SYNC);
      Files.createLink(file, draft);
    } catch (FileAlreadyExistsException e) {
      LOG.debug("another node has just made {}", file);
    } finally {
      Files.delete(draft);
    }
  }

  private static String read(Path file) {
    try {
      Path folder = folderOf(file);
      long folderOwner = StateHome.owner(folder);
      int folderMode = (Integer) Files.getAttribute(folder, "unix:mode");
      if (!Files.isRegularFile(file, NOFOLLOW_LINKS)) {
        throw refusal(file, "it is not a regular file");
      } else if (StateHome.owner(file, NOFOLLOW_LINKS) != SystemUser.UID) {
        throw refusal(file, "another user owns it");
      } else if (((Integer) Files.getAttribute(file, "unix:mode") & GROUP_AND_OTHERS) != 0) {
        throw refusal(file, "other users can read or change it");
      } else if ((folderOwner != SystemUser.UID && folderOwner != 0)
          || (folderMode & (OTHERS_WRITE | STICKY)) == OTHERS_WRITE) {
        throw new ConfigException(
            file.toString(),
            "the cluster's generated secret is not used, since other users can replace it; make"
                + " its folder this user's alone, or set cluster_secret");
      }
      try (InputStream content = Files.newInputStream(file, NOFOLLOW_LINKS)) {
        String secret = new String(content.readNBytes(MAX_FILE_BYTES), US_ASCII).strip();
        if (!secret.matches("[0-9a-f]{" + 2 * RANDOM_BYTES + "}")) {
          throw refusal(file, "it does not hold a generated secret");
        }
        return secret;
      }
    } catch (IOException e) {
      throw refusal(file, "it cannot be read: " + Causes.of(e));
    }
  }

  private static Path folderOf(Path file) {
    return requireNonNull(file.getParent());
  }

  private static ConfigException refusal(Path file, String cause) {
    return new ConfigException(
        file.toString(),
        "the cluster's generated secret is not used, since "
            + cause
            + "; remove the file and restart this user's nodes, or set cluster_secret");
  }
}
