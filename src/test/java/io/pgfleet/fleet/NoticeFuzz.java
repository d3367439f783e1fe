package io.pgfleet.fleet;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.pgfleet.config.HostPort;

/** What a node hears from another is passed over, or means the same when it is written again. */
public final class NoticeFuzz {
  private NoticeFuzz() {}

  public static void fuzzerTestOneInput(byte[] input) {
    Notice notice = Notice.decode(new String(input, UTF_8));
    if (notice != null) {
      assertThat(Notice.decode(notice.encode()))
          .extracting(Notice::claims)
          .isEqualTo(notice.claims());
      Roster roster = new Roster();
      roster.hear(notice, 0);
      roster.age(Roster.SILENCE_NANOS + 1);
      roster.lost().forEach(HostPort::parse);
      assertThat(notice.claims())
          .allSatisfy(
              claim ->
                  assertThat(claim.wants())
                      .allMatch(want -> want.demand() >= 0 && want.held() >= 0));
    }
  }
}
