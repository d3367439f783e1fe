package io.pgfleet.protocol;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assertions.assertTimeoutPreemptively;

import io.netty.buffer.Unpooled;
import io.pgfleet.catalog.CatalogWatch;
import io.pgfleet.config.Config;
import io.pgfleet.config.PoolMode;
import io.pgfleet.config.SessionState;
import io.pgfleet.config.Target;
import io.pgfleet.memory.MemoryAccount;
import io.pgfleet.memory.MemoryHolder;
import io.pgfleet.parameters.LiteralSettings;
import io.pgfleet.parameters.Parameters;
import io.pgfleet.parameters.ServerParameters;
import io.pgfleet.sql.SqlFindings;
import io.pgfleet.sql.SqlScan;
import io.pgfleet.sql.StatementName;
import io.pgfleet.stats.Counters;
import java.time.Duration;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** No text makes the scan, or what follows it, take more than a few passes. */
class LinearScanTest {
  private static final Duration GENEROUS = Duration.ofSeconds(20);

  private static SqlFindings scan(String sql) {
    byte[] text = sql.getBytes(UTF_8);
    return new SqlScan().scan(Unpooled.wrappedBuffer(text), 0, text.length, false);
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "/* ",
        "$a$$",
        "(currval(",
        "currval(('a',",
        "set_config(",
        "do $$do ",
        "prepare p as;set timezone=a;"
      })
  void aMegabyteOfAnyOpeningIsScanned(String piece) {
    assertThat(
            assertTimeoutPreemptively(
                    GENEROUS, () -> scan(piece.repeat((1 << 20) / piece.length())))
                .bytes())
        .isLessThan(64 << 20);
  }

  @Test
  void namesWhoseHashesCollideAreBounded() {
    String sql =
        IntStream.range(0, 1 << 17)
            .mapToObj(
                n -> Integer.toBinaryString(n | 1 << 17).replace("0", "a!").replace("1", "`@"))
            .collect(Collectors.joining("\" = 1; set \"x.", "set \"x.", "\" = 1"));
    SqlFindings findings = assertTimeoutPreemptively(GENEROUS, () -> scan(sql));
    assertThat(findings.settings()).hasSize(1000);
    assertThat(findings.hidesSettings()).isTrue();
  }

  @Test
  void aChainOfExecutesIsWalkedOnce() {
    Config config = Config.of("test", List.of());
    RelaySettings settings =
        RelaySettings.of(config, PoolMode.TRANSACTION, SessionState.TRACK, Target.ANY);
    ProtocolState protocol =
        new ProtocolState(
            null,
            settings,
            new ServerParameters(config, settings.state()),
            new CatalogWatch(() -> {}, 0));
    protocol.link(
        new ClientSession(
            Parameters.NONE, Parameters.NONE, new MemoryHolder(MemoryAccount.NODE, null)),
        settings,
        new Counters());
    StatementKey key = StatementKey.of(new byte[0], new byte[2], null, null);
    for (int n = 0; n < 9000; n++) {
      protocol
          .session()
          .statements
          .put(
              new StatementName("s" + n),
              new ClientStatement(
                  key,
                  scan(n == 0 ? "deallocate x" : "execute s" + (n - 1)),
                  false,
                  LiteralSettings.DEFAULT));
    }
    SqlFindings unfolded =
        assertTimeoutPreemptively(
            GENEROUS, () -> protocol.placer().unfold(scan("execute s8999;".repeat(70_000))));
    assertThat(unfolded.commands()).hasSize(9000 + 70_000);
    protocol.session().end();
  }
}
