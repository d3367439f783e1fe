package io.pgfleet.auth;

import io.netty.util.concurrent.DefaultThreadFactory;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.concurrent.ScheduledThreadPoolExecutor;

/** Holds one cached output of {@code server_password_command} for each server login. */
public final class CommandOutputs {
  private static final int MAX_LOGINS = 20_000;
  private static final int MAX_RUNNING = 4;

  /** Runs the commands. The queue is bounded because each login has at most one pending run. */
  private final ScheduledThreadPoolExecutor workers =
      new ScheduledThreadPoolExecutor(
          MAX_RUNNING, new DefaultThreadFactory("password-command", true));

  /** The map is in access order, so the first entry is the least recently used. */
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
