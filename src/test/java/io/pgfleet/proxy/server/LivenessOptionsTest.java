package io.pgfleet.proxy.server;

import static org.assertj.core.api.Assertions.assertThat;

import io.pgfleet.endpoint.Address;
import io.pgfleet.wire.ErrorOrNotice;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class LivenessOptionsTest {
  private static final Address OLD = new Address("/old", null, 5432, false);
  private static final Address NEW = new Address("/new", null, 5432, false);

  private final LivenessOptions options = new LivenessOptions();

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          42704 | unrecognized configuration parameter "client_connection_check_interval" | client_connection_check_interval
          22023 | invalid value for parameter "tcp_user_timeout": 6000 | tcp_user_timeout
          08P01 | unsupported startup parameter: tcp_keepalives_idle   | tcp_keepalives_idle
          0A000 | Feature not supported                                | client_connection_check_interval
          22023 | invalid value for parameter "TimeZone": "Mars"       | none
          53300 | too many connections                                 | none
          """)
  void onlyWhatWasRefusedIsDropped(String code, String message, String dropped) {
    Map<String, String> all = options.of(OLD);
    assertThat(LivenessOptions.after(ErrorOrNotice.of("FATAL", code, message), all).keySet())
        .containsExactlyInAnyOrderElementsOf(
            all.keySet().stream().filter(name -> !name.equals(dropped)).toList());
  }

  @Test
  void aRefusalIsRememberedForItsServerAlone() {
    options.accepted(OLD, Map.of());
    assertThat(options.of(OLD)).isEmpty();
    assertThat(options.of(NEW)).hasSize(5);
    options.expire();
    assertThat(options.of(OLD)).hasSize(5);
  }
}
