package io.pgfleet.cli;

import io.pgfleet.config.Config;
import io.pgfleet.config.ConfigException;
import io.pgfleet.config.IniFile;
import io.pgfleet.config.Section;
import io.pgfleet.config.Setting;
import io.pgfleet.config.Settings;
import io.pgfleet.node.ConfigLayers;
import io.pgfleet.node.StartupConfig;
import io.pgfleet.tls.CertificateExpiry;
import io.vertx.core.json.JsonArray;
import io.vertx.core.json.JsonObject;
import java.nio.file.NoSuchFileException;
import java.util.EnumMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/** Validates a configuration, and prints it as a node would use it. */
@Command(
    name = "check",
    description = "Validates a configuration and prints the effective settings, secrets masked.")
final class Check implements Runnable {
  @Parameters(paramLabel = "FILE.ini")
  private String file = "";

  @Option(names = "--json", description = "Print JSON.")
  private boolean json;

  @Option(
      names = "--skip-missing-files",
      description =
          "Pass over the secrets and certificates that are absent, as in CI, and name them.")
  private boolean skipMissing;

  @Override
  public void run() {
    ConfigLayers sources = ConfigLayers.read(file, Config.overrides(System.getenv()));
    if (skipMissing) {
      print(sources.config(), StartupConfig.despiteAbsentFiles(sources));
      return;
    }
    try {
      StartupConfig startup = StartupConfig.of(sources);
      print(startup.config(), startup.loaded().warnings());
    } catch (ConfigException e) {
      throw e.getCause() instanceof NoSuchFileException
          ? new ConfigException(e.getMessage() + "\n--skip-missing-files checks all else")
          : e;
    }
  }

  private void print(Config config, List<String> slips) {
    Map<Section, Map<String, String>> sections = new EnumMap<>(Section.class);
    for (Section section : Section.values()) {
      Map<String, String> lines = new LinkedHashMap<>();
      Settings.global().stream()
          .filter(setting -> setting.section() == section)
          .forEach(setting -> lines.put(setting.name(), config.show(setting)));
      config
          .entries(section)
          .forEach((name, values) -> lines.put(name.toString(), values.show(section)));
      sections.put(section, lines);
    }
    List<String> notes =
        Settings.global().stream()
            .filter(setting -> setting.is(Setting.Trait.NO_EFFECT) && config.isSet(setting))
            .map(
                setting ->
                    config.place(setting)
                        + ": "
                        + setting
                        + " has no effect. "
                        + setting.description())
            .toList();
    List<String> warnings =
        Stream.of(
                slips,
                IniFile.repeatedHeaders(file),
                CertificateExpiry.warnings(CertificateExpiry.of(config)))
            .flatMap(List::stream)
            .toList();
    if (json) {
      JsonObject all = new JsonObject();
      sections.forEach(
          (section, values) ->
              all.put(section.toString(), new JsonObject(new LinkedHashMap<>(values))));
      System.out.println(
          all.put("notes", new JsonArray(notes))
              .put("warnings", new JsonArray(warnings))
              .encodePrettily());
      return;
    }
    sections.forEach(
        (section, values) -> {
          if (!values.isEmpty()) {
            System.out.println("[" + section + "]");
            values.forEach(
                (key, value) -> System.out.println((key + " = " + value).stripTrailing()));
            System.out.println();
          }
        });
    notes.forEach(note -> System.out.println("; " + note));
    warnings.forEach(warning -> System.out.println("; warning: " + warning));
  }
}
