package io.pgfleet.session;

import static org.awaitility.Awaitility.await;

import java.util.concurrent.CompletionException;
import org.apache.commons.lang3.exception.ExceptionUtils;

import org.junit.jupiter.api.Timeout;

import java.util.List;
import io.pgfleet.fixture.Pooler;
import io.pgfleet.fixture.Postgres;
import org.junit.jupiter.api.Test;
import java.util.concurrent.TimeUnit;
import io.pgfleet.fixture.Wire;

/**
 * Random conversations get the same replies through a small pool as directly. The properties
 * {@code seed} and {@code minutes} choose the first seed and a longer run.
 */
class RandomConversationsIT {
  private static final Postgres SERVER = Postgres.shared();
  private static final int SEEDS = 60;

  @Test
  @Timeout(value = 1, unit = TimeUnit.DAYS)
  void repliesMatchThoseOfDirectConnections() {
    String direct = SERVER.newDatabase();
    String entry = SERVER.entry(SERVER.newDatabase());
    long first = Long.getLong("seed", 0);
    long until = System.nanoTime() + TimeUnit.MINUTES.toNanos(Integer.getInteger("minutes", 0));
    try (Pooler node = Pooler.start("max_prepared_statements = 2\nlog_connections = 0\n[databases]\none = %1$s pool_size=1\ntwo = %1$s pool_size=2\nbrief = %1$s pool_size=2 server_lifetime=0.05".formatted(entry))) {
      long seed = first;
      for (; seed < first + SEEDS || System.nanoTime() < until; seed++) {
        String pool = List.of("one", "two", "brief").get((int) (seed / 2 % 3));
        Transcript transcript = recorded(seed, direct);
if (transcript == null) {
  continue;
}
try {
  transcript.replay(() -> Wire.open(node, pool));
} catch (AssertionError | CompletionException e) {
  throw new AssertionError(transcript.failure().orElse(e).getMessage() + "\nThe node's log ends: " + org.apache.commons.lang3.StringUtils.right(node.log(), 1500), e);
}
      }
      System.out.println("NOTE: seeds " + first + " to " + (seed - 1) + " matched");
      node.awaitPools("sv_active", 0);
    }
  }

/** Null if the conversation crashed PostgreSQL itself, which then has no answer to compare with. */
private static Transcript recorded(long seed, String database) {
  int logged = SERVER.log().length();
  try {
    return new Transcript(seed, () -> Wire.open(SERVER, database), (client, inTurns) -> List.of());
  } catch (AssertionError e) {
    await().alias(e.getMessage()).until(() -> SERVER.log().substring(logged).matches("(?s).*terminated by signal.*ready to accept connections.*"));
    System.out.println("NOTE: seed " + seed + " crashes PostgreSQL directly");
    return null;
  }
}
}
