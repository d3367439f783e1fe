package io.pgfleet.node;

import static org.assertj.core.api.Assertions.assertThat;

import io.pgfleet.fixture.Pooler;
import io.pgfleet.fixture.Postgres;
import io.pgfleet.fixture.Shell;
import java.io.IOException;
import java.nio.file.Files;
import org.junit.jupiter.api.Test;

class PgBouncerIniIT {
  @Test
  void aFileThatPgBouncerServesIsServedAndItsSlipsAreNamed() throws IOException {
    String ini =
        """
        max_db_connections = -1
        unix_socket_mode = 777
        listen_backlog = -1
        tcp_socket_buffer = -1
        server_tls_ca_file = /missing
        [databases]
        app = server_lifetime=0 pool_size=1 min_pool_size=-1\s"""
            + Postgres.shared().entry(Postgres.shared().newDatabase())
            + "\n[pgbouncer]\npool_mode = transaction";
    try (Pooler node = Pooler.start(ini)) {
      assertThat(node.ask("select pg_backend_pid()", "alice"))
          .isEqualTo(node.ask("select pg_backend_pid()", "alice"));
      int mode =
          (Integer)
              Files.getAttribute(node.folder().resolve(".s.PGSQL." + node.port()), "unix:mode");
      assertThat(Integer.toOctalString(mode)).endsWith("1411");
      assertThat(node.log()).containsPattern("WARNING .*pgbouncer.ini:\\d+: .*write 0777");
      assertThat(node.warnings("RELOAD")).anyMatch(warning -> warning.contains("write 0777"));
      assertThat(Shell.run(Pooler.LAUNCHER, "check", node.ini()).ok())
          .contains("write 0777", "\"/missing\"", "PgBouncer forgets");
    }
  }
}
