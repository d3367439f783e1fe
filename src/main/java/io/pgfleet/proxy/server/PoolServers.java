package io.pgfleet.proxy.server;

import io.pgfleet.auth.AuthRules;
import io.pgfleet.auth.Credentials;
import io.pgfleet.auth.PasswordAttempts;
import io.pgfleet.auth.PasswordCommand;
import io.pgfleet.auth.Secret;
import io.pgfleet.catalog.CatalogWatch;
import io.pgfleet.config.Config;
import io.pgfleet.config.Database;
import io.pgfleet.endpoint.Address;
import io.pgfleet.pool.ConnectionFactory;
import io.pgfleet.pool.Pool;
import io.pgfleet.pool.PoolSettings;
import io.pgfleet.pool.Slot;
import io.pgfleet.protocol.RelaySettings;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** What is known of one pool's servers: how to log in, and what they tell a new session. */
public final class PoolServers implements ConnectionFactory {

  private record Cached(PoolSettings settings, RelaySettings relay, ReadSettings reads) {}

  /** For this long after a scrub has failed, as for a revoked function, DISCARD ALL is used. */
  private static final long SCRUB_RETRY_NANOS = TimeUnit.MINUTES.toNanos(1);

  public final Credentials credentials;
  public final DefaultIsolation isolation = new DefaultIsolation();
  public final LoginParametersCache loginParameters;

  final PasswordWait passwordWait = new PasswordWait();
  private final ServerContext proxy;
  private final Pool.Key key;

  /** The catalog of the server that the pool last connected to. Standby pools share it. */
  private final AtomicReference<@Nullable CatalogWatch> catalog;

  private volatile long scrubsFailUntil;
  private volatile @Nullable Cached cached;
  private @Nullable ServerHolder listener;

  public PoolServers(ServerContext proxy, Pool.Key key) {
    this(proxy, key, new Credentials(), new AtomicReference<>());
  }

  private PoolServers(
      ServerContext proxy,
      Pool.Key key,
      Credentials credentials,
      AtomicReference<@Nullable CatalogWatch> catalog) {
    this.catalog = catalog;
    this.credentials = credentials;
    this.proxy = proxy;
    loginParameters = new LoginParametersCache(proxy::nanoTime);
    scrubsFailUntil = proxy.nanoTime();
    this.key = key;
  }

  public static PoolServers of(Pool pool) {
    return (PoolServers) pool.connectionFactory();
  }

  @Override
  public Slot create(Slot.OpenRequest order) {
    return new ServerConnection(proxy, order);
  }

  @Override
  public ConnectionFactory forStandby() {
    return new PoolServers(proxy, key, credentials, catalog);
  }

  @Override
  public void forget() {
    loginParameters.forget();
    proxy.liveness.expire();
  }

  /** Returns the pool's catalog, or null until the pool has had a connection. */
  public @Nullable CatalogWatch catalog() {
    return catalog.get();
  }

  void useCatalog(CatalogWatch watch) {
    catalog.set(watch);
  }

  boolean scrubsFail(long now) {
    return now - scrubsFailUntil < 0;
  }

  void scrubFailed(long now) {
    scrubsFailUntil = now + SCRUB_RETRY_NANOS;
  }

  /** The secrets for one login under these settings. */
  PasswordAttempts passwords(Pool pool, PoolSettings poolSettings, Address address) {
    Database database = poolSettings.database();
    String user = key.user();
    Secret inline = AuthRules.inEntry(database, user);
    Config config = proxy.config();
    return new PasswordAttempts(
            () -> credentials.best(configured(pool.settings(), poolSettings)),
            () -> {
              Secret old = proxy.loaded().access().replaced(inline != null ? database : null, user);
              return old == null ? null : credentials.best(old);
            })
        .withCommand(
            proxy.passwords,
            inline != null
                ? null
                : PasswordCommand.of(
                    config, address.host(), address.port(), user, database.serverName()),
            config);
  }

  /** A login that began before a reload takes the new password, if that is for the same server. */
  private @Nullable Secret configured(PoolSettings now, PoolSettings ordered) {
    Secret inline =
        AuthRules.inEntry((now.sameLogin(ordered) ? now : ordered).database(), key.user());
    return inline != null ? inline : proxy.loaded().access().secret(key.user());
  }

  public RelaySettings relaySettings(PoolSettings poolSettings) {
    return cached(poolSettings).relay;
  }

  public static ReadSettings readSettings(Pool pool) {
    return of(pool).cached(pool.settings()).reads;
  }

  @SuppressWarnings(
      "ReferenceEquality") // On the query path; equal settings are rarely another object.
  private Cached cached(PoolSettings poolSettings) {
    Cached known = cached;
    if (known == null || known.settings != poolSettings) {
      known =
          new Cached(
              poolSettings,
              RelaySettings.of(
                  poolSettings.config(),
                  poolSettings.mode(),
                  poolSettings.sessionState(),
                  poolSettings.target()),
              ReadSettings.of(poolSettings));
      cached = known;
    }
    return known;
  }

  /** The holder of the pool's one listening connection, which is made when it is first needed. */
  public synchronized ServerHolder listener(Supplier<ServerHolder> create) {
    if (listener == null) {
      listener = create.get();
    }
    return listener;
  }
}
