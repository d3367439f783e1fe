package io.pgfleet.net;

import io.pgfleet.common.LogFields;
import io.pgfleet.endpoint.Address;
import io.pgfleet.pool.Pool;
import java.util.Map;
import java.util.function.Supplier;

/**
 * What a log line about a connection starts with.
 *
 * @param side {@code C} for a client, or {@code S} for a server
 */
public record ConnectionLabel(
    char side, long id, String database, String user, String address, Supplier<String> application)
    implements LogFields {
  public static ConnectionLabel ofServer(long id, Pool.Key pool, Address address) {
    String place = address.ip() == null ? "unix:" + address.port() : address.toString();
    return new ConnectionLabel('S', id, pool.database(), pool.user(), place, () -> "");
  }

  @Override
  public Map<String, String> fields() {
    return Map.of(
        "connection",
        name(),
        "database",
        database,
        "user",
        user,
        "addr",
        address,
        "application_name",
        application.get());
  }

  private String name() {
    return side + "-0x" + Long.toHexString(id);
  }

  @Override
  public String toString() {
    return name() + ": " + database + "/" + user + "@" + address;
  }
}
