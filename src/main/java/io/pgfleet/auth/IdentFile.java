package io.pgfleet.auth;

import io.pgfleet.config.ConfigException;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * The result of reading {@code auth_ident_file}.
 *
 * @param failure why the file could not be read; this is an error only if a rule names a map
 */
record IdentFile(
    Map<String, IdentMap> maps, List<String> warnings, @Nullable ConfigException failure) {}
