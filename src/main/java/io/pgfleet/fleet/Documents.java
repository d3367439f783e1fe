package io.pgfleet.fleet;

import io.vertx.core.json.JsonArray;
import io.vertx.core.json.JsonObject;
import java.util.List;

/** Typed views of JSON arrays. */
public final class Documents {
  private Documents() {}

  public static List<JsonObject> objects(JsonArray array) {
    return array.stream().map(JsonObject.class::cast).toList();
  }

  public static List<String> strings(JsonArray array) {
    return array.stream().map(String.class::cast).toList();
  }
}
