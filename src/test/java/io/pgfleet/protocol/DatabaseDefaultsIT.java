package io.pgfleet.protocol;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.pgfleet.fixture.Pooler;
import io.pgfleet.fixture.Postgres;
import io.pgfleet.fixture.Wire;
import java.util.List;
import java.util.function.Function;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** What ALTER DATABASE and ALTER ROLE set reaches new clients, whose connections are pooled. */
class DatabaseDefaultsIT {
  private static final Postgres SERVER = Postgres.shared();

  @ParameterizedTest
  @CsvSource({"transaction, database %s", "session, role alice in database %s"})
  void aNewClientHasTheNewDefaults(String mode, String target) {
    String database = SERVER.newDatabase();
    SERVER.admin(database, "create table rows (n int); grant all on rows to public");
    try (Pooler node = Pooler.serving(database, "default_pool_size = 1\npool_mode = " + mode)) {
      Function<String, List<String>> newClient =
          sql -> {
            try (Wire client = Wire.open(node, "app")) {
              return client.query(sql);
            }
          };
      assertThat(newClient.apply("insert into rows values (1)")).contains("C INSERT 0 1");
      String alter = "alter " + target.formatted(database) + " set ";
      SERVER.admin(
          "postgres",
          alter + "default_transaction_read_only = on; " + alter + "timezone = 'Asia/Tokyo'");
      await().until(() -> newClient.apply("insert into rows values (1)").contains("E 25006"));
      assertThat(newClient.apply("show timezone")).contains("D Asia/Tokyo");
    }
  }

  @Test
  void aChangeThroughTheNodeHoldsAtOnce() {
    String database = SERVER.newDatabase();
    try (Pooler node = Pooler.serving(database, "");
        Wire old = Wire.open(node, "app")) {
      old.query("alter role alice in database " + database + " set work_mem = 99");
      try (Wire fresh = Wire.open(node, "app")) {
        assertThat(fresh.value("show work_mem")).isEqualTo("99kB");
      }
    }
  }
}
