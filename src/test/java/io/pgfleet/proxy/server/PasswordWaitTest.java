package io.pgfleet.proxy.server;

import static org.assertj.core.api.Assertions.assertThat;

import io.pgfleet.config.Config;
import io.pgfleet.config.IniFile;
import io.pgfleet.endpoint.Address;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class PasswordWaitTest {
  @ParameterizedTest
  @CsvSource({
    "log_format = json, false",
    "server_password_grace = 0, false",
    "server_password_grace = 300, true",
    "server_password_command = true, true",
    "cluster_listen = 127.0.0.1:5701, true"
  })
  void onlyANodeThatCanExpectANewPasswordWaits(String setting, boolean waits, @TempDir Path folder)
      throws IOException {
    String file = Files.writeString(folder.resolve("ini"), "[pgfleet]\n" + setting).toString();
    Address server = new Address("db", null, 5432, false);
    PasswordWait wait = new PasswordWait();
    wait.accepted(server);
    assertThat(wait.goesOn(server, Config.of(file, IniFile.read(file)), 0)).isEqualTo(waits);
  }
}
