package io.pgfleet.node;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.pgfleet.common.Digests;
import io.pgfleet.config.Line;
import io.pgfleet.config.Setting;
import io.pgfleet.config.Settings;
import io.pgfleet.proxy.server.LoadedConfig;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;

/** Digests the files in use, so that nodes can tell whether their files differ. */
final class FileDigests {
  private static final List<Setting<String>> CERTIFICATES =
      List.of(
          Settings.CLIENT_TLS_CERT_FILE,
          Settings.CLIENT_TLS_CA_FILE,
          Settings.SERVER_TLS_CERT_FILE,
          Settings.SERVER_TLS_CA_FILE);

  private FileDigests() {}

  /** Returns the digests by setting. It reads the certificates again, so call it after loading. */
  static Map<String, Long> of(LoadedConfig loaded) {
    Map<String, Long> digests = new TreeMap<>(loaded.access().digests());
    for (Setting<String> setting : CERTIFICATES) {
      String file = loaded.config().get(setting);
      if (Line.canOpen(file)) {
        digests.put(
            setting.name(),
            Digests.of(
                new String(Line.bytes(file, setting.name()), UTF_8)
                    .lines()
                    .map(String::strip)
                    .filter(line -> !line.isEmpty())));
      }
    }
    return digests;
  }
}
