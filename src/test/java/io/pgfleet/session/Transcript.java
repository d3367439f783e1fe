package io.pgfleet.session;

import static org.assertj.core.api.Assertions.assertThat;

import io.pgfleet.fixture.Script;
import io.pgfleet.fixture.Unchecked;
import io.pgfleet.fixture.Wire;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.BiFunction;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * What some clients said to PostgreSQL itself and what it answered, to be played again elsewhere.
 */
final class Transcript {
  private static final int CLIENTS = 3;
  private static final int TURNS = 30;
  private static final int DATE = 1082;
  private static final String MARK = "t 00030000043a0000043a0000043a";

  private record Exchange(int client, Script script, List<String> replies) {}

  private final long seed;
  private final List<Wire> direct;
  private final AtomicReference<AssertionError> failure = new AtomicReference<>();
  private final List<Exchange> exchanges = new ArrayList<>();

  /** With an even seed the clients take turns; with an odd one they all talk at once. */
  private boolean inTurns() {
    return seed % 2 == 0;
  }

  /**
   * The function gives more statements for a client to use, by its number and whether turns are
   * taken.
   */
  Transcript(long seed, Supplier<Wire> connect, BiFunction<Integer, Boolean, List<String>> more) {
    this.seed = seed;
    Random random = new Random(seed * 0x9E3779B97F4A7C15L);
    List<Wire> wires = open(connect);
    direct = wires;
    List<Improviser> authors =
        IntStream.range(0, CLIENTS)
            .mapToObj(
                client -> new Improviser(random, client, inTurns(), more.apply(client, inTurns())))
            .toList();
    for (int turn = 0; turn < TURNS; turn++) {
      int client = random.nextInt(CLIENTS);
      List<Improviser.Move> moves = authors.get(client).next();
      while (!moves.isEmpty()) {
        moves.forEach(move -> record(client, wires.get(client), move));
        boolean idle =
            exchanges.get(exchanges.size() - 1).replies.stream()
                .reduce("Z I", (last, reply) -> reply.startsWith("Z") ? reply : last)
                .equals("Z I");
        moves =
            idle
                ? List.of()
                : random.nextBoolean()
                    ? authors.get(client).next()
                    : List.of(new Improviser.Move(new Script().query("commit"), true));
      }
    }
    for (int client = 0; client < CLIENTS; client++) {
      record(
          client,
          wires.get(client),
          new Improviser.Move(
              new Script()
                  .query("select count(*), sum(n) from public.sink where owner = " + client),
              true));
    }
    close(wires);
  }

  private static List<Wire> open(Supplier<Wire> connect) {
    List<Wire> wires = Stream.generate(connect).limit(CLIENTS).toList();
    assertThat(wires.get(0).query(Improviser.SCHEMA)).noneMatch(reply -> reply.startsWith("E"));
    return wires;
  }

  /** Waits for each close, so that nothing of these clients' is left when the next ones come. */
  private static void close(List<Wire> wires) {
    wires.forEach(
        wire -> {
          wire.send(new Script().message('X')).untilClosed();
          wire.close();
        });
  }

  /** Finds the end of the replies by describing a statement that nothing else looks like. */
  private void record(int client, Wire wire, Improviser.Move move) {
    Script mark =
        new Script().parse("mark", "", DATE, DATE, DATE).describe('S', "mark").close('S', "mark");
    wire.send(move.script()).send(move.synced() ? mark.sync() : mark.flush());
    List<String> replies = new ArrayList<>();
    while (true) {
      String reply = nextOrNothing(wire);
      if (reply.equals("closed")) {
        direct.forEach(Wire::close);
      }
      assertThat(reply)
          .as("seed %d, directly: %s gave %s %s", seed, move.script(), replies, wire.lastError())
          .isNotIn("closed", "nothing");
      if (reply.equals(MARK)) {
        replies.remove(replies.lastIndexOf("1"));
        wire.until(move.synced() ? "Z" : "3", 1).stream()
            .filter(Transcript::isNotification)
            .forEach(replies::add);
        break;
      }
      replies.add(reply);
      if (reply.startsWith("E") && !move.synced()) {
        break;
      }
    }
    exchanges.add(new Exchange(client, move.script(), replies));
  }

  private static boolean isNotification(String reply) {
    return reply.startsWith("A");
  }

  /** Fails at the first reply that differs. */
  void replay(Supplier<Wire> pooled) {
    List<Wire> wires = open(pooled);
    List<List<String>> heard =
        Stream.<List<String>>generate(ArrayList::new).limit(CLIENTS).toList();
    try {
      if (inTurns()) {
        play(exchanges, wires, heard);
      } else {
        IntStream.range(0, CLIENTS)
            .mapToObj(client -> Unchecked.async(() -> play(of(client), wires, heard)))
            .toList()
            .forEach(CompletableFuture::join);
      }
      // A notification may come later than it would directly, but in the same order.
      for (int client = 0; client < CLIENTS; client++) {
        List<String> expected =
            of(client).stream()
                .flatMap(exchange -> exchange.replies.stream())
                .filter(Transcript::isNotification)
                .toList();
        heard
            .get(client)
            .addAll(wires.get(client).until("A", expected.size() - heard.get(client).size()));
        assertThat(heard.get(client))
            .as("seed %d, the notifications of client %d", seed, client)
            .isEqualTo(expected);
      }
      close(wires);
    } finally {
      wires.forEach(Wire::close);
    }
  }

  /** The first difference; others follow from it. */
  Optional<Throwable> failure() {
    return Optional.ofNullable(failure.get());
  }

  private List<Exchange> of(int client) {
    return exchanges.stream().filter(exchange -> exchange.client == client).toList();
  }

  private Void play(List<Exchange> part, List<Wire> wires, List<List<String>> heard) {
    Random cuts = new Random(seed);
    StringBuilder story = new StringBuilder();
    for (Exchange exchange : part) {
      Wire wire = wires.get(exchange.client);
      if (cuts.nextInt(3) == 0) {
        wire.dribble(exchange.script.bytes(), cuts);
      } else {
        wire.send(exchange.script);
      }
      story
          .append("\n")
          .append(exchange.client)
          .append(": ")
          .append(exchange.script)
          .append("\n    ");
      List<String> owed = new ArrayList<>(exchange.replies);
      owed.removeIf(Transcript::isNotification);
      while (!owed.isEmpty()) {
        String reply = nextOf(wire, heard.get(exchange.client));
        // Parameters that are reported together come in no fixed order.
        boolean among =
            owed.stream().takeWhile(next -> next.startsWith("S ")).anyMatch(reply::equals);
        String expected = owed.remove(among ? owed.indexOf(reply) : 0);
        if (!reply.equals(expected)) {
          failure.compareAndSet(
              null,
              new AssertionError(
                  "seed %d:%s\nexpected <%.60s> and got <%.60s> %s"
                      .formatted(
                          seed,
                          story,
                          expected,
                          reply,
                          reply.matches("E.*|closed") ? wire.lastError().replace('\n', ' ') : "")));
          wires.forEach(Wire::close);
          throw failure.get();
        }
        story.append("%.30s, ".formatted(reply));
      }
    }
    return null;
  }

  private static String nextOf(Wire wire, List<String> heard) {
    String reply = nextOrNothing(wire);
    for (; isNotification(reply); reply = nextOrNothing(wire)) {
      heard.add(reply);
    }
    return reply;
  }

  private static String nextOrNothing(Wire wire) {
    try {
      return wire.next();
    } catch (UncheckedIOException timeout) {
      return "nothing";
    }
  }
}
