package io.pgfleet.fleet;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.pgfleet.budget.Claim;
import io.pgfleet.budget.PoolDemand;
import io.pgfleet.config.HostPort;
import io.vertx.core.json.JsonObject;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.function.IntSupplier;

/**
 * What a node hears from another is passed over, or means the same when it is written again or a
 * later release adds to it. Any notice that a node writes is read as it was meant.
 */
public final class NodeAnnouncementFuzz {
  private NodeAnnouncementFuzz() {}

  public static void fuzzerTestOneInput(byte[] input) {
    String text = new String(input, UTF_8);
    NodeAnnouncement own = madeOf(text, new Random(Arrays.hashCode(input)));
    assertThat(NodeAnnouncement.decode(own.encode())).isEqualTo(own);
    assertThat(NodeAnnouncement.decode(new JsonObject(own.encode()).put("later", text).encode()))
        .isEqualTo(own);
    assertThat(
            NodeAnnouncement.decode(
                new JsonObject(own.encode()).put("v", NodeAnnouncement.VERSION + 1).encode()))
        .isNull();

    NodeAnnouncement announcement = NodeAnnouncement.decode(text);
    if (announcement != null) {
      assertThat(NodeAnnouncement.decode(announcement.encode()))
          .usingRecursiveComparison()
          .ignoringFields("facts")
          .isEqualTo(announcement);
      Roster roster = new Roster();
      roster.hear(announcement, 0);
      roster.age(Roster.SILENCE_NANOS + 1);
      roster.lost().forEach(HostPort::parse);
      assertThat(announcement.claims())
          .allSatisfy(
              claim ->
                  assertThat(claim.wants())
                      .allMatch(demand -> demand.demand() >= 0 && demand.held() >= 0));
    }
  }

  /** Each number is its own, so that two fields cannot change places unseen. */
  private static NodeAnnouncement madeOf(String text, Random random) {
    IntSupplier count = () -> random.nextInt(Integer.MAX_VALUE);
    int tag = count.getAsInt();
    PoolDemand demand =
        new PoolDemand(
            "pool " + text,
            count.getAsInt(),
            count.getAsInt(),
            count.getAsInt(),
            count.getAsInt(),
            random.nextLong());
    Claim claim =
        new Claim(
            tag,
            "address " + text,
            "identity " + text,
            count.getAsInt(),
            random.nextBoolean(),
            count.getAsInt(),
            List.of(count.getAsInt(), count.getAsInt()),
            List.of(demand),
            count.getAsInt());
    return new NodeAnnouncement(
        tag,
        random.nextLong(),
        text,
        "127.0.0.1:5701",
        List.of(claim),
        JsonObject.of("topic", text),
        random.nextBoolean());
  }
}
