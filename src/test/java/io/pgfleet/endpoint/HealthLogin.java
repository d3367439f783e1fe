package io.pgfleet.endpoint;

import io.netty.util.NetUtil;
import io.pgfleet.auth.Secret;
import io.pgfleet.config.Config;
import io.pgfleet.fixture.Endpoint;
import io.pgfleet.fixture.Postgres;
import io.pgfleet.node.OneLoop;

/** A health login to a database of its own on the shared server. */
public final class HealthLogin {
  private final Postgres server = Postgres.shared();
  private final String database = server.newDatabase();

  public Address address() {
    return new Address(
        server.host(),
        NetUtil.createInetAddressFromIpAddressString(server.host()),
        server.port(),
        false);
  }

  public HealthConnection.Login login() {
    Config config =
        OneLoop.config(
            server.entry(database),
            "health_check_dbname=" + database,
            "server_tls_sslmode=disable");
    return new HealthConnection.Login(config, "health", Secret.parse(Endpoint.password("health")));
  }

  /** The value of a query, in which {@code %s} stands for the database's name. */
  public String ask(String sql) {
    return server.admin("postgres", sql.formatted(database));
  }

  public String sessions() {
    return ask("select count(*) from pg_stat_activity where datname = '%s'");
  }
}
