package io.pgfleet.parameters;

import io.pgfleet.common.Interner;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * Values of run-time parameters, as raw strings by lower-case name. Equal sets are one object, so
 * that the query path compares them in one step.
 */
public final class Parameters {
  private static final Interner<Parameters> ALL = new Interner<>();
  public static final Parameters NONE = of(Map.of());

  /** The approximate heap size of one entry, without the characters of its name and value. */
  private static final int ENTRY_BYTES = 100;

  private final Map<String, String> values;
  private final int hash;
  private final long bytes;
  private final boolean backslashEscapes;
  private final boolean ambiguousBytes;
  private @Nullable LiteralSettings literalSettings;
  private @Nullable Parameters forPlans;

  private Parameters(Map<String, String> values) {
    this.values = values;
    bytes =
        values.entrySet().stream()
            .mapToLong(entry -> ENTRY_BYTES + entry.getKey().length() + entry.getValue().length())
            .sum();
    hash = values.hashCode();
    backslashEscapes = "off".equals(values.get("standard_conforming_strings"));
    ambiguousBytes = !"UTF8".equals(values.get("client_encoding"));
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

  /** Returns these values, overridden by {@code others}. */
  public Parameters with(Map<String, String> others) {
    Map<String, String> merged = new HashMap<>(values);
    merged.putAll(others);
    return of(merged);
  }

  /** Returns the approximate heap size of these values. */
  public long bytes() {
    return bytes;
  }

  public LiteralSettings literalSettings() {
    LiteralSettings known = literalSettings;
    if (known == null) {
      known = new LiteralSettings(only(LiteralSettings.NAMES::contains), List.of());
      literalSettings = known;
    }
    return known;
  }

  /** Returns the parameters on which two clients must agree to share a prepared statement. */
  public Parameters forPlans() {
    Parameters known = forPlans;
    if (known == null) {
      known = only(name -> name.equals("search_path") || LiteralSettings.NAMES.contains(name));
      forPlans = known;
    }
    return known;
  }

  /** Whether backslashes escape in ordinary string literals. */
  public boolean backslashEscapes() {
    return backslashEscapes;
  }

  /** Whether the client's encoding may, like SJIS, use ASCII bytes within a wider character. */
  public boolean hasAmbiguousBytes() {
    return ambiguousBytes;
  }

  private Parameters only(Predicate<String> names) {
    Map<String, String> some = new HashMap<>(values);
    some.keySet().removeIf(names.negate());
    return of(some);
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
