package io.pgfleet.console;

import io.pgfleet.endpoint.HealthResult;

/** How a server's last health check ended, and with which error if it failed. */
public record ServerCheck(HealthResult.State state, String error) {}
