package io.pgfleet.auth;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.ongres.scram.common.ScramFunctions;
import io.pgfleet.config.Config;
import io.pgfleet.config.ConfigException;
import io.pgfleet.config.Line;
import io.pgfleet.config.Settings;
import java.nio.ByteBuffer;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * Makes the SCRAM salts of plain passwords and of users who do not exist. A stored secret's salt is
 * the same on every node and after a restart, so these must be too. Strangers see them, so the key
 * owes nothing to any password.
 */
final class SaltKey {
  /** As for the cluster's certificate, so that a salt is no cheaper a test of a guessed secret. */
  private static final int ITERATIONS = 50_000;

  private final Config config;
  private final String clusterSecret;
  private volatile byte @Nullable [] key;

  SaltKey(Config config) {
    this.config = config;
    clusterSecret = clusterSecret(config);
  }

  private static String clusterSecret(Config config) {
    String file = config.get(Settings.CLUSTER_SECRET_FILE);
    try {
      return file.isEmpty()
          ? config.get(Settings.CLUSTER_SECRET)
          : Line.readAll(file, "", file).stream().map(Line::text).collect(Collectors.joining());
    } catch (ConfigException e) {
      // A node that joins a cluster reports this itself, and another can do without.
      return "";
    }
  }

  /** Until it is, {@link #salt} derives or reads the key, and is not for an event loop. */
  boolean isLoaded() {
    return key != null;
  }

  byte[] salt(String user, int length) {
    byte[] known = key;
    byte[] secret = known != null ? known : load();
    ByteBuffer salt = ByteBuffer.allocate(length);
    for (int block = 0; salt.hasRemaining(); block++) {
      byte[] more =
          ScramFunctions.hmac(ScramSecret.SHA_256, secret, (block + ":" + user).getBytes(UTF_8));
      salt.put(more, 0, Math.min(more.length, salt.remaining()));
    }
    return salt.array();
  }

  private synchronized byte[] load() {
    byte[] loaded = key;
    if (loaded == null) {
      byte[] purpose = ("pgfleet salts " + config.get(Settings.CLUSTER_NAME)).getBytes(UTF_8);
      loaded =
          clusterSecret.isEmpty()
              ? SaltKeyFile.readOrCreate(config)
              : ScramSecret.derive(clusterSecret, purpose, ITERATIONS).serverKey;
      key = loaded;
    }
    return loaded;
  }
}
