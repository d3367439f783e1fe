package io.pgfleet.pool;

import io.pgfleet.config.Settings;
import io.pgfleet.config.Target;
import io.pgfleet.endpoint.Address;
import io.pgfleet.endpoint.UsableAddresses;
import io.pgfleet.wire.ErrorOrNotice;
import java.util.Collection;
import java.util.List;
import java.util.concurrent.TimeUnit;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Decides which addresses a pool's {@link Route} may use: by DNS, by role and by failed logins. */
final class AddressSelector {
  private static final Logger LOG = LoggerFactory.getLogger(AddressSelector.class);
  private static final long MIN_RETRY_NANOS = TimeUnit.MILLISECONDS.toNanos(100);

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
    UsableAddresses selection = pools.select(pool);
    List<Address> addresses = selection.usable();
    if (!selection.unfit().isEmpty()) {
      slots.stream()
          .filter(slot -> selection.unfit().contains(slot.address.toString()))
          .forEach(slot -> slot.misplace(CloseReason.SERVER_ROLE_CHANGED.closeCause()));
    }
    if (addresses == null) {
      route.follow(List.of(), now);
      return;
    }
    if (route.follow(addresses, now)) {
      slots.stream()
          .filter(slot -> !route.leadsTo(slot.endpoint))
          .forEach(slot -> slot.misplace(CloseReason.DATABASE_CHANGED.closeCause()));
      pool.failure = null;
      pool.scheduler.sweep();
      pool.settings().database().values().get(Settings.HOST).stream()
          .filter(pools.endpoints::isUnknown)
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
      CloseReason reason =
          pool.isOfStandby() ? CloseReason.SERVER_ROLE_CHANGED : CloseReason.PRIMARY_CHANGED;
      slots.stream()
          .filter(
              slot -> !route.leadsTo(slot.endpoint) && pool.settings().sameLogin(slot.poolSettings))
          .forEach(slot -> slot.severSoon(reason.closeCause()));
    }
    if (addresses.isEmpty()
        && !pool.isOfStandby()
        && pool.queued() > 0
        && pool.failure(now) == null
        && !pool.lendingStopped) {
      fail("server DNS lookup failed", now + retryNanos());
    }
  }

  void loginSucceeded(PoolEndpoint endpoint) {
    endpoint.failing = false;
    pool.failure = null;
  }

  /** Sets the address aside for a while, and says whether that leaves the pool failing. */
  boolean loginFailed(PoolEndpoint endpoint, CloseCause why, boolean refused, long now) {
    endpoint.failing = true;
    // While no server has the wanted role, clients wait for one.
    boolean waits =
        !refused
            && (pool.settings().target() != Target.ANY || pool.expectsRestart(now))
            && !pool.isOfStandby();
    endpoint.retryAt = now + (waits ? MIN_RETRY_NANOS : retryNanos());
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
            ErrorOrNotice.fatal(
                "server login has been failing, cached error: " + cause + " (server_login_retry)"),
            until);
  }

  /** A floor keeps a setting of zero from becoming a busy loop. */
  private long retryNanos() {
    return Math.max(
        MIN_RETRY_NANOS, pool.settings().config().get(Settings.SERVER_LOGIN_RETRY).toNanos());
  }
}
