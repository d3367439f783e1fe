package io.pgfleet.stats;

import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.LongAdder;
import org.jspecify.annotations.Nullable;

/** One statement's limit on this node, with what it has counted. Any thread may use it. */
public final class QueryLimit {
  /**
   * What an operator has ordered.
   *
   * @param expiresMillis when the limit ends by itself, since the epoch; 0 if it never does
   */
  public record Terms(int maxRunning, long expiresMillis, String author) {}

  public final QueryId id;
  private final AtomicInteger running = new AtomicInteger();
  private final LongAdder refused = new LongAdder();
  private volatile Terms terms;
  private volatile @Nullable String query;

  QueryLimit(QueryId id, Terms terms) {
    this.id = id;
    this.terms = terms;
  }

  public Terms terms() {
    return terms;
  }

  void change(Terms next) {
    terms = next;
  }

  /** Returns the statement's shape, or null if this node has not seen the statement. */
  public @Nullable String query() {
    return query;
  }

  public void describe(@Nullable String text) {
    query = text;
  }

  public int running() {
    return running.get();
  }

  public long refused() {
    return refused.sum();
  }

  /** Counts an execution in if there is room, and otherwise counts a refusal. */
  public boolean tryEnter() {
    int most = terms.maxRunning;
    boolean entered = running.getAndUpdate(count -> count < most ? count + 1 : count) < most;
    refused.add(entered ? 0 : 1);
    return entered;
  }

  /** Counts in an execution that began before the limit. */
  public void enter() {
    running.incrementAndGet();
  }

  public void leave() {
    running.decrementAndGet();
  }
}
