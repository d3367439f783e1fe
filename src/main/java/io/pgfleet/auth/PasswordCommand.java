package io.pgfleet.auth;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.pgfleet.common.Causes;
import io.pgfleet.config.Config;
import io.pgfleet.config.ConfigException;
import io.pgfleet.config.HostPort;
import io.pgfleet.config.Settings;
import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import org.apache.commons.lang3.StringUtils;
import org.jspecify.annotations.Nullable;

/**
 * Runs {@code server_password_command} for one server login. Anything that the command prints may
 * be a secret, so an error says only how the command ended.
 */
public record PasswordCommand(String text, String host, int port, String user, String database) {
  private static final long MAX_SECONDS = 10;

  /** This fits in a pipe's buffer, so the command can exit before its output is read. */
  private static final int MAX_BYTES = 32 << 10;

  /** Returns null if {@code server_password_command} is not set. */
  public static @Nullable PasswordCommand of(
      Config config, String host, int port, String user, String database) {
    String text = config.get(Settings.SERVER_PASSWORD_COMMAND);
    return text.isEmpty() ? null : new PasswordCommand(text, host, port, user, database);
  }

  /**
   * Runs the command and blocks until it ends. Returns null if it prints nothing, and throws {@link
   * ConfigException} if it fails.
   */
  public @Nullable PlainSecret run() {
    ProcessBuilder builder =
        new ProcessBuilder("/bin/sh", "-c", text)
            .redirectInput(new File("/dev/null"))
            .redirectError(ProcessBuilder.Redirect.DISCARD);
    builder
        .environment()
        .putAll(
            Map.of(
                "PGHOST",
                host,
                "PGPORT",
                String.valueOf(port),
                "PGUSER",
                user,
                "PGDATABASE",
                database));
    Process process;
    try {
      process = builder.start();
    } catch (IOException e) {
      throw failed("it cannot be started: " + Causes.root(e));
    }
    try (InputStream output = process.getInputStream()) {
      if (!process.waitFor(MAX_SECONDS, TimeUnit.SECONDS)) {
        List<ProcessHandle> children = process.descendants().toList();
        process.destroyForcibly();
        children.forEach(ProcessHandle::destroyForcibly);
        throw failed("it took more than " + MAX_SECONDS + " seconds");
      }
      if (process.exitValue() != 0) {
        throw failed("exit status " + process.exitValue());
      }
      // Read only what is available: a background child could keep the pipe open for ever.
      return password(output.readNBytes(Math.min(output.available(), MAX_BYTES + 1)));
    } catch (IOException e) {
      throw failed(Causes.root(e));
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      throw failed("it was interrupted");
    }
  }

  private static @Nullable PlainSecret password(byte[] output) {
    String line = StringUtils.stripEnd(new String(output, UTF_8), "\r\n");
    if (output.length > MAX_BYTES || StringUtils.containsAny(line, '\n', '\0')) {
      throw failed("it must print one line of at most " + MAX_BYTES + " bytes");
    }
    return line.isEmpty() ? null : new PlainSecret(line);
  }

  static ConfigException failed(String cause) {
    return new ConfigException(Settings.SERVER_PASSWORD_COMMAND + " gave no password: " + cause);
  }

  @Override
  public String toString() {
    return database + "/" + user + "@" + new HostPort(host, port);
  }
}
