package io.pgfleet.budget;

/** A server's {@code max_connections}, and how many of them ordinary roles cannot have. */
public record ServerLimits(int maxConnections, int reserved) {}
