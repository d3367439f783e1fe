package io.pgfleet.config;

import java.util.EnumMap;
import java.util.EnumSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.commons.lang3.StringUtils;

/** One row of the settings table. Rows are completed in {@link Settings} and then never change. */
public final class Setting<T> {
  /** The ways in which a setting can differ from an ordinary, reloadable, fleet-wide one. */
  public enum Trait {
    /** The setting is read at startup, so a change needs a restart. */
    FIXED,
    /** The setting describes one node, and so is never shared with the fleet. */
    NODE,
    /** The value is masked wherever it is shown. */
    SECRET,
    /** The setting is accepted so that a PgBouncer file loads, but does nothing. */
    NO_EFFECT
  }

  private final Section section;
  private final String name;
  private final ValueType<T> type;
  private final String defaultText;
  private final T defaultValue;
  private final String description;
  private final Set<Trait> traits = EnumSet.noneOf(Trait.class);
  private final Map<Section, List<String>> keys = new EnumMap<>(Section.class);

  Setting(Section section, String name, ValueType<T> type, String defaultText, String description) {
    this.section = section;
    this.name = name;
    this.type = type;
    this.defaultText = defaultText;
    this.defaultValue = type.parser().apply(defaultText);
    this.description = description;
    keys.put(section, List.of(name));
  }

  Setting<T> with(Trait... more) {
    traits.addAll(List.of(more));
    return this;
  }

  /** Lets a line of another section override this setting, under its own name or those given. */
  Setting<T> alsoIn(Section other, String... names) {
    keys.put(other, names.length == 0 ? List.of(name) : List.of(names));
    return this;
  }

  public Section section() {
    return section;
  }

  public String name() {
    return name;
  }

  public ValueType<T> type() {
    return type;
  }

  public String defaultText() {
    return defaultText;
  }

  public String description() {
    return description;
  }

  public boolean is(Trait trait) {
    return traits.contains(trait);
  }

  /** Whether this setting belongs in {@code [pgbouncer]} or {@code [pgfleet]}. */
  public boolean isGlobal() {
    return section.isGlobal();
  }

  /** Returns this setting's keys in a section; empty if the section does not accept it. */
  public List<String> keysIn(Section where) {
    return keys.getOrDefault(where, List.of());
  }

  T defaultValue() {
    return defaultValue;
  }

  /** Parses {@code meant}, the normalized value. An error quotes the value as it was typed. */
  T parse(Assignment given, String meant) {
    String text = given.value();
    try {
      return type.parser().apply(meant);
    } catch (IllegalArgumentException | ArithmeticException e) {
      String note =
          StringUtils.containsAny(text, ';', '#') ? " (a comment needs a line of its own)" : "";
      throw given.error(
          "invalid value \"%s\" for %s: expected %s%s"
              .formatted(text, given.key(), type.expected(), note));
    }
  }

  /** The value as text, masked if it is a secret. */
  public String show(T value) {
    String text = type.printer().apply(value);
    return is(Trait.SECRET) && !text.isEmpty() ? "********" : text;
  }

  @Override
  public String toString() {
    return name;
  }
}
