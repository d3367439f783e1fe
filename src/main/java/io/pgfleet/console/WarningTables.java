package io.pgfleet.console;

import io.pgfleet.proxy.Proxy;
import io.pgfleet.tls.CertificateExpiry;
import java.util.ArrayList;
import java.util.List;

/** The tables of lasting faults and of certificates, which {@code pgfleet status} reads. */
record WarningTables(Proxy proxy, FileWarnings files) {
  private record Warning(String kind, String detail) {}

  List<Table> all() {
    TableLayout<Warning> layout =
        new TableLayout<Warning>().text("kind", Warning::kind).text("detail", Warning::detail);
    TableLayout<CertificateExpiry> certificates =
        new TableLayout<CertificateExpiry>()
            .text("setting", CertificateExpiry::setting)
            .text("subject", CertificateExpiry::subject)
            .text("serial", CertificateExpiry::serial)
            .text("expires", each -> SocketTables.time(each.time().toEpochMilli()))
            .int4("days_left", CertificateExpiry::daysLeft)
            .unseen("epoch", each -> each.time().getEpochSecond());
    return List.of(
        Table.of("WARNINGS", layout, this::warnings).inFleet(FleetForm.LISTED),
        Table.of("CERTIFICATES", certificates, () -> proxy.loaded().certificates())
            .inFleet(FleetForm.LISTED));
  }

  private List<Warning> warnings() {
    List<Warning> warnings = new ArrayList<>();
    files
        .drift()
        .forEach(
            (file, nodes) ->
                warnings.add(
                    new Warning(
                        "drift",
                        "the content of "
                            + file
                            + " differs from that on "
                            + String.join(", ", nodes))));
    files
        .watchFailures()
        .get()
        .forEach(failure -> warnings.add(new Warning("watch_files", failure)));
    files
        .expiringCertificates()
        .forEach(expiry -> warnings.add(new Warning("certificate", expiry)));
    return warnings;
  }
}
