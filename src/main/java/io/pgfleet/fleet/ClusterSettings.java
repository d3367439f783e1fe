package io.pgfleet.fleet;

import io.pgfleet.common.Causes;
import io.pgfleet.config.Config;
import io.pgfleet.config.ConfigException;
import io.pgfleet.config.HostPort;
import io.pgfleet.config.Line;
import io.pgfleet.config.Settings;
import io.pgfleet.endpoint.Resolver;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.util.List;
import java.util.function.Supplier;
import java.util.stream.Collectors;

/** The cluster's settings, checked, and the members that {@code state_dir} remembers. */
public final class ClusterSettings {
  private static final int SHORTEST_SECRET = 32;

  final Seeds seeds;
  final InetSocketAddress listen;

  /** The text of {@link #listen}, by which the other nodes know this one. */
  final String address;

  /** The other address in {@code cluster_listen}, for a restart on this host; or an empty text. */
  final String spareAddress;

  final String cluster;
  final StateDir state;
  final Absences remembered;
  final boolean hasDefaultName;
  private final String secret;

  /**
   * Throws {@link ConfigException} for settings that cannot work. It may look a name up. It creates
   * no file, and so its result is not for joining.
   */
  public static ClusterSettings inspect(Config config, Resolver resolver, StateDir state) {
    return new ClusterSettings(
        config,
        resolver,
        state,
        0,
        () -> {
          LoopbackSecret.check();
          return "";
        });
  }

  /**
   * Does what {@link #inspect} does, and also generates the secret of a fleet on loopback that has
   * none.
   */
  public static ClusterSettings prepare(
      Config config, Resolver resolver, StateDir state, int addressIndex) {
    return new ClusterSettings(config, resolver, state, addressIndex, LoopbackSecret::readOrCreate);
  }

  private ClusterSettings(
      Config config,
      Resolver resolver,
      StateDir state,
      int addressIndex,
      Supplier<String> generated) {
    seeds = new Seeds(config, resolver);
    cluster = config.get(Settings.CLUSTER_NAME);
    String given = secret(config);
    this.state = state;
    remembered = state.members();
    hasDefaultName = config.get(Settings.NODE_NAME).isEmpty();
    List<InetSocketAddress> places =
        config.get(Settings.CLUSTER_LISTEN).stream().map(place -> resolve(config, place)).toList();
    listen = places.get(addressIndex);
    address = Seeds.text(listen);
    spareAddress = places.size() == 1 ? "" : Seeds.text(places.get(1 - addressIndex));
    if (given.isEmpty()
        && !places.stream().allMatch(place -> place.getAddress().isLoopbackAddress())) {
      throw config.error(
          Settings.CLUSTER_LISTEN,
          "cluster_secret or cluster_secret_file is required unless cluster_listen is loopback");
    }
    secret = given.isEmpty() ? generated.get() : given;
  }

  private InetSocketAddress resolve(Config config, HostPort place) {
    InetSocketAddress found =
        seeds.addresses(place).join().stream()
            .findFirst()
            .orElseThrow(
                () ->
                    config.error(
                        Settings.CLUSTER_LISTEN,
                        "cluster_listen: \"" + place.host() + "\" has no address"));
    if (found.getAddress().isAnyLocalAddress()) {
      throw config.error(
          Settings.CLUSTER_LISTEN,
          "cluster_listen must be an address at which the other nodes reach this one");
    }
    return found;
  }

  /** Throws {@link ConfigException} for a secret that cannot be used. It needs no network. */
  public static void checkSecret(Config config) {
    secret(config);
  }

  private static String secret(Config config) {
    String file = config.get(Settings.CLUSTER_SECRET_FILE);
    String inline = config.get(Settings.CLUSTER_SECRET);
    if (!file.isEmpty() && !inline.isEmpty()) {
      throw config.error(
          Settings.CLUSTER_SECRET_FILE, "set cluster_secret or cluster_secret_file, not both");
    }
    String secret =
        file.isEmpty()
            ? inline
            : Line.readAll(file, "", config.place(Settings.CLUSTER_SECRET_FILE)).stream()
                .map(Line::text)
                .collect(Collectors.joining());
    if (secret.length() < SHORTEST_SECRET && !(file + inline).isEmpty()) {
      throw config.error(
          file.isEmpty() ? Settings.CLUSTER_SECRET : Settings.CLUSTER_SECRET_FILE,
          "the cluster's secret must have " + SHORTEST_SECRET + " characters or more");
    }
    return secret;
  }

  /** Throws {@link ConfigException} unless both ports are free. */
  public void checkPorts() {
    for (int port : List.of(listen.getPort(), listen.getPort() + 1)) {
      InetSocketAddress place = new InetSocketAddress(listen.getAddress(), port);
      try (ServerSocket socket = new ServerSocket()) {
        socket.setReuseAddress(true);
        socket.bind(place);
      } catch (IOException e) {
        throw new ConfigException(
            "cluster_listen: cannot listen on " + Seeds.text(place) + ": " + Causes.of(e));
      }
    }
  }

  /** Derives the cluster's certificate from the secret, which is slow. */
  ClusterCertificate identity() {
    return ClusterCertificate.derive(secret, cluster);
  }
}
