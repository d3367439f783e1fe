package io.pgfleet.config;

import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.apache.commons.lang3.EnumUtils;
import org.jspecify.annotations.Nullable;

/** Reads the syntax of {@code pgbouncer.ini}: sections, assignments and {@code %include}. */
public final class IniFile {
  private static final int MAX_INCLUDE_DEPTH = 10;
  private static final Pattern INCLUDE = Pattern.compile("(?i)%include[ \t]+(.+)");
  private static final Pattern HEADER = Pattern.compile("\\[([^]]*)]\\s*(?:[;#].*|(.+))?");
  private static final Pattern ASSIGNMENT =
      Pattern.compile(
          "(?s)(?:'([^']+)'|\"((?:[^\"]|\"\")++)\"|([\\p{L}\\p{M}\\p{N}_.*@$-]+))[ \t]*=(.*)");

  private final List<Assignment> assignments = new ArrayList<>();
  private final List<String> repeats = new ArrayList<>();
  private @Nullable Section section;

  private IniFile() {}

  /** The assignments of a file and of those that it includes, in order. */
  public static List<Assignment> read(String file) {
    IniFile ini = new IniFile();
    ini.include(file, file, 0);
    if (ini.section == null) {
      throw new ConfigException(file + ":1", "the file has no [pgbouncer] section");
    }
    return List.copyOf(ini.assignments);
  }

  /** Warns of each repeated {@code [pgbouncer]} header, where PgBouncer resets its settings. */
  public static List<String> repeatedHeaders(String file) {
    IniFile ini = new IniFile();
    ini.include(file, file, 0);
    return List.copyOf(ini.repeats);
  }

  /**
   * Whether [pgbouncer] came before. A header that returns to it from [pgfleet] was never meant for
   * PgBouncer, and so does not count.
   */
  private boolean isPgBouncerRepeated() {
    List<Section> sections = assignments.stream().map(Assignment::section).toList();
    return sections.lastIndexOf(Section.PGBOUNCER) > sections.lastIndexOf(Section.PGFLEET);
  }

  private void include(String file, String namedAt, int depth) {
    if (depth > MAX_INCLUDE_DEPTH) {
      throw new ConfigException(namedAt, "%include is nested more than 10 deep");
    }
    for (Line line : Line.readAll(file, ";#", namedAt)) {
      Matcher include = INCLUDE.matcher(line.text());
      Matcher header = HEADER.matcher(line.text());
      if (include.matches()) {
        include(include.group(1), line.place(), depth + 1);
      } else if (header.matches()) {
        section = section(header.group(1).strip(), line);
        if (section == Section.PGBOUNCER && isPgBouncerRepeated()) {
          repeats.add(
              line.place()
                  + ": at a second [pgbouncer] header PgBouncer forgets the settings under the first, and pgfleet keeps them; write the header once");
        }
        if (header.group(2) != null) {
          assignments.add(assignment(new Line(line.place(), header.group(2))));
        }
      } else {
        assignments.add(assignment(line));
      }
    }
  }

  private static Section section(String name, Line line) {
    Section known = EnumUtils.getEnumIgnoreCase(Section.class, name);
    if (known != null) {
      return known;
    }
    List<String> names = Stream.of(Section.values()).map(Section::toString).toList();
    throw line.error("unknown section [" + name + "]" + KeySuggestion.hint(name, names));
  }

  private Assignment assignment(Line line) {
    Matcher match = ASSIGNMENT.matcher(line.text());
    if (!match.matches()) {
      throw line.error(
          line.text().indexOf('\u00A0') >= 0
              ? "syntax error: the line holds a no-break space"
              : "syntax error: expected [section], key = value or %include file");
    }
    if (section == null) {
      throw line.error("this setting stands before the first [section]");
    }
    String key =
        match.group(2) != null
            ? match.group(2).replace("\"\"", "\"")
            : Objects.requireNonNullElse(match.group(1), match.group(3));
    return new Assignment(section, key, match.group(4).strip(), line.place());
  }
}
