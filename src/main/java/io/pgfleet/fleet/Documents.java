package io.pgfleet.fleet;

import java.util.stream.Collectors;
import java.util.Map;
import java.util.TreeMap;

import io.vertx.core.json.JsonArray;
import io.vertx.core.json.JsonObject;
import java.util.List;

/** Typed views of JSON arrays and objects. */
public final class Documents {
  private Documents() {}

  public static List<JsonObject> objects(JsonArray array) {
    return array.stream().map(JsonObject.class::cast).toList();
  }

  public static List<String> strings(JsonArray array) {
    return array.stream().map(String.class::cast).toList();
  }

public static Map<String, Long> numbers(JsonObject object) {
  return object.fieldNames().stream().collect(Collectors.toMap(name -> name, object::getLong, (one, same) -> one, TreeMap::new));
}
}
