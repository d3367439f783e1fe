package io.pgfleet.protocol;

import static org.assertj.core.api.Assertions.assertThat;

import io.pgfleet.fixture.Script;
import io.pgfleet.fixture.Unchecked;
import io.pgfleet.fixture.Wire;
import java.io.UncheckedIOException;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.Optional;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.IntFunction;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * What some clients said to PostgreSQL itself and what it answered, to be played again elsewhere.
 */
final class Transcript {
  private static final int CLIENTS = Scenario.CLIENTS;
  private static final String SLEEPING = "N 00042";
  private static final int TURNS = 30;
  private static final int DATE = 1082;
  private static final String MARK = "t 00030000043a0000043a0000043a";

  private record Exchange(
      int client, Script script, ConversationGenerator.Cancel cancel, List<String> replies) {}

  private final long seed;
  private final List<Wire> direct;
  private final AtomicReference<AssertionError> failure = new AtomicReference<>();
  private final List<Exchange> exchanges = new ArrayList<>();

  private final Scenario scenario;

  /** The function connects a client, by its number. */
  Transcript(Scenario scenario, IntFunction<Wire> connect) {
    this.scenario = scenario;
    seed = scenario.seed();
    Random random = new Random(seed * 0x9E3779B97F4A7C15L);
    List<Wire> wires = open(connect);
    direct = wires;
    List<ConversationGenerator> authors =
        IntStream.range(0, CLIENTS)
            .mapToObj(client -> new ConversationGenerator(random, client, scenario))
            .toList();
    for (int turn = 0; turn < TURNS; turn++) {
      int client = random.nextInt(CLIENTS);
      List<ConversationGenerator.Move> moves = authors.get(client).first();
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
                    : List.of(new ConversationGenerator.Move(new Script().query("commit"), true));
      }
    }
    for (int client = 0; client < CLIENTS; client++) {
      record(
          client,
          wires.get(client),
          new ConversationGenerator.Move(
              new Script()
                  .query("select count(*), sum(n) from public.sink where owner = " + client),
              true));
    }
    close(wires);
  }

  private static List<Wire> open(IntFunction<Wire> connect) {
    return IntStream.range(0, CLIENTS).mapToObj(connect).toList();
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
  private void record(int client, Wire wire, ConversationGenerator.Move move) {
    Script mark =
        new Script().parse("mark", "", DATE, DATE, DATE).describe('S', "mark").close('S', "mark");
    if (move.cancel() == ConversationGenerator.Cancel.BEFORE) {
      wire.cancel();
    }
    wire.send(move.script());
    List<String> replies = new ArrayList<>();
    if (move.cancel() == ConversationGenerator.Cancel.AT_NOTICE) {
      replies.addAll(wire.until("NZ", 1));
    }
    if (replies.contains(SLEEPING)) {
      wire.cancel();
    }
    wire.send(move.synced() ? mark.sync() : mark.flush());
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
    exchanges.add(new Exchange(client, move.script(), move.cancel(), replies));
  }

  private static boolean isNotification(String reply) {
    return reply.startsWith("A");
  }

  /** Fails at the first reply that differs. */
  void replay(IntFunction<Wire> pooled) {
    List<Wire> wires = open(pooled);
    List<List<String>> heard =
        Stream.<List<String>>generate(ArrayList::new).limit(CLIENTS).toList();
    try {
      if (scenario.inTurns()) {
        play(exchanges, wires, heard);
      } else {
        IntStream.range(0, CLIENTS)
            .mapToObj(client -> Unchecked.async(() -> play(of(client), wires, heard)))
            .toList()
            .forEach(CompletableFuture::join);
      }
      // Between transactions a notification comes whenever it does, but in the same order.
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
    int[] notified = new int[CLIENTS];
    for (Exchange exchange : part) {
      Wire wire = wires.get(exchange.client);
      if (exchange.cancel == ConversationGenerator.Cancel.BEFORE) {
        wire.cancel();
      }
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
      // How many notifications the client must have heard by each ReadyForQuery.
      Deque<Integer> heardByReady = new ArrayDeque<>();
      for (String reply : exchange.replies) {
        notified[exchange.client] += isNotification(reply) ? 1 : 0;
        if (reply.startsWith("Z")) {
          heardByReady.add(reply.equals("Z I") ? notified[exchange.client] : 0);
        }
      }
      List<String> owed = new ArrayList<>(exchange.replies);
      owed.removeIf(Transcript::isNotification);
      while (!owed.isEmpty()) {
        String reply = nextOf(wire, heard.get(exchange.client));
        // Parameters that are reported together come in no fixed order.
        boolean among =
            owed.stream().takeWhile(next -> next.startsWith("S ")).anyMatch(reply::equals);
        String expected = owed.remove(among ? owed.indexOf(reply) : 0);
        if (expected.startsWith("Z") && heardByReady.remove() > heard.get(exchange.client).size()) {
          expected = "a notification first";
        }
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
        if (reply.equals(SLEEPING)) {
          wire.cancel();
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
