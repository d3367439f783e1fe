package io.pgfleet.fleet;

import io.pgfleet.fixture.Scratch;
import io.pgfleet.fixture.Shell;
import io.vertx.core.json.JsonObject;
import java.util.HashMap;
import java.util.Map;
import org.yaml.snakeyaml.Yaml;

/** The Helm chart in {@code k8s/chart}. */
final class Chart {
  private Chart() {}

  /** Returns the objects of a release with these values, each under its kind and name. */
  static Map<String, JsonObject> render(String release, String values) {
    Shell.require("helm");
    Map<String, JsonObject> objects = new HashMap<>();
    for (String text :
        Shell.run("helm", "template", release, "k8s/chart", "--values", Scratch.file(values))
            .ok()
            .split("(?m)^---$")) {
      if (text.contains("kind:")) {
        JsonObject object = new JsonObject(new Yaml().<Map<String, Object>>load(text));
        objects.put(
            object.getString("kind") + " " + object.getJsonObject("metadata").getString("name"),
            object);
      }
    }
    return objects;
  }
}
