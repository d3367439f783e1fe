package io.pgfleet.pool;

import java.time.Duration;
import org.jspecify.annotations.Nullable;

/**
 * One standby of a database, for {@code SHOW FLEET ENDPOINTS}.
 *
 * @param reads those that it has served
 * @param allReads the database's plain reads, wherever they ran
 * @param objection why it gets none now, although it is meant to
 */
public record StandbyReport(
    @Nullable Duration lag, long reads, long allReads, @Nullable String objection) {}
