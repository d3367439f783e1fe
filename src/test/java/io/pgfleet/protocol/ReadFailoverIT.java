package io.pgfleet.protocol;

import static org.assertj.core.api.Assertions.assertThat;

import io.pgfleet.fixture.Load;
import io.pgfleet.fixture.Pooler;
import io.pgfleet.fixture.Replicas;
import io.pgfleet.fixture.Sql;
import java.util.List;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Clients that only read do not notice that the primary has changed. */
class ReadFailoverIT {
  @ParameterizedTest
  @ValueSource(strings = {"stop", "crash"})
  void aFailoverGivesReadersNoError(String end) {
    try (Replicas servers =
            new Replicas(
                1,
                "create view here as select inet_server_port() port; grant all on here to public");
        Pooler node =
            Pooler.start(
                "[databases]\napp = "
                    + servers.entry()
                    + " pool_size=4 target_session_attrs=read-write\n[pgfleet]\nhealth_check_user = health");
        Load load = new Load()) {
      for (String mode : List.of("simple", "extended")) {
        load.add(
            8,
            () -> node.app("preferQueryMode", mode),
            connection -> Sql.value(connection, "select port from here"));
      }
      load.awaitRounds(1000);
      servers.primary.control(end);
      servers.standbys.get(0).control("promote");
      assertThat(load.awaitRounds(1000).errors()).isEmpty();
      assertThat(node.ask("select port from here", "alice"))
          .isEqualTo("" + servers.standbys.get(0).port());
    }
  }
}
