package io.pgfleet.fleet;

import io.vertx.core.json.JsonArray;
import io.vertx.core.json.JsonObject;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Collectors;

/** Typed views of JSON arrays and objects. */
public final class JsonViews {
  private JsonViews() {}

  public static List<JsonObject> objects(JsonArray array) {
    return array.stream().map(JsonObject.class::cast).toList();
  }

  public static List<String> strings(JsonArray array) {
    return array.stream().map(String.class::cast).toList();
  }

  public static Map<String, Long> numbers(JsonObject object) {
    return object.fieldNames().stream()
        .collect(Collectors.toMap(name -> name, object::getLong, (one, same) -> one, TreeMap::new));
  }
}
