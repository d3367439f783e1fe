package io.pgfleet.sql;

import io.pgfleet.wire.Frames;
import java.util.HashSet;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.commons.lang3.StringUtils;

/**
 * Finds the names of custom settings in SQL that {@link SqlScan} cannot read, because it is too
 * long or its quoting is ambiguous. The search ignores quoting, and takes the text in pieces.
 */
public final class SettingSearch {
  /** A match that starts this near a piece's end may be cut off, so it waits for the next piece. */
  private static final int OVERLAP_BYTES = 400;

  private static final Pattern SETTING =
      Pattern.compile(
          """
          (?ix) set_config "? \\s{0,20} \\( \\s{0,20} (?: e?'([\\w$.]{1,255})' \\s{0,20} [,:] )?
          | \\b set \\s{1,20} (?:session\\s{1,20})? ([\\w$"]{1,65} \\. [\\w$".]{1,190}) \\s{0,20} (?:=|to\\b)
          """);

  private String rest = "";

  /** Searches the next piece of the text, and returns the settings that it may change. */
  public SqlFindings take(String rawPiece, boolean last) {
    String text = rest + rawPiece;
    int settled = last ? text.length() : Math.max(0, text.length() - OVERLAP_BYTES);
    rest = text.substring(settled);
    if (!StringUtils.toRootLowerCase(text).contains("set")) {
      return SqlFindings.NONE;
    }
    Set<String> names = new HashSet<>();
    boolean hides = false;
    for (Matcher match = SETTING.matcher(text); match.find() && match.start() < settled; ) {
      String name = match.group(1) != null ? match.group(1) : match.group(2);
      if (name == null || names.size() == SqlFindings.MAX_NAMES) {
        hides = true;
      } else {
        names.add(Frames.fold(name.replace("\"", "")));
      }
    }
    return hides || !names.isEmpty() ? SqlFindings.ofSettings(names, hides) : SqlFindings.NONE;
  }
}
