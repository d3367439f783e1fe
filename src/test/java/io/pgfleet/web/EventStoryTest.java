package io.pgfleet.web;

import static org.assertj.core.api.Assertions.assertThat;

import io.vertx.core.json.JsonObject;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;

class EventStoryTest {
  private final List<JsonObject> events = new ArrayList<>();

  private void add(long seconds, String node, String kind, String detail) {
    events.add(
        JsonObject.of("epoch_ms", seconds * 1000, "node", node, "kind", kind, "detail", detail));
  }

  @Test
  void aDeathStaysInSightBehindTwelveMinutesOfRoutine() {
    add(0, "a", "node_down", "node c is down");
    add(1, "b", "node_down", "node c is down");
    for (int seconds = 6; seconds <= 720; seconds += 6) {
      for (String node : List.of("a", "b")) {
        add(seconds, node, "pool_full", "pool app/alice: " + seconds + " wait on " + node);
        add(seconds, node, "pool_stalled", "Pool app/bob has " + seconds + " server connections");
      }
    }
    EventStory story = new EventStory(events);
    assertThat(story.rows(false))
        .extracting(
            row ->
                row.getString("detail")
                    + ", "
                    + row.getString("node")
                    + ", "
                    + row.getInteger("times"))
        .containsExactly("node c is down, a, b, 1");
    assertThat(story.rows(true))
        .extracting(row -> row.getInteger("times"))
        .containsExactly(120, 120);
    assertThat(story.marks(0).getJsonArray("rows").getJsonObject(0).getString("kind"))
        .isEqualTo("node_down");
  }

  @Test
  void eachNodeHasItsOwnStartAndEachPushItsOwnRow() {
    add(0, "a", "started", "release 1");
    add(0, "b", "started", "release 1");
    add(1, "a", "push", "generation 1 by admin: x");
    add(2, "a", "push", "generation 2 by admin: x");
    assertThat(new EventStory(events).rows(false)).hasSize(4);
  }
}
