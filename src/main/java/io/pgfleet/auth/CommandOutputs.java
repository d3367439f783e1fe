package io.pgfleet.auth;

import io.netty.util.concurrent.DefaultThreadFactory;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.concurrent.ScheduledThreadPoolExecutor;

/** A node's outputs of {@code server_password_command}, one for each login. */
public final class CommandOutputs {
  private static final int MAX_LOGINS = 20_000;
  private static final int MAX_RUNNING = 4;

  /** Its queue holds at most one run for each login. */
  private final ScheduledThreadPoolExecutor workers =
      new ScheduledThreadPoolExecutor(
          MAX_RUNNING, new DefaultThreadFactory("password-command", true));

  /** The least recently used comes first. */
  private final Map<PasswordCommand, CommandOutput> outputs = new LinkedHashMap<>(16, 0.75f, true);

  synchronized CommandOutput of(PasswordCommand command) {
    CommandOutput output =
        outputs.computeIfAbsent(command, absent -> new CommandOutput(absent, workers));
    if (outputs.size() > MAX_LOGINS) {
      outputs.remove(outputs.keySet().iterator().next());
    }
    return output;
  }
}
