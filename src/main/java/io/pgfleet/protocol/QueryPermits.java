package io.pgfleet.protocol;

import io.pgfleet.stats.QueryLimit;
import io.pgfleet.stats.QueryLimits;
import io.pgfleet.stats.Shape;
import io.pgfleet.wire.ErrorOrNotice;
import java.util.List;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * One client's places under the limits of {@code FLEET LIMIT QUERY}. The client takes a place when
 * a limited statement arrives, even if it must then queue, and keeps the place until all its
 * requests are answered. A pipeline of one statement needs only one place, since its server runs
 * one execution at a time.
 */
public final class QueryPermits {
  private static final QueryLimits NO_LIMITS = new QueryLimits();

  private QueryLimits limits = NO_LIMITS;
  private List<QueryLimit> held = List.of();

  QueryPermits() {}

  public void obey(QueryLimits ofNode) {
    limits = ofNode;
  }

  boolean hasLimits() {
    return !limits.isEmpty();
  }

  /** Takes a place if the statement needs one, and returns the client's error if there is none. */
  @Nullable ErrorOrNotice admit(@Nullable Shape shape) {
    QueryLimit limit = lacking(shape);
    if (limit == null) {
      return null;
    } else if (limit.tryEnter()) {
      hold(limit);
      return null;
    }
    return ErrorOrNotice.error(
            "53400",
            "query %s is limited to %d at once by FLEET LIMIT QUERY"
                .formatted(limit.id, limit.terms().maxRunning()))
        .withDetail(
            "The statement has not run. SHOW FLEET LIMITS on the pooler's console says who set the limit, and until when.");
  }

  /**
   * Takes a place, even past the limit, for a statement that was running when the limit was set.
   */
  public void countRunning(@Nullable Shape shape) {
    QueryLimit limit = lacking(shape);
    if (limit != null) {
      limit.enter();
      hold(limit);
    }
  }

  /** Returns the statement's limit, unless it has none or the client has a place under it. */
  private @Nullable QueryLimit lacking(@Nullable Shape shape) {
    if (shape == null || limits.isEmpty()) {
      return null;
    }
    QueryLimit limit = limits.of(shape.id);
    if (limit != null && limit.query() == null) {
      limit.describe(shape.text());
    }
    return limit == null || held.contains(limit) ? null : limit;
  }

  private void hold(QueryLimit limit) {
    held = Stream.concat(held.stream(), Stream.of(limit)).toList();
  }

  public void release() {
    if (!held.isEmpty()) {
      held.forEach(QueryLimit::leave);
      held = List.of();
    }
  }
}
