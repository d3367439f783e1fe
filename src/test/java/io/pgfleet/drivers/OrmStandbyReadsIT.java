package io.pgfleet.drivers;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import com.zaxxer.hikari.HikariDataSource;
import io.pgfleet.fixture.Pooler;
import io.pgfleet.fixture.Replicas;
import io.pgfleet.fixture.Shell;
import io.pgfleet.fixture.Sql;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** Applications that wrap every read in a transaction get most of their reads from a standby. */
@Tag("drivers")
class OrmStandbyReadsIT {
  private static final int REQUESTS = 200;

  /** Both applications read four times in a request that browses, and once in one that buys. */
  private static final int READS = REQUESTS / 10 * (9 * 4 + 1);

  private static Replicas servers;
  private static Pooler node;

  @BeforeAll
  static void start() {
    servers = new Replicas(1, "grant all on schema public to public");
    node =
        Pooler.start(
            """
        [databases]
        app = %s standby_reads=consistent lazy_transactions=on
        [pgfleet]
        health_check_user = health
        health_check_interval = 0.1
        standby_wait = 1
        """
                .formatted(servers.entry()));
    await().until(() -> node.ask("select 1", "alice").equals("1") && standbyReads() > 0);
  }

  @AfterAll
  static void stop() {
    node.close();
    servers.close();
  }

  private static long standbyReads() {
    return Sql.sum(node.console("SHOW READS"), "standby");
  }

  private static void readsMostlyFromTheStandby(String name, Runnable application) {
    long before = standbyReads();
    application.run();
    long served = standbyReads() - before;
    System.out.printf("NOTE: %s: %d of %d reads on a standby%n", name, served, READS);
    assertThat(served).as(node.console("SHOW READS").toString()).isGreaterThan(READS / 2);
  }

  @Test
  void hibernate() {
    try (HikariDataSource source = node.hikari(2)) {
      readsMostlyFromTheStandby("Hibernate", () -> HibernateShop.run(source, REQUESTS));
    }
  }

  @Test
  void sqlAlchemy() {
    readsMostlyFromTheStandby(
        "SQLAlchemy",
        () ->
            Shell.run(
                    node.libpq("app", "alice"),
                    "",
                    "/usr/bin/python3",
                    "-B",
                    "src/test/resources/drivers/sqlalchemy_shop.py",
                    REQUESTS)
                .ok());
  }
}
