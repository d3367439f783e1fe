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

/** A word of an HBA or ident file. Quotes take away the meaning of a keyword. */
record HbaToken(String text, boolean quoted) {
  private static final Pattern NEXT =
      Pattern.compile("\\G\\s*(?:(#.*)|(,)|((?:\"(?:[^\"]|\"\")*+\"|[^\\s,\"#])++))");
  private static final Pattern QUOTED = Pattern.compile("\"((?:[^\"]|\"\")*+)\"");

  /** The fields of a line, each a list of words that commas join. */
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

  /** Fields of the form {@code name=value}, by name in lower case. */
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

  /** Whether it is this name, or {@code all}. */
  boolean covers(String name) {
    return is("all") || text.equals(name);
  }
}
