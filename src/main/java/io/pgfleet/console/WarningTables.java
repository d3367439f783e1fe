package io.pgfleet.console;

import io.pgfleet.proxy.Proxy;
import io.pgfleet.proxy.client.OldPasswordLogins;
import io.pgfleet.tls.CertificateExpiry;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;

/** The tables of what will need attention: lasting faults, certificates and old passwords. */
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
    TableLayout<Map.Entry<OldPasswordLogins.Caller, OldPasswordLogins.Logins>> oldPasswords =
        new TableLayout<Map.Entry<OldPasswordLogins.Caller, OldPasswordLogins.Logins>>()
            .text("user", row -> row.getKey().user())
            .text("database", row -> row.getKey().database())
            .text("application_name", row -> row.getKey().application())
            .text("addr", row -> row.getKey().address())
            .int8("logins", row -> row.getValue().count())
            .text("last_login", row -> SocketTables.time(row.getValue().lastMillis()))
            .text("expires", row -> SocketTables.time(row.getKey().expiresMillis()));
    return List.of(
        Table.offLoop("OLD_PASSWORDS", oldPasswords, () -> proxy.oldPasswordLogins.rows())
            .inFleet(FleetForm.LISTED),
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
