package io.pgfleet.budget;

/** A server's {@code max_connections}, and how many of those slots ordinary roles cannot use. */
public record ServerLimits(int maxConnections, int reserved) {}
