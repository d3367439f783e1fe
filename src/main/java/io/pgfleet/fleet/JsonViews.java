package io.pgfleet.fleet;

import io.vertx.core.json.JsonArray;
import io.vertx.core.json.JsonObject;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.Function;
import java.util.stream.Collectors;

/** Converts between JSON arrays and objects and typed collections. */
public final class JsonViews {
  private JsonViews() {}

  public static List<JsonObject> objects(JsonArray array) {
    return array.stream().map(JsonObject.class::cast).toList();
  }

  static <T> List<T> objects(JsonArray array, Function<JsonObject, T> reader) {
    return array.stream().map(JsonObject.class::cast).map(reader).toList();
  }

  static <T> List<T> arrays(JsonArray array, Function<JsonArray, T> reader) {
    return array.stream().map(JsonArray.class::cast).map(reader).toList();
  }

  static <T> JsonArray array(List<T> items, Function<T, Object> writer) {
    return new JsonArray(items.stream().map(writer).toList());
  }

  public static List<String> strings(JsonArray array) {
    return array.stream().map(String.class::cast).toList();
  }

  public static Map<String, Long> numbers(JsonObject object) {
    return object.fieldNames().stream()
        .collect(Collectors.toMap(name -> name, object::getLong, (one, same) -> one, TreeMap::new));
  }
}
