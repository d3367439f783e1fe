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
 * Makes the SCRAM salts for plain passwords and unknown users. Like stored salts, they must be the
 * same on every node and after a restart. Anyone can see a salt, so the key is not derived from any
 * user's password.
 */
final class SaltKey {
  /**
   * This matches the cluster certificate, so that a salt offers no cheaper way to test a guess at
   * the cluster secret.
   */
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
      // A clustered node reports this error when it joins, and a single node needs no secret.
      return "";
    }
  }

  /** Whether the key is loaded. Until then {@link #salt} blocks, so keep it off event loops. */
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
