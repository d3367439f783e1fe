package io.pgfleet.config;

import java.util.Collection;
import java.util.Comparator;
import java.util.Locale;
import org.apache.commons.lang3.StringUtils;
import org.apache.commons.text.similarity.LevenshteinDistance;

/** Finds the valid key that a mistyped one was probably meant to be. */
final class KeySuggestion {
  /** Input is cut to this length, which exceeds that of any valid key. */
  private static final int MAX_COMPARED = 64;

  private KeySuggestion() {}

  /** Returns a suffix for an error message, which names the nearest valid key. */
  static String hint(String typed, Collection<String> valid) {
    LevenshteinDistance distance = LevenshteinDistance.getDefaultInstance();
    String lower = StringUtils.left(typed, MAX_COMPARED).toLowerCase(Locale.ROOT);
    return valid.stream()
        .min(Comparator.comparing(key -> distance.apply(lower, key)))
        .map(key -> "; the nearest is \"" + key + "\"")
        .orElse("");
  }
}
