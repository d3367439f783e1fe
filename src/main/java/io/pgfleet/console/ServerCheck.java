package io.pgfleet.console;

import io.pgfleet.endpoint.Finding;

/** How a server's last health check ended, and with which error if it failed. */
public record ServerCheck(Finding.State state, String error) {}
