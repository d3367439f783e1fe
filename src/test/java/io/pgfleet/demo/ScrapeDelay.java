package io.pgfleet.demo;

import io.pgfleet.fixture.Pooler;
import io.pgfleet.fixture.Postgres;
import io.pgfleet.fixture.Scratch;
import io.pgfleet.fixture.Unchecked;
import io.pgfleet.fixture.Wire;
import java.io.InputStream;
import java.io.OutputStream;
import java.net.Proxy;
import java.net.URI;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/**
 * Measures how much a scrape of a large node delays others. Each scrape is followed by a rest of
 * the same length, and each probe's slowest answer in the one is set beside its slowest in the
 * other.
 */
final class ScrapeDelay {
  private static final int DATABASES = 10_000;
  private static final int POOLS = 1000;
  private static final int WARM_UPS = 10;
  private static final int SCRAPES = 20;
  private static final long PAUSE_NANOS = 2_000_000;

  private record Span(long from, long to) {
    boolean overlaps(Span other) {
      return from < other.to && other.from < to;
    }

    double millis() {
      return (to - from) / 1e6;
    }
  }

  private final Postgres server;
  private final String settings;
  private final int httpPort = Scratch.port();

  ScrapeDelay(Postgres server, String settings) {
    this.server = server;
    this.settings = settings;
  }

  void run() {
    try (Pooler node = new Pooler(ini()).untuned().start()) {
      List<Wire> clients =
          IntStream.range(0, POOLS).mapToObj(n -> Wire.open(node, "d" + n)).toList();
      clients.forEach(client -> client.value("select 1"));
      try (Wire fresh = Wire.open(node, "fresh")) {
        Map<String, Runnable> probes = new LinkedHashMap<>();
        probes.put("a query", () -> clients.get(0).value("select 1"));
        probes.put("a query that opens a server connection", () -> fresh.value("select 1"));
        probes.put("/healthz", () -> get("/healthz"));
        IntStream.range(0, WARM_UPS).forEach(round -> get("/metrics"));
        System.out.printf(
            "A scrape with %,d database entries and %,d pools: %,d KiB%n",
            DATABASES, POOLS, get("/metrics") / 1024);
        probes.forEach(this::measure);
      }
      clients.forEach(Wire::close);
    }
  }

  private String ini() {
    String entry = server.entry("postgres");
    return settings
        + "default_pool_size = 1\n[pgfleet]\nhttp_listen = 127.0.0.1:"
        + httpPort
        + "\n[databases]\nfresh = "
        + entry
        + " server_lifetime=0.001 pool_size=100\n"
        + IntStream.range(0, DATABASES)
            .mapToObj(n -> "d" + n + " = " + entry + "\n")
            .collect(Collectors.joining());
  }

  private void measure(String what, Runnable probe) {
    IntStream.range(0, 200).forEach(round -> probe.run());
    AtomicBoolean over = new AtomicBoolean();
    CompletableFuture<List<Span>> answers =
        Unchecked.async(
            () -> {
              List<Span> spans = new ArrayList<>();
              while (!over.get()) {
                spans.add(time(probe));
                LockSupport.parkNanos(PAUSE_NANOS);
              }
              return spans;
            });
    List<Span> scrapes = new ArrayList<>();
    List<Span> rests = new ArrayList<>();
    for (int round = 0; round < SCRAPES; round++) {
      Span scrape = time(() -> get("/metrics"));
      scrapes.add(scrape);
      rests.add(time(() -> Unchecked.run(() -> Thread.sleep((long) scrape.millis()))));
    }
    over.set(true);
    double[] during = slowest(answers.join(), scrapes);
    double[] between = slowest(answers.join(), rests);
    System.out.printf(
        "Slowest answer to %s during a scrape of %.0f ms: median %.1f ms, worst of %d %.1f;"
            + " between scrapes: %.1f and %.1f%n",
        what,
        scrapes.stream().mapToDouble(Span::millis).average().orElseThrow(),
        during[SCRAPES / 2],
        SCRAPES,
        during[SCRAPES - 1],
        between[SCRAPES / 2],
        between[SCRAPES - 1]);
  }

  /** The slowest answer in each window, in rising order. */
  private static double[] slowest(List<Span> answers, List<Span> windows) {
    return windows.stream()
        .mapToDouble(
            window ->
                answers.stream().filter(window::overlaps).mapToDouble(Span::millis).max().orElse(0))
        .sorted()
        .toArray();
  }

  private static Span time(Runnable work) {
    long from = System.nanoTime();
    work.run();
    return new Span(from, System.nanoTime());
  }

  /** Gives the body's length. */
  private long get(String path) {
    return Unchecked.get(
        () -> {
          URI uri = URI.create("http://127.0.0.1:" + httpPort + path);
          try (InputStream body = uri.toURL().openConnection(Proxy.NO_PROXY).getInputStream()) {
            return body.transferTo(OutputStream.nullOutputStream());
          }
        });
  }
}
