package io.pgfleet.session;

import java.util.HashMap;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * Values of run-time parameters, as raw strings by lower-case name. Equal sets are one object, so
 * that the query path compares them in one step.
 */
public final class Parameters {
  private static final Interner<Parameters> ALL = new Interner<>();
  public static final Parameters NONE = of(Map.of());

  /** Those that change what the text of a statement means. */
  private static final Set<String> DIALECT =
      Set.of(
          "client_encoding",
          "datestyle",
          "timezone",
          "intervalstyle",
          "standard_conforming_strings",
          "search_path",
          "array_nulls",
          "transform_null_equals",
          "lc_monetary",
          "xmloption",
          "timezone_abbreviations");

  private final Map<String, String> values;
  private final int hash;
  private @Nullable Parameters dialect;

  private Parameters(Map<String, String> values) {
    this.values = values;
    hash = values.hashCode();
  }

  public static Parameters of(Map<String, String> values) {
    return ALL.intern(new Parameters(Map.copyOf(values)));
  }

  public @Nullable String get(String name) {
    return values.get(name);
  }

  public Map<String, String> values() {
    return values;
  }

  /** These values, overridden by the others. */
  public Parameters with(Map<String, String> others) {
    Map<String, String> merged = new HashMap<>(values);
    merged.putAll(others);
    return of(merged);
  }

  Parameters dialect() {
    Parameters known = dialect;
    if (known == null) {
      Map<String, String> some = new HashMap<>(values);
      some.keySet().retainAll(DIALECT);
      known = of(some);
      dialect = known;
    }
    return known;
  }

  @Override
  public boolean equals(@Nullable Object other) {
    return this == other
        || (other instanceof Parameters that && hash == that.hash && values.equals(that.values));
  }

  @Override
  public int hashCode() {
    return hash;
  }
}
