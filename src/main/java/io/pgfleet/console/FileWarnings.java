package io.pgfleet.console;

import io.pgfleet.fleet.Fact;
import io.pgfleet.fleet.Fleet;
import io.pgfleet.fleet.JsonViews;
import io.pgfleet.fleet.Member;
import io.pgfleet.proxy.Proxy;
import io.pgfleet.tls.CertificateExpiry;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.Supplier;

/**
 * Finds what is wrong with the files that a node uses.
 *
 * @param watchFailures why files that {@code watch_files} has seen change are not in effect
 */
public record FileWarnings(
    Fleet fleet, Proxy proxy, NodeConfig nodeConfig, Supplier<List<String>> watchFailures) {
  /** For each setting whose file differs from this node's, returns the nodes on which it does. */
  Map<String, List<String>> drift() {
    Map<String, Long> own = nodeConfig.fileDigests();
    Map<String, List<String>> drift = new TreeMap<>();
    for (Member member : fleet.heardMembers()) {
      JsonViews.numbers(Fact.FILE_DIGESTS.of(member))
          .forEach(
              (file, digest) -> {
                if (!own.getOrDefault(file, digest).equals(digest)) {
                  drift.computeIfAbsent(file, absent -> new ArrayList<>()).add(member.name());
                }
              });
    }
    return drift;
  }

  List<String> expiringCertificates() {
    return CertificateExpiry.warnings(proxy.loaded().certificates());
  }
}
