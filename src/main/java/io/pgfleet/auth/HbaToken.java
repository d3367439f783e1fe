package io.pgfleet.auth;

import io.pgfleet.config.Line;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;

/** A word of an HBA or ident file. A quoted word is never a keyword. */
record HbaToken(String text, boolean quoted) {
  private static final Pattern NEXT =
      Pattern.compile("\\G\\s*(?:(#.*)|(,)|((?:\"(?:[^\"]|\"\")*+\"|[^\\s,\"#])++))");
  private static final Pattern QUOTED = Pattern.compile("\"((?:[^\"]|\"\")*+)\"");

  /** Splits a line into fields. Each field is a comma-separated list of words. */
  static List<List<HbaToken>> fields(Line line) {
    List<List<HbaToken>> fields = new ArrayList<>();
    Matcher next = NEXT.matcher(line.text());
    boolean joined = false;
    int end = 0;
    while (next.find()) {
      end = next.end();
      String word = next.group(3);
      if (word != null) {
        if (!joined || fields.isEmpty()) {
          fields.add(new ArrayList<>());
        }
        String text =
            QUOTED
                .matcher(word)
                .replaceAll(part -> Matcher.quoteReplacement(part.group(1).replace("\"\"", "\"")));
        fields.get(fields.size() - 1).add(new HbaToken(text, word.startsWith("\"")));
      }
      joined = next.group(2) != null;
    }
    if (end < line.text().length()) {
      throw line.error("a quote is not closed");
    }
    return fields;
  }

  /** Parses fields of the form {@code name=value} into a map with lower-case names. */
  static Map<String, String> options(List<List<HbaToken>> fields, Line line) {
    Map<String, String> options = new HashMap<>();
    for (List<HbaToken> field : fields) {
      String option = field.stream().map(HbaToken::text).collect(Collectors.joining(","));
      int equals = option.indexOf('=');
      if (equals < 1) {
        throw line.error("an option must have the form name=value");
      }
      options.put(
          option.substring(0, equals).toLowerCase(Locale.ROOT), option.substring(equals + 1));
    }
    return options;
  }

  boolean is(String keyword) {
    return !quoted && text.equalsIgnoreCase(keyword);
  }

  /** Whether this token is the given name or the keyword {@code all}. */
  boolean covers(String name) {
    return is("all") || text.equals(name);
  }
}
