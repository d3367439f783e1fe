package io.pgfleet.auth;

import io.pgfleet.config.ConfigException;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * What {@code auth_ident_file} gave.
 *
 * @param failure why it could not be read, which matters only to a rule that names a map
 */
record IdentFile(
    Map<String, IdentMap> maps, List<String> warnings, @Nullable ConfigException failure) {}
