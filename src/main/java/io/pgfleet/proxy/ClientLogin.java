package io.pgfleet.proxy;

import static java.nio.charset.StandardCharsets.US_ASCII;
import static java.util.Objects.requireNonNullElse;

import com.sun.security.auth.module.UnixSystem;
import io.netty.buffer.ByteBufUtil;
import io.netty.channel.unix.PeerCredentials;
import io.pgfleet.auth.Caller;
import io.pgfleet.auth.Method;
import io.pgfleet.auth.Secret;
import io.pgfleet.auth.Step;
import io.pgfleet.config.AuthType;
import io.pgfleet.config.Config;
import io.pgfleet.config.Database;
import io.pgfleet.config.Settings;
import io.pgfleet.pool.Pool;
import io.pgfleet.pool.Pools;
import io.pgfleet.tls.Handshake;
import io.pgfleet.wire.Backend;
import io.pgfleet.wire.Frames;
import io.pgfleet.wire.Frontend;
import io.pgfleet.wire.Message;
import io.pgfleet.wire.ProtocolException;
import io.pgfleet.wire.Report;
import java.net.InetSocketAddress;
import java.security.cert.X509Certificate;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.RejectedExecutionException;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** The phase in which a client proves who it is, and is then let into a pool or the console. */
final class ClientLogin implements Phase {
  /** PostgreSQL's own limit on a password, which leaves room for cloud tokens. */
  private static final int MOST_ANSWER_BYTES = 65_540;

  private static final String NO_MEMORY =
      "no more connections allowed (" + Journal.OUT_OF_MEMORY + ")";

  private static final long OWN_UID = new UnixSystem().getUid();

  private final Guest guest;
  private final Setup setup;
  private final Greeting greeting;
  private final Caller caller;
  private final @Nullable Database database;
  private Step.@Nullable Ask asked;
  private Executor worker;
  private @Nullable Lookup lookup;

  /** The work that waits for a worker. A client that leaves takes it, and its password, away. */
  private volatile Supplier<Step> queued = ClientLogin::abandoned;

  ClientLogin(
      Guest guest, Setup setup, Greeting greeting, @Nullable X509Certificate ourCertificate) {
    this.guest = guest;
    this.setup = setup;
    this.greeting = greeting;
    database = setup.config().database(greeting.database());
    worker = guest.proxy().derivation;
    InetSocketAddress remote = guest.remote();
    Handshake handshake = guest.duplex.handshake();
    caller =
        new Caller(
            greeting.user(),
            greeting.database(),
            greeting.replication().equals("physical"),
            remote == null ? null : remote.getAddress(),
            name -> Sockets.isPeer(guest.duplex.channel, name),
            handshake == null ? Set.of() : handshake.peerNames(),
            ourCertificate);
  }

  void begin() {
    Config config = setup.config();
    if (config.get(Settings.LOG_CONNECTIONS)) {
      String tls = SocketView.tls(guest.duplex);
      Journal.LOG.info(
          "{} login attempt: db={} user={} tls={} replication={}",
          guest.label(),
          guest.database,
          guest.user,
          tls.isEmpty() ? "no" : tls,
          Map.of("none", "no", "logical", "database", "physical", "yes")
              .get(greeting.replication()));
    }
    String objection =
        guest.proxy().headcount().objection(config, database, guest.database, guest.user);
    Method method = setup.access().method(caller);
    if (isOwnUser()) {
      admit(null);
    } else if (objection != null) {
      guest.dismiss(objection);
    } else if (method == null) {
      guest.dismiss("no authentication method is found");
    } else if (method.type() == AuthType.ANY && database != null && database.forcedUser() == null) {
      guest.dismiss("auth_type=any requires forced user", Report.fatal("bouncer config error"));
    } else if (method.needsKnownUser()
        && !setup.access().users().contains(guest.user)
        && !guest.user.equals(Database.CONSOLE)
        && Lookup.isConfigured(config, database, guest.database)) {
      lookup =
          new Lookup(guest, config, database, (exists, secret) -> found(method, exists, secret));
      lookup.begin();
    } else {
      worker = method.type() == AuthType.LDAP ? guest.proxy().directory : worker;
      challenge(
          method,
          setup.access().users().contains(guest.user)
              || (isConsole() && guest.user.equals(Database.CONSOLE)),
          setup.access().secret(guest.user));
    }
  }

  private static Step abandoned() {
    return new Step.Refuse("client unexpected eof");
  }

  private boolean isConsole() {
    return guest.database.equals(Database.CONSOLE);
  }

  /**
   * Whether this is {@code pgbouncer} on the console, from our own system user over a Unix socket.
   */
  private boolean isOwnUser() {
    PeerCredentials peer =
        isConsole() && guest.user.equals(Database.CONSOLE)
            ? Sockets.peer(guest.duplex.channel)
            : null;
    return peer != null && Integer.toUnsignedLong(peer.uid()) == OWN_UID;
  }

  private void found(Method method, boolean exists, @Nullable Secret secret) {
    lookup = null;
    if (secret != null) {
      setup.access().found(secret);
    }
    if (!exists && method.type() == AuthType.TRUST) {
      // With no password to get wrong, there is nothing to look like.
      guest.dismiss("no such user");
    } else {
      challenge(method, exists, secret);
    }
  }

  private void challenge(Method method, boolean exists, @Nullable Secret secret) {
    if (!exists && method.needsKnownUser()) {
      Journal.LOG.info("{} no such user: {}", guest.label(), guest.user);
    }
    step(setup.access().begin(method, caller, exists, secret));
  }

  private void step(Step step) {
    if (guest.isGone()) {
      return;
    }
    if (step instanceof Step.Ask ask) {
      asked = ask;
      Backend.authentication(guest.duplex.buffer(), ask.code(), ask.data());
      guest.duplex.flush();
      guest.duplex.deliver();
    } else if (step instanceof Step.Admit admit) {
      if (!admit.signature().isEmpty()) {
        Backend.authentication(
            guest.duplex.buffer(), Backend.AUTH_SASL_FINAL, admit.signature().getBytes(US_ASCII));
      }
      admit(admit.secret());
    } else if (step instanceof Step.Refuse refuse) {
      guest.dismiss(refuse.message());
    }
  }

  @Override
  public void readable() {
    Step.Ask ask = asked;
    Message message = ask == null ? null : Frames.take(guest.duplex.inbox(), MOST_ANSWER_BYTES);
    guest.duplex.read(ask != null || guest.duplex.inbox().readableBytes() < Guest.READ_AHEAD);
    if (ask == null || message == null) {
      return;
    }
    if (message.type() == Frontend.TERMINATE) {
      guest.dismiss("client close request", null);
      return;
    }
    if (message.type() != Frontend.PASSWORD) {
      throw new ProtocolException("expected a password message");
    }
    asked = null;
    byte[] answer = ByteBufUtil.getBytes(message.body());
    guest.hold(greeting.bytes() + answer.length);
    if (!ask.costly()) {
      step(ask.next().apply(answer));
      return;
    }
    queued = () -> ask.next().apply(answer);
    try {
      CompletableFuture.supplyAsync(() -> queued.get(), worker)
          .whenCompleteAsync(
              (next, failure) ->
                  step(failure == null ? next : new Step.Refuse("password authentication failed")),
              guest.listener);
    } catch (RejectedExecutionException e) {
      guest.dismiss("too many logins are waiting; try again");
    }
  }

  private void admit(@Nullable Secret secret) {
    Proxy proxy = guest.proxy();
    Config config = proxy.config();
    Database entry = config.database(guest.database);
    if (isConsole()) {
      ConsoleClient.admit(guest, isOwnUser(), greeting);
    } else if (entry == null) {
      guest.dismiss("no such database: " + guest.database);
    } else if (proxy.pools().switches().isDisabled(entry.name())) {
      guest.dismiss("database \"" + entry.name() + "\" is disabled");
    } else if (proxy.isClosing()) {
      guest.dismiss("pooler is shutting down");
    } else if (Capacity.isFull()) {
      guest.dismiss(Capacity.NO_SOCKETS);
    } else if (!guest.listener.memory.makeRoom()) {
      guest.dismiss(NO_MEMORY, Report.of("FATAL", "53200", NO_MEMORY));
    } else if (guest.takeSeat(entry, false)) {
      Pool pool = proxy.pools().enter(entry, requireNonNullElse(entry.forcedUser(), guest.user));
      if (pool == null) {
        guest.dismiss("too many pools: the limit is " + Pools.MOST_POOLS);
        return;
      }
      if (pool.key().user().equals(guest.user)) {
        Upstream.of(pool).credentials.learn(secret);
      }
      Client client = new Client(guest, config, pool, greeting);
      guest.enter(client);
      client.begin();
    }
  }

  @Override
  public void end() {
    queued = ClientLogin::abandoned;
    if (lookup != null) {
      lookup.abandon();
    }
  }

  @Override
  public @Nullable Runnable overdue(Timeouts.Cache timeouts, long now) {
    return guest.loginOverdue(timeouts, now);
  }

  @Override
  public SocketView view() {
    return guest.view("login");
  }
}
