package io.pgfleet.auth;

import io.pgfleet.config.Line;
import java.time.Duration;
import java.util.List;
import java.util.Map;

/**
 * The users that one generation carries.
 *
 * @param epochMillis when the generation was pushed
 * @param grace the {@code client_password_grace} that the generation had
 */
public record PushedUsers(Map<String, List<Line>> files, long epochMillis, Duration grace) {}
