package io.pgfleet.pool;

import io.pgfleet.config.Settings;
import io.pgfleet.config.Target;
import io.pgfleet.endpoint.Address;
import io.pgfleet.endpoint.Selection;
import io.pgfleet.wire.Report;
import java.util.Collection;
import java.util.List;
import java.util.concurrent.TimeUnit;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Decides which addresses a pool's {@link Route} may use: by DNS, by role and by failed logins. */
final class AddressSelector {
  private static final Logger LOG = LoggerFactory.getLogger(AddressSelector.class);
  private static final long LEAST_RETRY_NANOS = TimeUnit.MILLISECONDS.toNanos(100);

  private final Pool pool;
  private final Pools pools;
  private final Route route;

  AddressSelector(Pool pool, Pools pools, Route route) {
    this.pool = pool;
    this.pools = pools;
    this.route = route;
  }

  /** Takes the addresses that may be used now, and retires the connections to all others. */
  void follow(Collection<Slot> slots, long now) {
    Selection selection = pools.select(pool);
    List<Address> addresses = selection.usable();
    if (!selection.unfit().isEmpty()) {
      slots.stream()
          .filter(slot -> selection.unfit().contains(slot.address.toString()))
          .forEach(slot -> slot.misplace(CloseReason.SERVER_ROLE_CHANGED.closure()));
    }
    if (addresses == null) {
      route.follow(List.of(), now);
      return;
    }
    if (route.follow(addresses, now)) {
      slots.stream()
          .filter(slot -> !route.leadsTo(slot.berth))
          .forEach(slot -> slot.misplace(CloseReason.DATABASE_CHANGED.closure()));
      pool.failure = null;
      pool.scheduler.sweep();
      pool.rules().database().values().get(Settings.HOST).stream()
          .filter(pools::isUnknownHost)
          .forEach(
              host ->
                  LOG.warn(
                      "{}/{}@{} closing because: server DNS lookup failed",
                      pool.key().database(),
                      pool.key().user(),
                      host));
    }
    if (selection.severs()) {
      // The old primary may be frozen, and would neither answer its clients nor close.
      slots.stream()
          .filter(slot -> !route.leadsTo(slot.berth) && pool.rules().sameLogin(slot.rules))
          .forEach(
              slot ->
                  slot.severSoon(
                      (pool.isOfStandby()
                              ? CloseReason.SERVER_ROLE_CHANGED
                              : CloseReason.PRIMARY_CHANGED)
                          .closure()));
    }
    if (addresses.isEmpty()
        && !pool.isOfStandby()
        && pool.queued() > 0
        && pool.failure(now) == null
        && !pool.held) {
      fail("server DNS lookup failed", now + retryNanos());
    }
  }

  void loginSucceeded(Berth berth) {
    berth.failing = false;
    pool.failure = null;
  }

  /** Sets the address aside for a while, and says whether that leaves the pool failing. */
  boolean loginFailed(Berth berth, Closure why, boolean refused, long now) {
    berth.failing = true;
    // While no server has the wanted role, clients wait for one.
    boolean waits = !refused && pool.rules().target() != Target.ANY && !pool.isOfStandby();
    berth.retryAt = now + (waits ? LEAST_RETRY_NANOS : retryNanos());
    long retryAt = route.retryAt(now);
    if (retryAt == now || waits) {
      return false;
    }
    fail(why.error().message(), retryAt);
    return true;
  }

  private void fail(String cause, long until) {
    pool.failure =
        new Pool.Failure(
            Report.fatal(
                "server login has been failing, cached error: " + cause + " (server_login_retry)"),
            until);
  }

  /** A floor keeps a setting of zero from becoming a busy loop. */
  private long retryNanos() {
    return Math.max(
        LEAST_RETRY_NANOS, pool.rules().config().get(Settings.SERVER_LOGIN_RETRY).toNanos());
  }
}
