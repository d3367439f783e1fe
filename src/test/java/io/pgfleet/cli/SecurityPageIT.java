package io.pgfleet.cli;

import io.pgfleet.fixture.Pooler;
import io.pgfleet.fixture.Postgres;
import io.pgfleet.fixture.Scratch;
import io.pgfleet.fixture.Shell;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;
import org.junit.jupiter.api.Test;

/** Runs the blocks of the security page as they are written, on loopback. */
class SecurityPageIT {
  private final Path folder = Scratch.folder();

  /** The block that holds this text. */
  private static String block(String text) throws IOException {
    return Pattern.compile("(?s)```\\w*\n(.*?) *```")
        .matcher(
            Files.readString(Path.of("docs/security.md"))
                + Files.readString(Path.of("docs/install.md")))
        .results()
        .map(found -> found.group(1).replaceAll("(?m)^   ", ""))
        .filter(block -> block.contains(text))
        .findFirst()
        .orElseThrow()
        .replace("/usr/share/doc/pgfleet", Path.of("").toAbsolutePath().toString());
  }

  private void run(Map<String, String> environment, String script) {
    Shell.run(environment, "", "sh", "-ec", "cd " + folder + "\n" + script).ok();
  }

  @Test
  void itsCertificatesPassVerifyFullAndItsLookupFindsUsers() throws IOException {
    Shell.require("openssl");
    Shell.require("psql");
    run(Map.of(), block("issue node"));
    try (Postgres server = Postgres.create("ssl = on")) {
      for (String file : List.of("server.crt", "server.key")) {
        server.install(file, Files.readString(folder.resolve(file)));
      }
      String database = server.start().newDatabase();
      run(server.libpq("postgres", "postgres"), block("CREATE ROLE pgfleet"));
      String ini =
          (block("client_tls_sslmode = require") + block("auth_dbname"))
              .replace("app = host=db1", "app = " + server.entry(database))
              .replace("host=db1", "host=localhost port=" + server.port())
              .replaceAll("\\w+\\.(crt|key)", folder + "/$0");
      try (Pooler node = new Pooler(ini)) {
        node.write("users", block("\"pgfleet\" \""));
        node.start();
        for (String host : List.of("pool.example.com", "localhost", "127.0.0.1", "10.0.0.2")) {
          // libpq checks the certificate against host, and dials only hostaddr.
          String connect =
              block("channel_binding")
                  .replace("host=pool.example.com", "host=" + host + " hostaddr=127.0.0.1")
                  .replace("6432", String.valueOf(node.port()))
                  .replace("user=app", "user=alice");
          run(node.libpq("app", "alice"), connect.strip() + " -Xc 'select 1'");
        }
      }
    }
  }
}
