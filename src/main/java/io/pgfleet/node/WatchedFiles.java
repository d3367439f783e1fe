package io.pgfleet.node;

import io.pgfleet.auth.AuthRules;
import io.pgfleet.common.Causes;
import io.pgfleet.common.Digests;
import io.pgfleet.config.Assignment;
import io.pgfleet.config.AuthType;
import io.pgfleet.config.Config;
import io.pgfleet.config.ConfigException;
import io.pgfleet.config.Entry;
import io.pgfleet.config.IniFile;
import io.pgfleet.config.Line;
import io.pgfleet.config.Setting;
import io.pgfleet.config.Settings;
import java.io.File;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * What a node's files hold at one moment. They are read by name, so a link that is swapped counts
 * like a file that is written.
 *
 * @param ini null if it cannot be read
 * @param iniDigest of its assignments, or of why it cannot be read
 * @param named the digest of the user, HBA and TLS files
 * @param empty a setting whose file holds nothing, as between its truncation and its writing
 */
record WatchedFiles(
    @Nullable List<Assignment> ini,
    long iniDigest,
    long writtenAt,
    long named,
    @Nullable String empty) {
  private static final List<Setting<String>> NAMED =
      List.of(
          Settings.AUTH_FILE,
          Settings.AUTH_HBA_FILE,
          Settings.AUTH_IDENT_FILE,
          Settings.CLIENT_TLS_KEY_FILE,
          Settings.CLIENT_TLS_CERT_FILE,
          Settings.CLIENT_TLS_CA_FILE,
          Settings.SERVER_TLS_KEY_FILE,
          Settings.SERVER_TLS_CERT_FILE,
          Settings.SERVER_TLS_CA_FILE,
          Settings.HTTP_TLS_KEY_FILE,
          Settings.HTTP_TLS_CERT_FILE);

  /** Reads the files, and so must not run on an event loop. */
  static WatchedFiles read(Config config) {
    String file = config.get(Settings.CONFFILE);
    List<String> contents = new ArrayList<>();
    NAMED.forEach(setting -> contents.add(digest(config.get(setting))));
    if (config.get(Settings.AUTH_TYPE) == AuthType.HBA) {
      included(config).forEach(contents::add);
    }
    long named = Digests.of(contents.stream());
    String empty =
        Stream.of(Settings.AUTH_FILE, Settings.AUTH_HBA_FILE)
            .filter(
                setting ->
                    new File(config.get(setting)).isFile()
                        && new File(config.get(setting)).length() == 0)
            .map(Setting::name)
            .findFirst()
            .orElse(null);
    long writtenAt = new File(file).lastModified();
    try {
      List<Assignment> ini = IniFile.read(file);
      return new WatchedFiles(ini, digest(ini), writtenAt, named, empty);
    } catch (ConfigException e) {
      return new WatchedFiles(null, Digests.of(Stream.of(Causes.of(e))), writtenAt, named, empty);
    }
  }

  static long digest(List<Assignment> ini) {
    return Digests.of(ini.stream().map(line -> Entry.keyOf(line) + "\0" + line.value()));
  }

  /** Returns the lines of the files that HBA rules name with {@code @}. */
  private static List<String> included(Config config) {
    try {
      return AuthRules.filesOf(config).entrySet().stream()
          .filter(file -> file.getKey().startsWith("@"))
          .flatMap(file -> file.getValue().stream().map(Line::text))
          .toList();
    } catch (ConfigException e) {
      return List.of(Causes.of(e));
    }
  }

  private static String digest(String file) {
    try {
      return file.isEmpty() ? "" : Long.toString(Digests.of(Line.bytes(file, file)));
    } catch (ConfigException e) {
      return Causes.of(e);
    }
  }

  boolean isAs(@Nullable WatchedFiles other) {
    return other != null && iniDigest == other.iniDigest && named == other.named;
  }
}
