package io.pgfleet.protocol;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.netty.buffer.Unpooled;
import io.pgfleet.sql.SessionStateKind;
import io.pgfleet.sql.SqlFindings;
import io.pgfleet.sql.SqlNames;
import io.pgfleet.sql.SqlScan;
import java.util.Set;

/**
 * What a scan of {@code connect_query} found.
 *
 * @param settings the names of the custom settings that it changes
 * @param onlySets whether it does nothing but change settings that the node can give again
 */
public record ConnectQuery(Set<String> settings, boolean onlySets) {
  public static ConnectQuery of(String sql) {
    byte[] text = sql.getBytes(UTF_8);
    SqlFindings findings = new SqlScan().scan(Unpooled.wrappedBuffer(text), 0, text.length, false);
    long setConfig = SqlNames.hash("set_config");
    return new ConnectQuery(
        findings.settings(),
        Set.of(SessionStateKind.SET).containsAll(findings.suspects())
            && !findings.hidesSettings()
            && findings.names() == null
            && SqlNames.of(text, text.length, false)
                .entries()
                .filter(
                    entry ->
                        (entry & (SqlNames.REQUIRED_FUNCTION | SqlNames.REQUIRED_RELATION)) != 0)
                .allMatch(entry -> (entry & ~SqlNames.FLAGS) == setConfig));
  }
}
